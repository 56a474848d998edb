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
    MLC_SCRATCH(scratch, arena->run);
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

/* Takes the text up to the next separator off the front of rest. */
static MlcText take_piece(MlcText *rest, const char *separator)
{
    MlcText piece = *rest;
    size_t separator_length = separator ? strlen(separator) : 0;
    const char *found =
        separator ? memmem(rest->bytes, rest->length, separator, separator_length) : NULL;
    if (found)
        piece.length = (size_t)(found - rest->bytes);
    size_t taken = found ? piece.length + separator_length : piece.length;
    *rest = (MlcText){rest->bytes + taken, rest->length - taken};
    return piece;
}

bool mlc_visit_labels(MlcLabelReader *reader, const MlcRow *row, MlcLabelVisitor visit,
                      void *context)
{
    size_t pieces = 0;
    for (size_t i = 0; i < row->label_count; i++) {
        for (MlcText rest = row->labels[i], label; rest.length > 0;) {
            if (++pieces > MLC_MAX_LABELS_PER_ROW)
                return MLC_FAIL(reader->arena->run, MLC_TOO_LARGE,
                                "Leave that row out, or keep its most important labels.",
                                "the row that starts \"%.*s\" has more than %d labels",
                                MLC_QUOTE(row->body), MLC_MAX_LABELS_PER_ROW);
            if (!mlc_clean_label(reader->arena, take_piece(&rest, reader->separator),
                                 &reader->buffer, &label) ||
                (label.length > 0 && !visit(context, label)))
                return false;
        }
    }
    return true;
}
