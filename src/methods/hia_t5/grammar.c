/* Stores a grammar, and turns sets of labels into sequences and back. */
#include "methods/hia_t5/grammar.h"

#include <stdlib.h>

#include "base/lists.h"
#include "base/order.h"

bool mlc_write_grammar(MlcImageWriter *writer, const MlcGrammar *grammar)
{
    const MlcGrammarHeader *header = &grammar->header;
    return mlc_add_section(writer, "outline", 0, header, sizeof(*header)) &&
           mlc_add_section(writer, "outline.terms", 0, grammar->nodes,
                           header->node_count * sizeof(MlcTargetNode)) &&
           mlc_add_section(writer, "outline.tokens", 0, grammar->tokens,
                           header->symbol_count * sizeof(uint32_t)) &&
           mlc_write_lists(writer, "outline.spellings", &grammar->token_lists) &&
           mlc_write_hierarchy(writer, &grammar->hierarchy);
}

static bool verify_node(const MlcGrammar *grammar, uint32_t id)
{
    const MlcTargetNode *node = &grammar->nodes[id];
    MlcList label_tokens = mlc_list(&grammar->token_lists, id);
    MlcList parents = mlc_parents(&grammar->hierarchy, id);
    bool is_sound = label_tokens.count > 0 && node->data_node < grammar->header.data_node_count &&
                    node->frequency > 0 && node->frequency < 1 && node->first_child > id &&
                    !(node->needs_child && node->is_label) &&
                    (parents.count == 0) == (id < grammar->header.root_count) &&
                    (parents.count == 0 || parents.ids[parents.count - 1] < id);
    if (parents.count > 0 && is_sound) {
        const MlcTargetNode *last = &grammar->nodes[parents.ids[parents.count - 1]];
        is_sound = id - last->first_child < last->child_count;
    }
    for (uint32_t i = 0; i < parents.count && is_sound; i++)
        is_sound = parents.count == 1 || !grammar->nodes[parents.ids[i]].needs_child;
    for (uint32_t i = 0; i < label_tokens.count; i++)
        is_sound &= label_tokens.ids[i] >= MLC_SEPARATOR_COUNT;
    return is_sound;
}

/* Ranges of children that follow one another make every level ascending and without repeats. */
static bool verify_nodes(MlcContext *ctx, const MlcGrammar *grammar, uint32_t label_count)
{
    MLC_SCRATCH(scratch, ctx);
    bool *has_node = MLC_NEW(&scratch, bool, label_count);
    uint64_t next_child = grammar->header.root_count;
    for (uint32_t id = 0; has_node && id < grammar->header.node_count; id++) {
        const MlcTargetNode *node = &grammar->nodes[id];
        if (!mlc_poll_at(ctx, id) || !verify_node(grammar, id) || node->first_child != next_child ||
            (node->is_label && (node->data_node >= label_count || has_node[node->data_node])))
            return false;
        if (node->is_label)
            has_node[node->data_node] = true;
        next_child += node->child_count;
    }
    return has_node && next_child == grammar->header.node_count;
}

static bool verify_tokens(const MlcGrammar *grammar, uint32_t token_count)
{
    bool within = true;
    for (uint32_t symbol = 0; symbol < grammar->header.symbol_count; symbol++)
        within &= grammar->tokens[symbol] < token_count;
    return within;
}

bool mlc_read_grammar(const MlcImageReader *reader, uint32_t label_count, uint32_t token_count,
                      MlcGrammar *grammar)
{
    const MlcGrammarHeader *header = mlc_read_exact(reader, "outline", 0, sizeof(*header), 1);
    if (!header)
        return false;
    if (header->root_count < 1 || header->root_count > header->node_count ||
        header->data_node_count < label_count || header->symbol_count < MLC_SEPARATOR_COUNT ||
        header->symbol_count > token_count || header->length_limit < 1 ||
        header->length_limit > MLC_MAX_LENGTH_LIMIT)
        return MLC_DAMAGED(reader->ctx, "outline");
    grammar->header = *header;
    grammar->nodes =
        mlc_read_exact(reader, "outline.terms", 0, sizeof(MlcTargetNode), header->node_count);
    grammar->tokens =
        mlc_read_exact(reader, "outline.tokens", 0, sizeof(uint32_t), header->symbol_count);
    MlcListShape shape = {header->node_count, MLC_MAX_LABEL_TOKENS, header->symbol_count};
    if (!grammar->nodes || !grammar->tokens ||
        !mlc_read_lists(reader, "outline.spellings", shape, &grammar->token_lists) ||
        !mlc_read_hierarchy(reader, header->node_count, &grammar->hierarchy))
        return false;
    return !reader->untrusted ||
           (verify_tokens(grammar, token_count) &&
            verify_nodes(reader->ctx, grammar, label_count)) ||
           MLC_DAMAGED(reader->ctx, "outline.terms");
}

static uint32_t depth_of(const MlcGrammar *grammar, uint32_t node)
{
    return grammar->hierarchy.edge_count > 0 ? grammar->hierarchy.depths[node] : 0;
}

static bool add_target(MlcArena *arena, const MlcGrammar *grammar, const MlcIds *nodes,
                       MlcTargetSequences *targets)
{
    MlcIds *symbols = &targets->symbols.ids;
    for (size_t i = 0; i < nodes->count; i++) {
        uint32_t node = nodes->items[i];
        MlcList label_tokens = mlc_list(&grammar->token_lists, node);
        if (!MLC_PUSH(arena, &targets->nodes.ids, node) ||
            !MLC_RESERVE(arena, symbols, symbols->count + 1 + label_tokens.count))
            return false;
        if (i > 0) {
            bool is_deeper = depth_of(grammar, node) > depth_of(grammar, nodes->items[i - 1]);
            symbols->items[symbols->count++] = is_deeper ? MLC_NEXT_LEVEL : MLC_SAME_LEVEL;
        }
        memcpy(symbols->items + symbols->count, label_tokens.ids,
               label_tokens.count * sizeof(uint32_t));
        symbols->count += label_tokens.count;
    }
    return MLC_PUSH(arena, symbols, MLC_END) && mlc_end_list(arena, &targets->symbols) &&
           mlc_end_list(arena, &targets->nodes);
}

/* Puts the labels' nodes and their ancestors into the lineage, ascending. */
static bool gather_nodes(const MlcGrammar *grammar, MlcList labels, MlcLineage *lineage)
{
    if (!mlc_lineage_start(lineage, &grammar->hierarchy) || !mlc_lineage_add(lineage, labels))
        return false;
    qsort(lineage->members.items, lineage->members.count, sizeof(uint32_t), mlc_compare_u32);
    return true;
}

static bool fits(const MlcGrammar *grammar, const MlcIds *nodes)
{
    size_t before_last = 0; /* with a separator after each node */
    for (size_t i = 0; i + 1 < nodes->count; i++)
        before_last += mlc_list(&grammar->token_lists, nodes->items[i]).count + 1;
    return before_last <= grammar->header.length_limit;
}

/* The fraction of all rows that have the node. */
static float overall_frequency(const MlcGrammar *grammar, uint32_t node)
{
    MlcList parents = mlc_parents(&grammar->hierarchy, node);
    float above = parents.count ? overall_frequency(grammar, parents.ids[parents.count - 1]) : 1;
    return above * grammar->nodes[node].frequency;
}

/* Cutting a sequence off would keep ancestors and lose the labels, so rare labels go whole. */
static bool gather_commonest(const MlcGrammar *grammar, MlcIds *labels, MlcLineage *lineage)
{
    MLC_SCRATCH(scratch, lineage->arena->ctx);
    MlcSortItem *order = MLC_NEW(&scratch, MlcSortItem, labels->count);
    for (size_t i = 0; order && i < labels->count; i++) {
        uint32_t node = labels->items[i];
        order[i] = (MlcSortItem){mlc_order_key(-overall_frequency(grammar, node), node), 0, node};
    }
    if (!order || !mlc_sort_items(scratch.ctx, order, labels->count))
        return false;
    uint32_t count = 0; /* of those that fit by themselves */
    for (size_t i = 0; i < labels->count; i++) {
        labels->items[count] = order[i].payload;
        if (!gather_nodes(grammar, (MlcList){&labels->items[count], 1}, lineage))
            return false;
        count += fits(grammar, &lineage->members);
    }
    uint32_t enough = 0, too_many = count + 1;
    while (too_many - enough > 1) {
        uint32_t middle = enough + (too_many - enough) / 2;
        if (!gather_nodes(grammar, (MlcList){labels->items, middle}, lineage))
            return false;
        *(fits(grammar, &lineage->members) ? &enough : &too_many) = middle;
    }
    return gather_nodes(grammar, (MlcList){labels->items, enough}, lineage);
}

bool mlc_add_targets(MlcArena *arena, const MlcGrammar *grammar, const MlcLists *rows,
                     MlcTargetSequences *targets)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcLineage lineage = {.arena = &scratch};
    uint32_t *label_nodes = MLC_NEW(&scratch, uint32_t, grammar->header.data_node_count);
    if (!label_nodes || !MLC_RESERVE(&scratch, &lineage.members, 1) ||
        (!targets->nodes.starts.items &&
         !(mlc_start_lists(arena, &targets->nodes) && mlc_start_lists(arena, &targets->symbols))))
        return false;
    for (uint32_t node = 0; node < grammar->header.node_count; node++) {
        if (grammar->nodes[node].is_label)
            label_nodes[grammar->nodes[node].data_node] = node;
    }
    MlcIds own = {0}; /* the nodes of a row's labels */
    for (uint32_t row = 0; row < rows->count; row++) {
        MlcList labels = mlc_list(rows, row);
        if (!mlc_poll_at(arena->ctx, row) || !MLC_RESERVE(&scratch, &own, labels.count))
            return false;
        for (own.count = 0; own.count < labels.count; own.count++)
            own.items[own.count] = label_nodes[labels.ids[own.count]];
        if (!gather_nodes(grammar, (MlcList){own.items, labels.count}, &lineage))
            return false;
        bool is_cut = !fits(grammar, &lineage.members);
        targets->cut_rows += is_cut;
        if ((is_cut && !gather_commonest(grammar, &own, &lineage)) ||
            !add_target(arena, grammar, &lineage.members, targets))
            return false;
    }
    return true;
}

static bool holds(MlcList ascending, uint32_t id)
{
    return ascending.count > 0 &&
           bsearch(&id, ascending.ids, ascending.count, sizeof(id), mlc_compare_u32);
}

void mlc_mark_paths(const MlcGrammar *grammar, MlcList nodes, uint32_t length, bool *on_path)
{
    memset(on_path, 0, (size_t)length * length);
    on_path[0] = true;
    /* The start takes the place of the first node's separator. */
    for (uint32_t i = 0, first = 0; i < nodes.count; i++) {
        MlcList parents = mlc_parents(&grammar->hierarchy, nodes.ids[i]);
        bool *path = on_path + (size_t)first * length;
        path[0] = path[first] = true;
        /* A parent's last input has all of that parent, and its ancestors. */
        for (uint32_t earlier = 0, end = 0; earlier < i; earlier++) {
            end += 1 + mlc_list(&grammar->token_lists, nodes.ids[earlier]).count;
            bool is_parent = holds(parents, nodes.ids[earlier]);
            for (uint32_t input = 0; is_parent && input < end; input++)
                path[input] |= on_path[(size_t)(end - 1) * length + input];
        }
        uint32_t end = first + 1 + mlc_list(&grammar->token_lists, nodes.ids[i]).count;
        for (first++; first < end; first++, path += length) {
            memcpy(path + length, path, length);
            path[length + first] = true;
        }
    }
    memset(on_path + (size_t)(length - 1) * length, true, length);
}

static uint32_t find_node(const MlcGrammar *grammar, const uint32_t *tokens, uint32_t count)
{
    for (uint32_t node = 0; node < grammar->header.node_count; node++) {
        MlcList label_tokens = mlc_list(&grammar->token_lists, node);
        bool is_same = label_tokens.count == count;
        for (uint32_t i = 0; is_same && i < count; i++)
            is_same = grammar->tokens[label_tokens.ids[i]] == tokens[i];
        if (is_same)
            return node;
    }
    return MLC_NO_ID;
}

static bool has_read(const MlcParsedSequence *parsed, uint32_t node)
{
    return mlc_list_has((MlcList){parsed->nodes.items, (uint32_t)parsed->nodes.count}, node);
}

static bool read_name(const MlcGrammar *grammar, const uint32_t *tokens, uint32_t count,
                      MlcParsedSequence *parsed)
{
    uint32_t node = find_node(grammar, tokens, count);
    parsed->names++;
    parsed->invalid += node == MLC_NO_ID;
    return mlc_poll(parsed->arena->ctx) && (node == MLC_NO_ID || has_read(parsed, node) ||
                                            MLC_PUSH(parsed->arena, &parsed->nodes, node));
}

bool mlc_parse_sequence(const MlcGrammar *grammar, MlcList tokens, MlcParsedSequence *parsed)
{
    const uint32_t *separators = grammar->tokens;
    parsed->nodes.count = parsed->names = parsed->invalid = 0;
    bool has_ended = false;
    for (uint32_t at = 0, start = 0; !has_ended; at++) {
        uint32_t token = at < tokens.count ? tokens.ids[at] : separators[MLC_END];
        has_ended = token == separators[MLC_END];
        if (!has_ended && token != separators[MLC_SAME_LEVEL] &&
            token != separators[MLC_NEXT_LEVEL])
            continue;
        if (at > start && !read_name(grammar, tokens.ids + start, at - start, parsed))
            return false;
        start = at + 1;
    }
    for (size_t i = 0; i < parsed->nodes.count; i++) {
        MlcList parents = mlc_parents(&grammar->hierarchy, parsed->nodes.items[i]);
        uint32_t written = 0;
        while (written < parents.count && has_read(parsed, parents.ids[written]))
            written++;
        parsed->invalid += written < parents.count;
    }
    return true;
}
