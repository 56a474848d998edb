#include "model/row.h"

#include "labels/spelling.h"
#include "text/visible.h"

static bool read_part(MlcArena *arena, MlcText source, size_t max_chars, bool keeps_markup,
                      MlcBytes *buffer, MlcText *text)
{
    if (!keeps_markup)
        return mlc_visible_text(arena, source, max_chars, buffer, text);
    *text = (MlcText){source.bytes, mlc_text_prefix(source, max_chars)};
    return true;
}

/* Each part is read on its own, since a plain title may stand over a body in HTML. */
bool mlc_row_text(MlcArena *arena, const MlcRow *row, size_t max_chars, bool keeps_markup,
                  MlcBytes *buffer, MlcText *text)
{
    if (row->title.length == 0)
        return read_part(arena, row->body, max_chars, keeps_markup, buffer, text);
    MLC_SCRATCH(scratch, arena->ctx);
    MlcBytes title_buffer = {0}, body_buffer = {0};
    MlcText title, body;
    buffer->count = 0;
    if (!read_part(&scratch, row->title, max_chars, keeps_markup, &title_buffer, &title) ||
        !read_part(&scratch, row->body, max_chars, keeps_markup, &body_buffer, &body) ||
        !mlc_append_text(arena, buffer, title) || !MLC_PUSH(arena, buffer, '\n') ||
        !mlc_append_text(arena, buffer, body))
        return false;
    *text = (MlcText){(const char *)buffer->items, buffer->count};
    text->length = mlc_text_prefix(*text, max_chars);
    return true;
}

bool mlc_visit_labels(MlcLabelReader *reader, const MlcRow *row, MlcLabelVisitor visit,
                      void *context)
{
    MlcGivenLabels given = {row->labels, row->label_count, row->label_form, row->body,
                            row->null_labels};
    return mlc_read_labels(reader, given, visit, context);
}
