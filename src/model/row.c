#include "model/row.h"

#include "labels/spelling.h"

bool mlc_row_text(MlcArena *arena, const MlcRow *row, size_t max_chars, MlcBytes *buffer,
                  MlcText *text)
{
    *text = (MlcText){row->body.bytes, mlc_text_prefix(row->body, max_chars)};
    if (row->title.length == 0)
        return true;
    size_t title_length = mlc_text_prefix(row->title, max_chars);
    size_t length = title_length + 1 + text->length;
    if (!MLC_RESERVE(arena, buffer, length))
        return false;
    memcpy(buffer->items, row->title.bytes, title_length);
    buffer->items[title_length] = '\n';
    if (text->length > 0)
        memcpy(buffer->items + title_length + 1, text->bytes, text->length);
    *text = (MlcText){(const char *)buffer->items, length};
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
