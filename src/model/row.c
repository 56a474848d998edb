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

bool mlc_visit_labels(MlcLabelReader *reader, const MlcRow *row, MlcLabelVisitor visit,
                      void *context)
{
    MlcGivenLabels given = {row->labels, row->label_count, row->label_form, row->body};
    return mlc_read_labels(reader, given, visit, context);
}
