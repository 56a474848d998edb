#include "methods/sgm/rows.h"

#include "base/key_table.h"
#include "base/order.h"
#include "base/random.h"
#include "text/words.h"

bool mlc_read_sgm_words(MlcTokens *tokens, MlcText text, uint32_t max_tokens)
{
    if (!mlc_read_words(tokens, text))
        return false;
    tokens->list.count = MLC_MIN(tokens->list.count, max_tokens);
    return true;
}

/* An item's minor is a word's key, and its major falls from UINT32_MAX by one for each row. */
typedef MLC_VECTOR(MlcSortItem) WordCounts;

static bool count_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                        WordCounts *counts)
{
    MlcTokens tokens = {.arena = arena};
    MlcKeyTable seen = {0};
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll(arena->ctx) || !mlc_read_sgm_words(&tokens, data->texts[row], max_tokens) ||
            !mlc_key_table_reserve(arena, &seen, tokens.list.count))
            return false;
        for (size_t i = 0; i < tokens.list.count; i++) {
            MlcKeySlot *slot = mlc_key_table_add(&seen, tokens.list.items[i].id);
            if (seen.count > counts->count &&
                !MLC_PUSH(arena, counts, (MlcSortItem){.minor = slot->key, .major = UINT32_MAX}))
                return false;
            counts->items[slot->id_plus_one - 1].major -= slot->payload != row + 1;
            slot->payload = row + 1;
        }
    }
    return true;
}

bool mlc_choose_sgm_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                          uint32_t most_words, MlcVocabulary *vocabulary, uint32_t *word_count)
{
    MLC_SCRATCH(scratch, arena->ctx);
    WordCounts counts = {0};
    if (!MLC_RESERVE(&scratch, &counts, 1) || !count_words(&scratch, data, max_tokens, &counts) ||
        !mlc_sort_items(arena->ctx, counts.items, counts.count))
        return false;
    uint32_t kept = (uint32_t)MLC_MIN(counts.count, most_words);
    uint64_t *keys = MLC_NEW(&scratch, uint64_t, kept);
    for (uint32_t i = 0; keys && i < kept; i++)
        keys[i] = counts.items[i].minor;
    *word_count = kept + 1;
    return keys && mlc_build_vocabulary(arena, keys, kept, vocabulary);
}

bool mlc_number_sgm_words(MlcArena *arena, const MlcVocabulary *vocabulary, const MlcTokens *tokens,
                          MlcIds *words, size_t *known_count)
{
    if (!MLC_RESERVE(arena, words, words->count + tokens->list.count))
        return false;
    for (size_t i = 0; i < tokens->list.count; i++)
        mlc_prefetch_features(vocabulary, &tokens->list.items[i].id, 1);
    *known_count = 0;
    for (size_t i = 0; i < tokens->list.count; i++) {
        uint32_t feature;
        size_t found =
            mlc_find_features_portable(vocabulary, &tokens->list.items[i].id, 1, &feature);
        words->items[words->count++] = found ? feature + 1 : MLC_SGM_UNKNOWN_WORD;
        *known_count += found;
    }
    return true;
}

typedef struct Orderer {
    MlcArena *arena, *scratch;
    const MlcSgmOptions *options;
    const MlcHierarchy *nodes;
    MlcLineage lineage;
    uint32_t *support; /* by node: the training rows at or under it */
    MlcRandom random;
    MLC_VECTOR(MlcSortItem) items;
    MlcListBuilder targets;
    uint32_t cut_rows;
} Orderer;

static bool add_ancestors(Orderer *orderer, const MlcDataset *data, uint32_t row, MlcList *nodes)
{
    MlcLineage *lineage = &orderer->lineage;
    if (!mlc_poll_at(orderer->arena->ctx, row) || !mlc_lineage_start(lineage, orderer->nodes) ||
        !mlc_lineage_add(lineage, mlc_list(&data->labels, row)))
        return false;
    *nodes = (MlcList){lineage->members.items, (uint32_t)lineage->members.count};
    return true;
}

/* A parent has at least its child's support, so with the commonest first, depth breaks ties. */
static MlcSortItem place_of(Orderer *orderer, uint32_t node)
{
    uint32_t depth = orderer->nodes->edge_count > 0 ? orderer->nodes->depths[node] : 0;
    uint32_t support = orderer->support[node];
    if (orderer->options->label_order == MLC_COMMON_FIRST)
        return (MlcSortItem){(uint64_t)depth << 32 | node, ~support, node};
    if (orderer->options->label_order == MLC_SHUFFLED)
        support = mlc_random_below(&orderer->random, UINT32_MAX);
    return (MlcSortItem){(uint64_t)support << 32 | node, depth, node};
}

static bool order_rows(Orderer *orderer, const MlcDataset *data)
{
    for (uint32_t row = 0; data && row < data->row_count; row++) {
        MlcList nodes;
        if (!add_ancestors(orderer, data, row, &nodes) ||
            !MLC_RESERVE(orderer->scratch, &orderer->items, nodes.count))
            return false;
        for (uint32_t i = 0; i < nodes.count; i++)
            orderer->items.items[i] = place_of(orderer, nodes.ids[i]);
        if (!mlc_sort_items(orderer->arena->ctx, orderer->items.items, nodes.count))
            return false;
        orderer->cut_rows += nodes.count > orderer->options->max_labels;
        for (uint32_t i = 0; i < MLC_MIN(nodes.count, orderer->options->max_labels); i++) {
            if (!MLC_PUSH(orderer->arena, &orderer->targets.ids, orderer->items.items[i].payload))
                return false;
        }
        if (!mlc_end_list(orderer->arena, &orderer->targets))
            return false;
    }
    return true;
}

bool mlc_order_sgm_targets(MlcArena *arena, const MlcFitRequest *request, const MlcHierarchy *nodes,
                           MlcLists *targets)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Orderer orderer = {.arena = arena,
                       .scratch = &scratch,
                       .options = request->options,
                       .nodes = nodes,
                       .lineage = {.arena = &scratch},
                       .support = MLC_NEW(&scratch, uint32_t, nodes->label_count),
                       .random = {request->seed}};
    if (!orderer.support || !mlc_start_lists(arena, &orderer.targets))
        return false;
    for (uint32_t row = 0; row < request->data->row_count; row++) {
        MlcList all;
        if (!add_ancestors(&orderer, request->data, row, &all))
            return false;
        for (uint32_t i = 0; i < all.count; i++)
            orderer.support[all.ids[i]]++;
    }
    if (!order_rows(&orderer, request->data) || !order_rows(&orderer, request->held_out))
        return false;
    if (orderer.cut_rows > 0)
        mlc_notice(arena->ctx, "Raise the option max_labels to learn them all.",
                   "only the first %d labels of a row are learnt, which leaves some out in %u %s",
                   (int)orderer.options->max_labels, orderer.cut_rows,
                   orderer.cut_rows == 1 ? "row" : "rows");
    *targets = mlc_built_lists(&orderer.targets);
    return true;
}
