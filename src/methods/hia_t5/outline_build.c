/* Puts a taxonomy's nodes in order, and gives each a spelling of its own. */
#include <stdlib.h>

#include "base/bits.h"
#include "base/hash.h"
#include "methods/hia_t5/outline.h"

/* Keeps a term's share, and its complement, above 0. */
#define LEAST_SHARE 1e-7F

/* An entry is a term before it has its place: a node, or after the nodes, a label itself. */
typedef struct Builder {
    MlcArena *arena, *scratch;
    const MlcOutlinePlan *plan;
    MlcHierarchy nodes;     /* the plan's, or for a flat outline its labels alone */
    MlcListBuilder parents; /* by entry */
    MlcIds rows;            /* by entry: how many are at or under it */
    bool *is_bare;          /* by node: whether some row is under it without carrying it */
    uint64_t *order;        /* by term: the entry, in the low half */
    MlcOutlineTerm *terms;

    MlcKeyTable names, spellings, letters; /* a payload counts the times that its key was seen */
    MlcIds tokens;
} Builder;

typedef struct Spelling {
    uint32_t tokens[MLC_MAX_SPELLING];
    uint32_t length;
} Spelling;

static uint32_t entry_of(const Builder *builder, uint32_t term)
{
    return (uint32_t)builder->order[term];
}

static bool count_rows(Builder *builder)
{
    MlcLineage lineage = {.arena = builder->scratch};
    for (uint32_t row = 0; row < builder->plan->rows.count; row++) {
        MlcList labels = mlc_list(&builder->plan->rows, row);
        if (!mlc_poll_at(builder->arena->ctx, row) ||
            !mlc_lineage_start(&lineage, &builder->nodes) || !mlc_lineage_add(&lineage, labels))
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
    const MlcOutlinePlan *plan = builder->plan;
    MlcArena *scratch = builder->scratch;
    uint32_t node_count = builder->nodes.label_count;
    uint32_t *support = MLC_NEW(scratch, uint32_t, plan->label_count);
    builder->is_bare = MLC_NEW(scratch, bool, node_count);
    builder->rows.count = node_count;
    if (!support || !builder->is_bare || !MLC_RESERVE(scratch, &builder->rows, node_count) ||
        !count_rows(builder) || !mlc_start_lists(scratch, &builder->parents))
        return false;
    for (uint32_t node = 0; node < node_count; node++) {
        if (!add_entry(builder, mlc_parents(&builder->nodes, node)))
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

/* Settles the siblings that have just been queued as the terms from first to end. */
static void place_siblings(Builder *builder, uint32_t first, uint32_t end, uint32_t parent_rows)
{
    MlcLists parents = mlc_built_lists(&builder->parents);
    qsort(builder->order + first, end - first, sizeof(*builder->order), compare_keys);
    for (uint32_t term = first; term < end; term++) {
        uint32_t entry = entry_of(builder, term);
        bool is_itself = entry >= builder->nodes.label_count;
        double share = (builder->rows.items[entry] + 0.5) / (parent_rows + 1.0);
        builder->terms[term] = (MlcOutlineTerm){
            .node = is_itself ? mlc_list(&parents, entry).ids[0] : entry,
            .is_label =
                is_itself || (entry < builder->plan->label_count && !builder->is_bare[entry]),
            .share = MLC_MIN(MLC_MAX((float)share, LEAST_SHARE), 1 - LEAST_SHARE),
        };
    }
}

/* An entry joins the queue when its last parent leaves it, which keeps each level together. */
static bool order_terms(Builder *builder, MlcOutlineHeader *header)
{
    MlcLists parents = mlc_built_lists(&builder->parents), children;
    uint32_t count = header->term_count = parents.count, end = 0;
    uint32_t *parents_placed = MLC_NEW(builder->scratch, uint32_t, count);
    builder->order = MLC_NEW(builder->scratch, uint64_t, count);
    builder->terms = MLC_NEW(builder->arena, MlcOutlineTerm, count);
    if (!parents_placed || !builder->order || !builder->terms ||
        !mlc_invert_lists(builder->scratch, &parents, count, &children))
        return false;
    for (uint32_t entry = 0; entry < count; entry++) {
        if (mlc_list(&parents, entry).count == 0)
            builder->order[end++] = key_of(builder, entry);
    }
    header->root_count = end;
    place_siblings(builder, 0, end, builder->plan->rows.count);
    for (uint32_t term = 0; term < count; term++) {
        uint32_t entry = entry_of(builder, term), first = end;
        MlcList below = mlc_list(&children, entry);
        bool needs_child = below.count > 0 && !builder->terms[term].is_label;
        for (uint32_t i = 0; i < below.count; i++) {
            uint32_t parent_count = mlc_list(&parents, below.ids[i]).count;
            needs_child &= parent_count == 1;
            if (++parents_placed[below.ids[i]] == parent_count)
                builder->order[end++] = key_of(builder, below.ids[i]);
        }
        place_siblings(builder, first, end, builder->rows.items[entry]);
        builder->terms[term].needs_child = needs_child;
        builder->terms[term].first_child = first;
        builder->terms[term].child_count = end - first;
        if (!mlc_poll_at(builder->arena->ctx, term))
            return false;
    }
    return true;
}

static bool link_terms(const Builder *builder, MlcHierarchy *hierarchy)
{
    MlcLists parents = mlc_built_lists(&builder->parents);
    uint32_t *terms = MLC_NEW(builder->scratch, uint32_t, parents.count);
    MlcEdge *edges = MLC_NEW(builder->scratch, MlcEdge, builder->parents.ids.count);
    if (!terms || !edges)
        return false;
    for (uint32_t term = 0; term < parents.count; term++)
        terms[entry_of(builder, term)] = term;
    for (uint32_t entry = 0; entry < parents.count; entry++) {
        for (size_t i = parents.starts[entry]; i < parents.starts[entry + 1]; i++)
            edges[i] = (MlcEdge){terms[entry], terms[parents.ids[i]]};
    }
    /* Only errors need the labels' names, and these edges are as sound as the nodes' own. */
    return mlc_build_hierarchy(builder->arena, &(MlcDictionary){.count = parents.count}, edges,
                               builder->parents.ids.count, hierarchy);
}

static void append_name(const MlcOutlinePlan *plan, uint32_t node, Spelling *spelling)
{
    const MlcPunctuation *punctuation = &plan->punctuation;
    MlcList name = mlc_list(&plan->names, node);
    if (name.count == 0)
        name = (MlcList){&punctuation->stand_in, 1};
    for (uint32_t i = 0; i < MLC_MIN(name.count, MLC_MAX_NAME_TOKENS); i++) {
        uint32_t token = name.ids[i];
        for (int separator = 0; separator < MLC_SEPARATOR_COUNT; separator++)
            token = token == punctuation->separators[separator] ? punctuation->stand_in : token;
        spelling->tokens[spelling->length++] = token;
    }
}

static void append_number(const MlcPunctuation *punctuation, uint32_t number, Spelling *spelling)
{
    uint32_t place = 1;
    while (number / place >= 10)
        place *= 10;
    for (; place > 0; place /= 10)
        spelling->tokens[spelling->length++] = punctuation->digits[number / place % 10];
}

/* The table has room. Where two hashes collide, a term merely gets a number that it did not need.
 */
static MlcKeySlot *slot_of(MlcKeyTable *table, const Spelling *spelling)
{
    return mlc_key_table_add(
        table, mlc_hash_bytes(spelling->tokens, spelling->length * sizeof(*spelling->tokens)));
}

static MlcKeySlot *slot_of_name(Builder *builder, uint32_t node)
{
    Spelling name = {.length = 0};
    append_name(builder->plan, node, &name);
    return slot_of(&builder->names, &name);
}

/* A name that several nodes have comes after a parent's. If that is not enough, a number follows.
 */
static Spelling spell_term(Builder *builder, uint32_t term)
{
    const MlcOutlinePlan *plan = builder->plan;
    uint32_t node = builder->terms[term].node;
    MlcList parents = mlc_parents(plan->nodes, node);
    Spelling spelling = {.length = 0};
    if (parents.count > 0 && slot_of_name(builder, node)->payload > 1)
        append_name(plan, parents.ids[0], &spelling);
    append_name(plan, node, &spelling);
    if (entry_of(builder, term) != node)
        spelling.tokens[spelling.length++] = plan->punctuation.itself;

    MlcKeySlot *plain = slot_of(&builder->spellings, &spelling);
    uint32_t plain_length = spelling.length;
    for (bool is_taken = plain->payload++ > 0; is_taken; plain->payload += is_taken) {
        spelling.length = plain_length;
        append_number(&plan->punctuation, plain->payload, &spelling);
        is_taken = slot_of(&builder->spellings, &spelling)->payload++ > 0;
    }
    return spelling;
}

static bool find_letter(Builder *builder, uint32_t token, uint32_t *letter)
{
    if (!mlc_key_table_reserve(builder->scratch, &builder->letters, 1))
        return false;
    *letter = mlc_key_table_add(&builder->letters, mlc_mix(token))->id_plus_one - 1;
    return *letter < builder->tokens.count || MLC_PUSH(builder->arena, &builder->tokens, token);
}

static bool spell_terms(Builder *builder, MlcOutline *outline)
{
    MlcListBuilder spellings;
    uint32_t count = outline->header.term_count, letter;
    if (!mlc_start_lists(builder->arena, &spellings) ||
        !mlc_key_table_reserve(builder->scratch, &builder->names, count) ||
        !mlc_key_table_reserve(builder->scratch, &builder->spellings, count))
        return false;
    for (int separator = 0; separator < MLC_SEPARATOR_COUNT; separator++) {
        if (!find_letter(builder, builder->plan->punctuation.separators[separator], &letter))
            return false;
    }
    for (uint32_t node = 0; node < builder->nodes.label_count; node++)
        slot_of_name(builder, node)->payload++;
    for (uint32_t term = 0; term < count; term++) {
        Spelling spelling = spell_term(builder, term);
        for (uint32_t i = 0; i < spelling.length; i++) {
            if (!find_letter(builder, spelling.tokens[i], &letter) ||
                !MLC_PUSH(builder->arena, &spellings.ids, letter))
                return false;
        }
        if (!mlc_end_list(builder->arena, &spellings) || !mlc_poll_at(builder->arena->ctx, term))
            return false;
    }
    outline->spellings = mlc_built_lists(&spellings);
    outline->tokens = builder->tokens.items;
    outline->header.letter_count = (uint32_t)builder->tokens.count;
    return true;
}

bool mlc_build_outline(MlcArena *arena, const MlcOutlinePlan *plan, MlcOutline *outline)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Builder builder = {
        .arena = arena,
        .scratch = &scratch,
        .plan = plan,
        .nodes = plan->is_flat ? (MlcHierarchy){.label_count = plan->label_count} : *plan->nodes,
    };
    outline->header = (MlcOutlineHeader){.node_count = plan->nodes->label_count,
                                         .length_limit = plan->length_limit};
    if (!list_entries(&builder) || !order_terms(&builder, &outline->header))
        return false;
    outline->terms = builder.terms;
    return link_terms(&builder, &outline->hierarchy) && spell_terms(&builder, outline);
}
