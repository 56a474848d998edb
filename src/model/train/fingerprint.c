#include "model/train/fingerprint.h"

#include "base/hash.h"
#include "base/random.h"

static void add_bytes(uint64_t *hash, const void *bytes, size_t length)
{
    *hash = mlc_derive_seed(*hash, length > 0 ? mlc_hash_bytes(bytes, length) : 0);
}

static void add_text(uint64_t *hash, MlcText text)
{
    add_bytes(hash, text.bytes, text.length);
}

static void add_list(uint64_t *hash, MlcList list)
{
    add_bytes(hash, list.ids, list.count * sizeof(*list.ids));
}

/* Option by option, since their struct holds pointers and padding. */
static void add_option(uint64_t *hash, MlcOptionType type, const void *field)
{
    const char *const *string = field;
    const MlcStringList *strings = field;
    const MlcIntegerList *integers = field;
    switch (type) {
    case MLC_OPTION_INTEGER:
    case MLC_OPTION_NUMBER:
        add_bytes(hash, field, sizeof(int64_t));
        break;
    case MLC_OPTION_BOOLEAN:
    case MLC_OPTION_OBJECT:
        add_bytes(hash, field, sizeof(bool));
        break;
    case MLC_OPTION_CHOICE:
        add_bytes(hash, field, sizeof(int));
        break;
    case MLC_OPTION_STRING:
        add_text(hash, mlc_text(*string ? *string : ""));
        break;
    case MLC_OPTION_STRINGS:
    case MLC_OPTION_OBJECTS:
        for (size_t i = 0; i < strings->count; i++)
            add_text(hash, strings->items[i]);
        break;
    case MLC_OPTION_INTEGERS:
        add_bytes(hash, integers->items, integers->count * sizeof(*integers->items));
        break;
    }
}

static bool add_rows(MlcContext *ctx, uint64_t *hash, const MlcDataset *data)
{
    add_bytes(hash, data->weights, data->row_count * sizeof(*data->weights));
    add_list(hash, (MlcList){data->ids, data->row_count});
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll_at(ctx, row))
            return false;
        add_text(hash, data->texts[row]);
        add_list(hash, mlc_list(&data->labels, row));
    }
    return true;
}

static bool add_labels(MlcContext *ctx, uint64_t *hash, const MlcDataset *data)
{
    for (uint32_t label = 0; label < MLC_MAX(data->label_count, data->nodes.label_count); label++) {
        if (!mlc_poll_at(ctx, label))
            return false;
        if (label < data->label_count)
            add_text(hash, data->label_texts[label]);
        if (label < data->nodes.label_count) {
            add_text(hash, data->node_names[label]);
            add_list(hash, mlc_parents(&data->nodes, label));
        }
    }
    return true;
}

bool mlc_fingerprint(MlcContext *ctx, const MlcMethod *method, const MlcFitRequest *request,
                     uint64_t *hash)
{
    add_text(hash, mlc_text(method->name));
    add_bytes(hash, &request->seed, sizeof(request->seed));
    for (const MlcOption *option = method->options; option->name; option++)
        add_option(hash, option->type, (const char *)request->options + option->offset);
    return add_rows(ctx, hash, request->data) && add_labels(ctx, hash, request->data) &&
           (!request->held_out || add_rows(ctx, hash, request->held_out));
}
