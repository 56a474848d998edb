#include "model/train/fingerprint.h"

#include "base/hash.h"
#include "base/random.h"

static void add_bytes(uint64_t *print, const void *bytes, size_t length)
{
    *print = mlc_derive_seed(*print, length > 0 ? mlc_hash_bytes(bytes, length) : 0);
}

static void add_text(uint64_t *print, MlcText text)
{
    add_bytes(print, text.bytes, text.length);
}

static void add_list(uint64_t *print, MlcList list)
{
    add_bytes(print, list.ids, list.count * sizeof(*list.ids));
}

/* Option by option, since their struct holds pointers and padding. */
static void add_option(uint64_t *print, MlcOptionType type, const void *field)
{
    const char *const *string = field;
    const MlcStringList *strings = field;
    const MlcIntegerList *integers = field;
    switch (type) {
    case MLC_OPTION_INTEGER:
    case MLC_OPTION_NUMBER:
        add_bytes(print, field, sizeof(int64_t));
        break;
    case MLC_OPTION_BOOLEAN:
    case MLC_OPTION_OBJECT:
        add_bytes(print, field, sizeof(bool));
        break;
    case MLC_OPTION_CHOICE:
        add_bytes(print, field, sizeof(int));
        break;
    case MLC_OPTION_STRING:
        add_text(print, mlc_text(*string ? *string : ""));
        break;
    case MLC_OPTION_STRINGS:
    case MLC_OPTION_OBJECTS:
        for (size_t i = 0; i < strings->count; i++)
            add_text(print, strings->items[i]);
        break;
    case MLC_OPTION_INTEGERS:
        add_bytes(print, integers->items, integers->count * sizeof(*integers->items));
        break;
    }
}

static bool add_rows(MlcContext *ctx, uint64_t *print, const MlcDataset *data)
{
    add_bytes(print, data->weights, data->row_count * sizeof(*data->weights));
    add_list(print, (MlcList){data->ids, data->row_count});
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll_at(ctx, row))
            return false;
        add_text(print, data->texts[row]);
        add_list(print, mlc_list(&data->labels, row));
    }
    return true;
}

static bool add_labels(MlcContext *ctx, uint64_t *print, const MlcDataset *data)
{
    for (uint32_t label = 0; label < MLC_MAX(data->label_count, data->nodes.label_count); label++) {
        if (!mlc_poll_at(ctx, label))
            return false;
        if (label < data->label_count)
            add_text(print, data->label_texts[label]);
        if (label < data->nodes.label_count) {
            add_text(print, data->node_names[label]);
            add_list(print, mlc_parents(&data->nodes, label));
        }
    }
    return true;
}

bool mlc_fingerprint(MlcContext *ctx, const MlcMethod *method, const MlcFitRequest *request,
                     uint64_t *print)
{
    add_text(print, mlc_text(method->name));
    add_bytes(print, &request->seed, sizeof(request->seed));
    for (const MlcOption *option = method->options; option->name; option++)
        add_option(print, option->type, (const char *)request->options + option->offset);
    return add_rows(ctx, print, request->data) && add_labels(ctx, print, request->data) &&
           (!request->held_out || add_rows(ctx, print, request->held_out));
}
