#include "labels/junction.h"

#include "base/hash.h"
#include "base/order.h"
#include "labels/reader.h"

/* Texts with different labels that are rarer than one in this many are mistakes. */
#define MISTAKES_ONE_IN 100

/* In a join, a text may well belong to this many documents. */
#define FEW_DOCUMENTS 3

/* Or to any number, if its second label comes with about this fraction of its first. */
#define TOGETHER_FRACTION 0.9

typedef struct Joiner {
    MlcJunctionRows rows;
    MlcLists labels;
    MlcSortItem *sorted; /* by key and then by row, which is the payload; major is the label */
    size_t count;
    uint32_t *uses; /* by label: zero between texts */
} Joiner;

/* The rows of one text. */
typedef struct Group {
    const MlcSortItem *rows;
    size_t count;
    uint32_t most_uses, next_most_uses; /* of its two commonest labels */
    bool has_equal_weights;
} Group;

uint64_t mlc_junction_key(MlcText title, MlcText body, uint32_t split)
{
    uint64_t key = title.length > 0 ? mlc_hash_bytes(title.bytes, title.length) : 0;
    return mlc_mix(key + split) ^ (body.length > 0 ? mlc_hash_bytes(body.bytes, body.length) : 0);
}

static bool read_group(MlcContext *ctx, const Joiner *joiner, size_t start, Group *group)
{
    const MlcSortItem *rows = joiner->sorted + start;
    const float *weights = joiner->rows.weights;
    *group = (Group){.rows = rows, .has_equal_weights = true};
    for (size_t i = 0; start + i < joiner->count && rows[i].minor == rows[0].minor; i++) {
        if (!mlc_poll_at(ctx, start + i))
            return false;
        joiner->uses[rows[i].major]++;
        group->has_equal_weights &= weights[rows[i].payload] == weights[rows[0].payload];
        group->count++;
    }
    for (size_t i = 0; i < group->count; i++) {
        uint32_t uses = joiner->uses[rows[i].major];
        joiner->uses[rows[i].major] = 0;
        group->next_most_uses = MLC_MAX(group->next_most_uses, MLC_MIN(uses, group->most_uses));
        group->most_uses = MLC_MAX(group->most_uses, uses);
    }
    return true;
}

static bool decide(MlcContext *ctx, const Joiner *joiner, bool *is_join)
{
    size_t texts = 0, differing = 0, repeating = 0;
    Group group;
    for (size_t start = 0; start < joiner->count; start += group.count, texts++) {
        if (!read_group(ctx, joiner, start, &group))
            return false;
        differing += group.count > 1 && group.most_uses == 1 && group.has_equal_weights;
        repeating += group.most_uses > 1 || !group.has_equal_weights;
    }
    bool is_common = differing > 0 && differing >= texts / MISTAKES_ONE_IN;
    *is_join = is_common && differing > repeating + repeating / 2;
    if (*is_join)
        mlc_notice(ctx, "If they are conflicting answers, select ARRAY[label] to keep them apart.",
                   "rows with the same text are read as one, so %zu %s several labels", differing,
                   differing == 1 ? "text has" : "texts have");
    else if (is_common && differing > repeating / 10)
        mlc_notice(ctx,
                   "If a text has all of its rows' labels, select array_agg(label) and GROUP BY "
                   "the text.",
                   "rows with the same text and different labels are read as conflicting answers");
    return true;
}

/* Where documents share a text, a label's nth use goes to the nth of them. */
static void assign_to_documents(const Joiner *joiner, const Group *group, uint32_t *firsts,
                                uint32_t *leaders)
{
    uint32_t documents = 0;
    for (size_t i = 0; i < group->count; i++) {
        uint32_t document = joiner->uses[group->rows[i].major]++;
        if (document == documents)
            firsts[documents++] = group->rows[i].payload;
        leaders[group->rows[i].payload] = firsts[document];
    }
    for (size_t i = 0; i < group->count; i++)
        joiner->uses[group->rows[i].major] = 0;
}

/* A row's leader is the first row of its document. */
static uint32_t *find_leaders(MlcArena *scratch, const Joiner *joiner)
{
    uint32_t *leaders = MLC_NEW(scratch, uint32_t, joiner->labels.count);
    uint32_t *firsts = MLC_NEW(scratch, uint32_t, joiner->count);
    if (!leaders || !firsts)
        return NULL;
    for (uint32_t row = 0; row < joiner->labels.count; row++)
        leaders[row] = row;
    Group group;
    for (size_t start = 0; start < joiner->count; start += group.count) {
        if (!read_group(scratch->ctx, joiner, start, &group))
            return NULL;
        if (group.has_equal_weights &&
            (group.most_uses <= FEW_DOCUMENTS ||
             group.next_most_uses >= TOGETHER_FRACTION * group.most_uses))
            assign_to_documents(joiner, &group, firsts, leaders);
    }
    return leaders;
}

static bool gather_labels(MlcArena *scratch, Joiner *joiner, const uint32_t *leaders,
                          MlcListBuilder *labels, bool *is_kept)
{
    for (size_t i = 0; i < joiner->count; i++) {
        MlcSortItem row = joiner->sorted[i];
        joiner->sorted[i] = (MlcSortItem){row.payload, leaders[row.payload], row.major};
    }
    if (!mlc_sort_items(scratch->ctx, joiner->sorted, joiner->count))
        return false;
    size_t at = 0;
    labels->starts.count = 1;
    for (uint32_t row = 0; row < joiner->labels.count; row++) {
        for (; at < joiner->count && joiner->sorted[at].major == row; at++)
            labels->ids.items[at] = joiner->sorted[at].payload;
        size_t count = at - labels->starts.items[labels->starts.count - 1];
        if (count > MLC_MAX_LABELS_PER_ROW)
            return MLC_FAIL(scratch->ctx, MLC_TOO_LARGE,
                            "Leave that text out. If its rows are separate examples, give each "
                            "label as ARRAY[label].",
                            "the rows of one text have %zu labels together, but the limit is %d",
                            count, MLC_MAX_LABELS_PER_ROW);
        is_kept[row] = leaders[row] == row;
        if (is_kept[row])
            labels->starts.items[labels->starts.count++] = at;
    }
    return true;
}

static bool sort_rows(MlcContext *ctx, Joiner *joiner)
{
    for (uint32_t row = 0; row < joiner->labels.count; row++) {
        if (mlc_list(&joiner->labels, row).count > 0)
            joiner->sorted[joiner->count++] = (MlcSortItem){joiner->rows.keys[row], 0, row};
    }
    if (!mlc_sort_items(ctx, joiner->sorted, joiner->count))
        return false;
    for (size_t i = 0; i < joiner->count; i++)
        joiner->sorted[i].major = mlc_list(&joiner->labels, joiner->sorted[i].payload).ids[0];
    return true;
}

bool mlc_join_rows(MlcArena *arena, MlcJunctionRows rows, MlcListBuilder *labels,
                   const bool **is_kept)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Joiner joiner = {.rows = rows,
                     .labels = mlc_built_lists(labels),
                     .sorted = MLC_NEW(&scratch, MlcSortItem, labels->ids.count),
                     .uses = MLC_NEW(&scratch, uint32_t, rows.label_count)};
    bool is_join;
    *is_kept = NULL;
    if (!joiner.sorted || !joiner.uses || !sort_rows(arena->ctx, &joiner) ||
        !decide(arena->ctx, &joiner, &is_join))
        return false;
    if (!is_join)
        return true;
    const uint32_t *leaders = find_leaders(&scratch, &joiner);
    bool *kept = MLC_NEW(arena, bool, joiner.labels.count);
    *is_kept = kept;
    return leaders && kept && gather_labels(&scratch, &joiner, leaders, labels, kept);
}
