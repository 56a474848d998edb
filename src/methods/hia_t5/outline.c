/* Stores an outline, and turns sets of labels into sequences and back. */
#include "methods/hia_t5/outline.h"

#include <stdlib.h>

#include "base/lists.h"
#include "base/order.h"

bool mlc_write_outline(MlcImageWriter *writer, const MlcOutline *outline)
{
    const MlcOutlineHeader *header = &outline->header;
    return mlc_add_section(writer, "outline", 0, header, sizeof(*header)) &&
           mlc_add_section(writer, "outline.terms", 0, outline->terms,
                           header->term_count * sizeof(MlcOutlineTerm)) &&
           mlc_add_section(writer, "outline.tokens", 0, outline->tokens,
                           header->letter_count * sizeof(uint32_t)) &&
           mlc_write_lists(writer, "outline.spellings", &outline->spellings) &&
           mlc_write_hierarchy(writer, &outline->hierarchy);
}

static bool verify_term(const MlcOutline *outline, uint32_t id)
{
    const MlcOutlineTerm *term = &outline->terms[id];
    MlcList spelling = mlc_list(&outline->spellings, id);
    MlcList parents = mlc_parents(&outline->hierarchy, id);
    bool is_sound = spelling.count > 0 && term->node < outline->header.node_count &&
                    term->share > 0 && term->share < 1 && term->first_child > id &&
                    !(term->needs_child && term->is_label) &&
                    (parents.count == 0) == (id < outline->header.root_count) &&
                    (parents.count == 0 || parents.ids[parents.count - 1] < id);
    if (parents.count > 0 && is_sound) {
        const MlcOutlineTerm *last = &outline->terms[parents.ids[parents.count - 1]];
        is_sound = id - last->first_child < last->child_count;
    }
    for (uint32_t i = 0; i < parents.count && is_sound; i++)
        is_sound = parents.count == 1 || !outline->terms[parents.ids[i]].needs_child;
    for (uint32_t i = 0; i < spelling.count; i++)
        is_sound &= spelling.ids[i] >= MLC_SEPARATOR_COUNT;
    return is_sound;
}

/* Ranges of children that follow one another make every level ascending and without repeats. */
static bool verify_terms(MlcContext *ctx, const MlcOutline *outline, uint32_t label_count)
{
    MLC_SCRATCH(scratch, ctx);
    bool *has_term = MLC_NEW(&scratch, bool, label_count);
    uint64_t next_child = outline->header.root_count;
    for (uint32_t id = 0; has_term && id < outline->header.term_count; id++) {
        const MlcOutlineTerm *term = &outline->terms[id];
        if (!mlc_poll_at(ctx, id) || !verify_term(outline, id) || term->first_child != next_child ||
            (term->is_label && (term->node >= label_count || has_term[term->node])))
            return false;
        if (term->is_label)
            has_term[term->node] = true;
        next_child += term->child_count;
    }
    return has_term && next_child == outline->header.term_count;
}

static bool verify_tokens(const MlcOutline *outline, uint32_t token_count)
{
    bool within = true;
    for (uint32_t letter = 0; letter < outline->header.letter_count; letter++)
        within &= outline->tokens[letter] < token_count;
    return within;
}

bool mlc_read_outline(const MlcImageReader *reader, uint32_t label_count, uint32_t token_count,
                      MlcOutline *outline)
{
    const MlcOutlineHeader *header = mlc_read_exact(reader, "outline", 0, sizeof(*header), 1);
    if (!header)
        return false;
    if (header->root_count < 1 || header->root_count > header->term_count ||
        header->node_count < label_count || header->letter_count < MLC_SEPARATOR_COUNT ||
        header->letter_count > token_count || header->length_limit < 1 ||
        header->length_limit > MLC_MAX_LENGTH_LIMIT)
        return MLC_DAMAGED(reader->ctx, "outline");
    outline->header = *header;
    outline->terms =
        mlc_read_exact(reader, "outline.terms", 0, sizeof(MlcOutlineTerm), header->term_count);
    outline->tokens =
        mlc_read_exact(reader, "outline.tokens", 0, sizeof(uint32_t), header->letter_count);
    MlcListShape shape = {header->term_count, MLC_MAX_SPELLING, header->letter_count};
    if (!outline->terms || !outline->tokens ||
        !mlc_read_lists(reader, "outline.spellings", shape, &outline->spellings) ||
        !mlc_read_hierarchy(reader, header->term_count, &outline->hierarchy))
        return false;
    return !reader->untrusted ||
           (verify_tokens(outline, token_count) &&
            verify_terms(reader->ctx, outline, label_count)) ||
           MLC_DAMAGED(reader->ctx, "outline.terms");
}

static int compare_ids(const void *a, const void *b)
{
    return (mlc_load32(a) > mlc_load32(b)) - (mlc_load32(a) < mlc_load32(b));
}

static uint32_t depth_of(const MlcOutline *outline, uint32_t term)
{
    return outline->hierarchy.edge_count > 0 ? outline->hierarchy.depths[term] : 0;
}

static bool add_target(MlcArena *arena, const MlcOutline *outline, const MlcIds *terms,
                       MlcOutlineTargets *targets)
{
    MlcIds *letters = &targets->letters.ids;
    for (size_t i = 0; i < terms->count; i++) {
        uint32_t term = terms->items[i];
        MlcList spelling = mlc_list(&outline->spellings, term);
        if (!MLC_PUSH(arena, &targets->terms.ids, term) ||
            !MLC_RESERVE(arena, letters, letters->count + 1 + spelling.count))
            return false;
        if (i > 0) {
            bool is_deeper = depth_of(outline, term) > depth_of(outline, terms->items[i - 1]);
            letters->items[letters->count++] = is_deeper ? MLC_BETWEEN : MLC_WITHIN;
        }
        memcpy(letters->items + letters->count, spelling.ids, spelling.count * sizeof(uint32_t));
        letters->count += spelling.count;
    }
    return MLC_PUSH(arena, letters, MLC_END) && mlc_end_list(arena, &targets->letters) &&
           mlc_end_list(arena, &targets->terms);
}

/* Puts the labels' terms and their ancestors into the lineage, ascending. */
static bool gather_terms(const MlcOutline *outline, MlcList labels, MlcLineage *lineage)
{
    if (!mlc_lineage_start(lineage, &outline->hierarchy) || !mlc_lineage_add(lineage, labels))
        return false;
    qsort(lineage->members.items, lineage->members.count, sizeof(uint32_t), compare_ids);
    return true;
}

static bool fits(const MlcOutline *outline, const MlcIds *terms)
{
    size_t before_last = 0; /* with a separator after each term */
    for (size_t i = 0; i + 1 < terms->count; i++)
        before_last += mlc_list(&outline->spellings, terms->items[i]).count + 1;
    return before_last <= outline->header.length_limit;
}

/* The share of all rows that have the term. */
static float frequency_of(const MlcOutline *outline, uint32_t term)
{
    MlcList parents = mlc_parents(&outline->hierarchy, term);
    float above = parents.count ? frequency_of(outline, parents.ids[parents.count - 1]) : 1;
    return above * outline->terms[term].share;
}

/* Cutting the sequence off would keep the ancestors and lose the labels, so rare labels go whole.
 */
static bool gather_commonest(const MlcOutline *outline, MlcIds *labels, MlcLineage *lineage)
{
    MLC_SCRATCH(scratch, lineage->arena->ctx);
    MlcSortItem *order = MLC_NEW(&scratch, MlcSortItem, labels->count);
    for (size_t i = 0; order && i < labels->count; i++) {
        uint32_t term = labels->items[i];
        order[i] = (MlcSortItem){mlc_order_key(-frequency_of(outline, term), term), 0, term};
    }
    if (!order || !mlc_sort_items(scratch.ctx, order, labels->count))
        return false;
    uint32_t count = 0; /* of those that fit by themselves */
    for (size_t i = 0; i < labels->count; i++) {
        labels->items[count] = order[i].payload;
        if (!gather_terms(outline, (MlcList){&labels->items[count], 1}, lineage))
            return false;
        count += fits(outline, &lineage->members);
    }
    uint32_t enough = 0, too_many = count + 1;
    while (too_many - enough > 1) {
        uint32_t middle = enough + (too_many - enough) / 2;
        if (!gather_terms(outline, (MlcList){labels->items, middle}, lineage))
            return false;
        *(fits(outline, &lineage->members) ? &enough : &too_many) = middle;
    }
    return gather_terms(outline, (MlcList){labels->items, enough}, lineage);
}

bool mlc_add_targets(MlcArena *arena, const MlcOutline *outline, const MlcLists *rows,
                     MlcOutlineTargets *targets)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcLineage lineage = {.arena = &scratch};
    uint32_t *label_terms = MLC_NEW(&scratch, uint32_t, outline->header.node_count);
    if (!label_terms || !MLC_RESERVE(&scratch, &lineage.members, 1) ||
        (!targets->terms.starts.items &&
         !(mlc_start_lists(arena, &targets->terms) && mlc_start_lists(arena, &targets->letters))))
        return false;
    for (uint32_t term = 0; term < outline->header.term_count; term++) {
        if (outline->terms[term].is_label)
            label_terms[outline->terms[term].node] = term;
    }
    MlcIds own = {0}; /* the terms of a row's labels */
    for (uint32_t row = 0; row < rows->count; row++) {
        MlcList labels = mlc_list(rows, row);
        if (!mlc_poll_at(arena->ctx, row) || !MLC_RESERVE(&scratch, &own, labels.count))
            return false;
        for (own.count = 0; own.count < labels.count; own.count++)
            own.items[own.count] = label_terms[labels.ids[own.count]];
        if (!gather_terms(outline, (MlcList){own.items, labels.count}, &lineage))
            return false;
        bool is_cut = !fits(outline, &lineage.members);
        targets->cut_rows += is_cut;
        if ((is_cut && !gather_commonest(outline, &own, &lineage)) ||
            !add_target(arena, outline, &lineage.members, targets))
            return false;
    }
    return true;
}

static bool holds(MlcList ascending, uint32_t id)
{
    return ascending.count > 0 &&
           bsearch(&id, ascending.ids, ascending.count, sizeof(id), compare_ids);
}

void mlc_mark_paths(const MlcOutline *outline, MlcList terms, uint32_t length, bool *on_path)
{
    memset(on_path, 0, (size_t)length * length);
    on_path[0] = true;
    /* The start takes the place of the first term's separator. */
    for (uint32_t i = 0, first = 0; i < terms.count; i++) {
        MlcList parents = mlc_parents(&outline->hierarchy, terms.ids[i]);
        bool *path = on_path + (size_t)first * length;
        path[0] = path[first] = true;
        /* A parent's last input has all of that parent, and its ancestors. */
        for (uint32_t earlier = 0, end = 0; earlier < i; earlier++) {
            end += 1 + mlc_list(&outline->spellings, terms.ids[earlier]).count;
            bool is_parent = holds(parents, terms.ids[earlier]);
            for (uint32_t input = 0; is_parent && input < end; input++)
                path[input] |= on_path[(size_t)(end - 1) * length + input];
        }
        uint32_t end = first + 1 + mlc_list(&outline->spellings, terms.ids[i]).count;
        for (first++; first < end; first++, path += length) {
            memcpy(path + length, path, length);
            path[length + first] = true;
        }
    }
    memset(on_path + (size_t)(length - 1) * length, true, length);
}

static uint32_t find_term(const MlcOutline *outline, const uint32_t *tokens, uint32_t count)
{
    for (uint32_t term = 0; term < outline->header.term_count; term++) {
        MlcList spelling = mlc_list(&outline->spellings, term);
        bool is_same = spelling.count == count;
        for (uint32_t i = 0; is_same && i < count; i++)
            is_same = outline->tokens[spelling.ids[i]] == tokens[i];
        if (is_same)
            return term;
    }
    return MLC_NO_ID;
}

static bool has_read(const MlcReading *reading, uint32_t term)
{
    return mlc_list_has((MlcList){reading->terms.items, (uint32_t)reading->terms.count}, term);
}

static bool read_name(const MlcOutline *outline, const uint32_t *tokens, uint32_t count,
                      MlcReading *reading)
{
    uint32_t term = find_term(outline, tokens, count);
    reading->names++;
    reading->invalid += term == MLC_NO_ID;
    return mlc_poll(reading->arena->ctx) && (term == MLC_NO_ID || has_read(reading, term) ||
                                             MLC_PUSH(reading->arena, &reading->terms, term));
}

bool mlc_read_sequence(const MlcOutline *outline, MlcList tokens, MlcReading *reading)
{
    const uint32_t *separators = outline->tokens;
    reading->terms.count = reading->names = reading->invalid = 0;
    bool has_ended = false;
    for (uint32_t at = 0, start = 0; !has_ended; at++) {
        uint32_t token = at < tokens.count ? tokens.ids[at] : separators[MLC_END];
        has_ended = token == separators[MLC_END];
        if (!has_ended && token != separators[MLC_WITHIN] && token != separators[MLC_BETWEEN])
            continue;
        if (at > start && !read_name(outline, tokens.ids + start, at - start, reading))
            return false;
        start = at + 1;
    }
    for (size_t i = 0; i < reading->terms.count; i++) {
        MlcList parents = mlc_parents(&outline->hierarchy, reading->terms.items[i]);
        uint32_t written = 0;
        while (written < parents.count && has_read(reading, parents.ids[written]))
            written++;
        reading->invalid += written < parents.count;
    }
    return true;
}
