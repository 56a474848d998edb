#include "model/input.h"

#include "text/visible.h"
#include "model/object_input.h"

static bool read_part(MlcArena *arena, MlcText source, size_t max_chars, bool keeps_markup,
                      MlcBytes *buffer, MlcText *text)
{
    if (!keeps_markup)
        return mlc_visible_text(arena, source, max_chars, buffer, text);
    *text = (MlcText){source.bytes, mlc_text_prefix(source, max_chars)};
    return true;
}

static bool read_object(MlcArena *arena, MlcText object, size_t max_chars, MlcBytes *buffer,
                        MlcText *text)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcObjectReader reader = {.arena = &scratch, .max_chars = max_chars};
    buffer->count = 0;
    if (!mlc_read_fields(&reader, object, text) || !mlc_append_text(arena, buffer, *text))
        return false;
    text->bytes = (const char *)buffer->items;
    return true;
}

/* Each part is read on its own, since a plain title may stand over a body in HTML. */
bool mlc_input_text(MlcArena *arena, const MlcInput *input, size_t max_chars, bool keeps_markup,
                    MlcBytes *buffer, MlcText *text)
{
    if (mlc_is_object(input->body))
        return read_object(arena, input->body, max_chars, buffer, text);
    if (input->title_count == 0)
        return read_part(arena, input->body, max_chars, keeps_markup, buffer, text);

    MLC_SCRATCH(scratch, arena->ctx);
    MlcBytes part_buffer = {0};
    buffer->count = 0;
    for (size_t i = 0; i <= input->title_count; i++) {
        bool is_title = i < input->title_count;
        MlcText part = is_title ? input->titles[i] : input->body;
        if (!read_part(&scratch, part, max_chars, keeps_markup, &part_buffer, &part))
            return false;
        if (!mlc_append_text(arena, buffer, part) || (is_title && !MLC_PUSH(arena, buffer, '\n')))
            return false;
    }
    *text = (MlcText){(const char *)buffer->items, buffer->count};
    text->length = mlc_text_prefix(*text, max_chars);
    return true;
}
