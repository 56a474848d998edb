#include "model/overlay_bytes.h"

#include "base/bits.h"
#include "labels/reader.h"
#include "labels/spelling.h"
#include "text/object.h"

/* Two flat lists make a longer chain only if their owners kept renaming each other's names. */
#define LONGEST_CHAIN 8

static bool refuse(MlcContext *ctx, const char *what)
{
    return MLC_FAIL(ctx, MLC_BAD_IMAGE, "Restore the model from a backup, or export it again.",
                    "the model's %s are damaged", what);
}

static bool append_label(MlcArena *arena, MlcBytes *bytes, MlcText label)
{
    return (label.length == 0 || mlc_append_text(arena, bytes, label)) && MLC_PUSH(arena, bytes, 0);
}

static MlcText as_text(const MlcBytes *bytes)
{
    return (MlcText){bytes->count > 0 ? (const char *)bytes->items : "", bytes->count};
}

static bool take_label(MlcText *rest, MlcText *label)
{
    const char *end = rest->length > 0 ? memchr(rest->bytes, 0, rest->length) : NULL;
    if (!end)
        return false;
    *label = (MlcText){rest->bytes, (size_t)(end - rest->bytes)};
    *rest = (MlcText){end + 1, rest->length - label->length - 1};
    return label->length <= MLC_MAX_LABEL_BYTES && mlc_is_valid_text(*label);
}

bool mlc_pack_labels(MlcArena *arena, const MlcText *labels, size_t count, MlcText *packed)
{
    MlcBytes bytes = {0};
    for (size_t i = 0; i < count; i++) {
        if (!append_label(arena, &bytes, labels[i]))
            return false;
    }
    *packed = as_text(&bytes);
    return true;
}

bool mlc_unpack_example(MlcArena *arena, const MlcPackedExample *packed, int64_t number,
                        MlcExample *example)
{
    MLC_VECTOR(MlcText) labels = {0};
    for (MlcText rest = packed->labels, label; rest.length > 0;) {
        if (labels.count == MLC_MAX_LABELS_PER_ROW || !take_label(&rest, &label))
            return refuse(arena->ctx, "examples");
        if (!MLC_PUSH(arena, &labels, label))
            return false;
    }
    *example = (MlcExample){.number = number,
                            .body = packed->body,
                            .labels = labels.items,
                            .label_count = labels.count,
                            .encoding = packed->encoding};
    return mlc_check_example(arena->ctx, example);
}

bool mlc_pack_relabellings(MlcArena *arena, MlcRelabellings relabellings, MlcText *packed)
{
    MlcBytes bytes = {0};
    for (size_t i = 0; i < relabellings.count; i++) {
        const MlcRelabelling *item = &relabellings.items[i];
        if (!append_label(arena, &bytes, mlc_text(item->is_rename ? "r" : "m")) ||
            !append_label(arena, &bytes, item->label) ||
            !append_label(arena, &bytes, item->new_label))
            return false;
    }
    *packed = as_text(&bytes);
    return true;
}

bool mlc_unpack_relabellings(MlcArena *arena, MlcText packed, MlcRelabellings *relabellings)
{
    MlcRelabellingList list = {0};
    while (packed.length > 0) {
        MlcText kind;
        MlcRelabelling item;
        if (!take_label(&packed, &kind) || kind.length != 1 || !take_label(&packed, &item.label) ||
            item.label.length == 0 || !take_label(&packed, &item.new_label))
            return refuse(arena->ctx, "relabellings");
        item.is_rename = kind.bytes[0] == 'r';
        if (!mlc_poll_at(arena->ctx, list.count) || !MLC_PUSH(arena, &list, item))
            return false;
    }
    *relabellings = (MlcRelabellings){list.items, list.count};
    return true;
}

/* Relabellings by label: an id in labels is a place in items, or past them if it has none. */
typedef struct Chains {
    MlcLabelSet labels;
    MlcRelabellingList items;
} Chains;

static bool add_links(Chains *chains, MlcRelabellings links)
{
    MlcArena *arena = chains->labels.arena;
    for (size_t i = 0; i < links.count; i++) {
        uint32_t id;
        if (!mlc_poll_at(arena->ctx, i) ||
            !mlc_label_set_add(&chains->labels, links.items[i].label, &id) ||
            (id == chains->items.count && !MLC_PUSH(arena, &chains->items, links.items[i])))
            return false;
    }
    return true;
}

/* Takes the relabelling to the end of its chain. One that goes in a circle loses its label. */
static bool follow(Chains *chains, MlcRelabelling *item)
{
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        uint32_t id = MLC_NO_ID;
        if (item->new_label.length > 0 && !mlc_label_set_add(&chains->labels, item->new_label, &id))
            return false;
        if (id >= chains->items.count || chains->items.items[id].label.length == 0)
            return true;
        item->is_rename &= chains->items.items[id].is_rename;
        item->new_label = chains->items.items[id].new_label;
    }
    item->label.length = 0;
    return true;
}

bool mlc_join_relabellings(MlcArena *arena, MlcRelabellings newer, MlcRelabellings older,
                           MlcRelabellings *joined)
{
    Chains chains = {.labels.arena = arena};
    if (!add_links(&chains, newer) || !add_links(&chains, older))
        return false;
    /* From the end, so that a circle is broken at an older link. */
    for (size_t i = chains.items.count; i-- > 0;) {
        MlcRelabelling item = chains.items.items[i];
        if (!mlc_poll_at(arena->ctx, i) || !follow(&chains, &item))
            return false;
        chains.items.items[i] = item;
    }
    size_t kept = 0;
    for (size_t i = 0; i < chains.items.count; i++) {
        if (chains.items.items[i].label.length > 0)
            chains.items.items[kept++] = chains.items.items[i];
    }
    *joined = (MlcRelabellings){chains.items.items, kept};
    return true;
}

static bool append_field(MlcArena *arena, MlcBytes *export, MlcText field)
{
    uint32_t length = (uint32_t)field.length;
    return mlc_append_text(arena, export, (MlcText){(const char *)&length, sizeof(length)}) &&
           (length == 0 || mlc_append_text(arena, export, field));
}

static bool take_field(MlcText *export, MlcText *field)
{
    const size_t header = sizeof(uint32_t);
    if (export->length < header || mlc_load32(export->bytes) > export->length - header)
        return false;
    *field = (MlcText){export->bytes + header, mlc_load32(export->bytes)};
    *export = (MlcText){field->bytes + field->length, export->length - header - field->length};
    return true;
}

bool mlc_export_relabellings(MlcArena *arena, MlcBytes *export, MlcText packed)
{
    return append_field(arena, export, packed);
}

bool mlc_export_example(MlcArena *arena, MlcBytes *export, const MlcPackedExample *example)
{
    MlcText time = {(const char *)&example->learnt_at, sizeof(example->learnt_at)};
    return append_field(arena, export, example->body) &&
           append_field(arena, export, example->labels) &&
           append_field(arena, export, example->encoding) && append_field(arena, export, time);
}

bool mlc_import_relabellings(MlcArena *arena, MlcText *export, MlcRelabellings *relabellings)
{
    MlcText packed;
    if (!take_field(export, &packed))
        return refuse(arena->ctx, "relabellings");
    return mlc_unpack_relabellings(arena, packed, relabellings);
}

bool mlc_import_example(MlcContext *ctx, MlcText *export, MlcPackedExample *example)
{
    /* A text is limited before it becomes UTF-8. */
    const size_t most_bytes = (size_t)4 * MLC_MAX_EXAMPLE_BYTES;
    MLC_SCRATCH(scratch, ctx);
    MlcText time;
    MlcExample unpacked;
    if (!take_field(export, &example->body) || !take_field(export, &example->labels) ||
        !take_field(export, &example->encoding) || !take_field(export, &time) ||
        time.length != sizeof(example->learnt_at) || example->body.length > most_bytes ||
        example->encoding.length > most_bytes ||
        (!mlc_is_object(example->body) && memchr(example->body.bytes, 0, example->body.length)))
        return refuse(ctx, "examples");
    example->learnt_at = (int64_t)mlc_load64(time.bytes);
    return mlc_unpack_example(&scratch, example, 0, &unpacked);
}
