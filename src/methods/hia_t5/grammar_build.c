/* Puts a taxonomy's nodes in order, and gives each label tokens of its own. */
#include <stdlib.h>

#include "base/bits.h"
#include "base/hash.h"
#include "methods/hia_t5/grammar.h"

/* Keeps a node's frequency, and its complement, above 0. */
#define LEAST_FREQUENCY 1e-7F

/* An entry is a node that has no place yet: a data node or, after those, a label itself. */
typedef struct Builder {
    MlcArena *arena, *scratch;
    const MlcGrammarPlan *plan;
    MlcHierarchy data_nodes; /* the plan's, or for a flat grammar its labels alone */
    MlcListBuilder parents;  /* by entry */
    MlcIds rows;             /* by entry: how many are at or under it */
    bool *is_bare;           /* by data node: whether some row is under it without carrying it */
    uint64_t *order;         /* by node: the entry, in the low half */
    MlcTargetNode *nodes;

    MlcKeyTable names, token_lists, symbols; /* a payload counts the times that its key was seen */
    MlcIds tokens;
} Builder;

typedef struct LabelTokens {
    uint32_t tokens[MLC_MAX_LABEL_TOKENS];
    uint32_t length;
} LabelTokens;

static uint32_t entry_of(const Builder *builder, uint32_t node)
{
    return (uint32_t)builder->order[node];
}

static bool count_rows(Builder *builder)
{
    MlcLineage lineage = {.arena = builder->scratch};
    for (uint32_t row = 0; row < builder->plan->rows.count; row++) {
        MlcList labels = mlc_list(&builder->plan->rows, row);
        if (!mlc_poll_at(builder->arena->ctx, row) ||
            !mlc_lineage_start(&lineage, &builder->data_nodes) ||
            !mlc_lineage_add(&lineage, labels))
            return false;
        /* A lineage lists the labels that it was given first. */
        for (size_t i = 0; i < lineage.members.count; i++) {
            builder->rows.items[lineage.members.items[i]]++;
            builder->is_bare[lineage.members.items[i]] |=
                i >= labels.count && !builder->plan->implies_ancestors;
        }
    }
    return true;
}

static bool add_entry(Builder *builder, MlcList parents)
{
    for (uint32_t i = 0; i < parents.count; i++) {
        if (!MLC_PUSH(builder->scratch, &builder->parents.ids, parents.ids[i]))
            return false;
    }
    return mlc_poll_at(builder->arena->ctx, builder->parents.starts.count) &&
           mlc_end_list(builder->scratch, &builder->parents);
}

static bool list_entries(Builder *builder)
{
    const MlcGrammarPlan *plan = builder->plan;
    MlcArena *scratch = builder->scratch;
    uint32_t data_node_count = builder->data_nodes.label_count;
    uint32_t *support = MLC_NEW(scratch, uint32_t, plan->label_count);
    builder->is_bare = MLC_NEW(scratch, bool, data_node_count);
    builder->rows.count = data_node_count;
    if (!support || !builder->is_bare || !MLC_RESERVE(scratch, &builder->rows, data_node_count) ||
        !count_rows(builder) || !mlc_start_lists(scratch, &builder->parents))
        return false;
    for (uint32_t data_node = 0; data_node < data_node_count; data_node++) {
        if (!add_entry(builder, mlc_parents(&builder->data_nodes, data_node)))
            return false;
    }
    for (size_t i = 0; i < plan->rows.starts[plan->rows.count]; i++)
        support[plan->rows.ids[i]]++;
    for (uint32_t label = 0; label < plan->label_count; label++) {
        if (builder->is_bare[label] && !(add_entry(builder, (MlcList){&label, 1}) &&
                                         MLC_PUSH(scratch, &builder->rows, support[label])))
            return false;
    }
    return true;
}

static int compare_keys(const void *a, const void *b)
{
    return (mlc_load64(a) > mlc_load64(b)) - (mlc_load64(a) < mlc_load64(b));
}

static uint64_t key_of(const Builder *builder, uint32_t entry)
{
    return (uint64_t)(UINT32_MAX - builder->rows.items[entry]) << 32 | entry;
}

/* Settles the siblings that have just been queued as the nodes from first to end. */
static void place_siblings(Builder *builder, uint32_t first, uint32_t end, uint32_t parent_rows)
{
    MlcLists parents = mlc_built_lists(&builder->parents);
    qsort(builder->order + first, end - first, sizeof(*builder->order), compare_keys);
    for (uint32_t node = first; node < end; node++) {
        uint32_t entry = entry_of(builder, node);
        bool is_itself = entry >= builder->data_nodes.label_count;
        double frequency = (builder->rows.items[entry] + 0.5) / (parent_rows + 1.0);
        builder->nodes[node] = (MlcTargetNode){
            .data_node = is_itself ? mlc_list(&parents, entry).ids[0] : entry,
            .is_label =
                is_itself || (entry < builder->plan->label_count && !builder->is_bare[entry]),
            .frequency = MLC_MIN(MLC_MAX((float)frequency, LEAST_FREQUENCY), 1 - LEAST_FREQUENCY),
        };
    }
}

/* An entry joins the queue when its last parent leaves it, which keeps each level together. */
static bool order_nodes(Builder *builder, MlcGrammarHeader *header)
{
    MlcLists parents = mlc_built_lists(&builder->parents), children;
    uint32_t count = header->node_count = parents.count, end = 0;
    uint32_t *parents_placed = MLC_NEW(builder->scratch, uint32_t, count);
    builder->order = MLC_NEW(builder->scratch, uint64_t, count);
    builder->nodes = MLC_NEW(builder->arena, MlcTargetNode, count);
    if (!parents_placed || !builder->order || !builder->nodes ||
        !mlc_invert_lists(builder->scratch, &parents, count, &children))
        return false;
    for (uint32_t entry = 0; entry < count; entry++) {
        if (mlc_list(&parents, entry).count == 0)
            builder->order[end++] = key_of(builder, entry);
    }
    header->root_count = end;
    place_siblings(builder, 0, end, builder->plan->rows.count);
    for (uint32_t node = 0; node < count; node++) {
        uint32_t entry = entry_of(builder, node), first = end;
        MlcList below = mlc_list(&children, entry);
        bool needs_child = below.count > 0 && !builder->nodes[node].is_label;
        for (uint32_t i = 0; i < below.count; i++) {
            uint32_t parent_count = mlc_list(&parents, below.ids[i]).count;
            needs_child &= parent_count == 1;
            if (++parents_placed[below.ids[i]] == parent_count)
                builder->order[end++] = key_of(builder, below.ids[i]);
        }
        place_siblings(builder, first, end, builder->rows.items[entry]);
        builder->nodes[node].needs_child = needs_child;
        builder->nodes[node].first_child = first;
        builder->nodes[node].child_count = end - first;
        if (!mlc_poll_at(builder->arena->ctx, node))
            return false;
    }
    return true;
}

static bool link_nodes(const Builder *builder, MlcHierarchy *hierarchy)
{
    MlcLists parents = mlc_built_lists(&builder->parents);
    uint32_t *nodes = MLC_NEW(builder->scratch, uint32_t, parents.count);
    MlcEdge *edges = MLC_NEW(builder->scratch, MlcEdge, builder->parents.ids.count);
    if (!nodes || !edges)
        return false;
    for (uint32_t node = 0; node < parents.count; node++)
        nodes[entry_of(builder, node)] = node;
    for (uint32_t entry = 0; entry < parents.count; entry++) {
        for (size_t i = parents.starts[entry]; i < parents.starts[entry + 1]; i++)
            edges[i] = (MlcEdge){nodes[entry], nodes[parents.ids[i]]};
    }
    /* Only errors need the labels' names, and these edges are as sound as the data nodes' own. */
    return mlc_build_hierarchy(builder->arena, &(MlcDictionary){.count = parents.count}, edges,
                               builder->parents.ids.count, hierarchy);
}

static void append_name(const MlcGrammarPlan *plan, uint32_t data_node, LabelTokens *label_tokens)
{
    const MlcPunctuation *punctuation = &plan->punctuation;
    MlcList name = mlc_list(&plan->names, data_node);
    if (name.count == 0)
        name = (MlcList){&punctuation->stand_in, 1};
    for (uint32_t i = 0; i < MLC_MIN(name.count, MLC_MAX_NAME_TOKENS); i++) {
        uint32_t token = name.ids[i];
        for (int separator = 0; separator < MLC_SEPARATOR_COUNT; separator++)
            token = token == punctuation->separators[separator] ? punctuation->stand_in : token;
        label_tokens->tokens[label_tokens->length++] = token;
    }
}

static void append_number(const MlcPunctuation *punctuation, uint32_t number,
                          LabelTokens *label_tokens)
{
    uint32_t place = 1;
    while (number / place >= 10)
        place *= 10;
    for (; place > 0; place /= 10)
        label_tokens->tokens[label_tokens->length++] = punctuation->digits[number / place % 10];
}

/* The table has room. Where two hashes collide, a node merely gets a needless number. */
static MlcKeySlot *slot_of(MlcKeyTable *table, const LabelTokens *label_tokens)
{
    return mlc_key_table_add(
        table,
        mlc_hash_bytes(label_tokens->tokens, label_tokens->length * sizeof(*label_tokens->tokens)));
}

static MlcKeySlot *slot_of_name(Builder *builder, uint32_t data_node)
{
    LabelTokens name = {.length = 0};
    append_name(builder->plan, data_node, &name);
    return slot_of(&builder->names, &name);
}

/* A name that several nodes have follows a parent's. If that is not enough, it is numbered. */
static LabelTokens tokenize_node(Builder *builder, uint32_t node)
{
    const MlcGrammarPlan *plan = builder->plan;
    uint32_t data_node = builder->nodes[node].data_node;
    MlcList parents = mlc_parents(plan->data_nodes, data_node);
    LabelTokens label_tokens = {.length = 0};
    if (parents.count > 0 && slot_of_name(builder, data_node)->payload > 1)
        append_name(plan, parents.ids[0], &label_tokens);
    append_name(plan, data_node, &label_tokens);
    if (entry_of(builder, node) != data_node)
        label_tokens.tokens[label_tokens.length++] = plan->punctuation.itself;

    MlcKeySlot *plain = slot_of(&builder->token_lists, &label_tokens);
    uint32_t plain_length = label_tokens.length;
    for (bool is_taken = plain->payload++ > 0; is_taken; plain->payload += is_taken) {
        label_tokens.length = plain_length;
        append_number(&plan->punctuation, plain->payload, &label_tokens);
        is_taken = slot_of(&builder->token_lists, &label_tokens)->payload++ > 0;
    }
    return label_tokens;
}

static bool find_symbol(Builder *builder, uint32_t token, uint32_t *symbol)
{
    if (!mlc_key_table_reserve(builder->scratch, &builder->symbols, 1))
        return false;
    *symbol = mlc_key_table_add(&builder->symbols, mlc_mix(token))->id_plus_one - 1;
    return *symbol < builder->tokens.count || MLC_PUSH(builder->arena, &builder->tokens, token);
}

static bool tokenize_nodes(Builder *builder, MlcGrammar *grammar)
{
    MlcListBuilder token_lists;
    uint32_t count = grammar->header.node_count, symbol;
    if (!mlc_start_lists(builder->arena, &token_lists) ||
        !mlc_key_table_reserve(builder->scratch, &builder->names, count) ||
        !mlc_key_table_reserve(builder->scratch, &builder->token_lists, count))
        return false;
    for (int separator = 0; separator < MLC_SEPARATOR_COUNT; separator++) {
        if (!find_symbol(builder, builder->plan->punctuation.separators[separator], &symbol))
            return false;
    }
    for (uint32_t data_node = 0; data_node < builder->data_nodes.label_count; data_node++)
        slot_of_name(builder, data_node)->payload++;
    for (uint32_t node = 0; node < count; node++) {
        LabelTokens label_tokens = tokenize_node(builder, node);
        for (uint32_t i = 0; i < label_tokens.length; i++) {
            if (!find_symbol(builder, label_tokens.tokens[i], &symbol) ||
                !MLC_PUSH(builder->arena, &token_lists.ids, symbol))
                return false;
        }
        if (!mlc_end_list(builder->arena, &token_lists) || !mlc_poll_at(builder->arena->ctx, node))
            return false;
    }
    grammar->token_lists = mlc_built_lists(&token_lists);
    grammar->tokens = builder->tokens.items;
    grammar->header.symbol_count = (uint32_t)builder->tokens.count;
    return true;
}

bool mlc_build_grammar(MlcArena *arena, const MlcGrammarPlan *plan, MlcGrammar *grammar)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Builder builder = {
        .arena = arena,
        .scratch = &scratch,
        .plan = plan,
        .data_nodes =
            plan->is_flat ? (MlcHierarchy){.label_count = plan->label_count} : *plan->data_nodes,
    };
    grammar->header = (MlcGrammarHeader){.data_node_count = plan->data_nodes->label_count,
                                         .length_limit = plan->length_limit};
    if (!list_entries(&builder) || !order_nodes(&builder, &grammar->header))
        return false;
    grammar->nodes = builder.nodes;
    return link_nodes(&builder, &grammar->hierarchy) && tokenize_nodes(&builder, grammar);
}
