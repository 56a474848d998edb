#include "labels/relabel.h"

#include "base/bits.h"
#include "labels/finder.h"

static bool copy_label(MlcArena *arena, MlcText *label)
{
    if (!mlc_is_valid_text(*label))
        return MLC_FAIL(arena->ctx, MLC_BAD_DATA, NULL, "a relabelling is not valid UTF-8");
    char *copy = mlc_alloc(arena, label->length, 1);
    if (!copy || !mlc_check_label_length(arena->ctx, *label))
        return false;
    if (label->length > 0)
        memcpy(copy, label->bytes, label->length);
    label->bytes = copy;
    return true;
}

bool mlc_add_relabelling(MlcArena *arena, MlcRelabellingList *list, MlcRelabelling relabelling)
{
    return relabelling.label.length == 0 ||
           (copy_label(arena, &relabelling.label) && copy_label(arena, &relabelling.new_label) &&
            MLC_PUSH(arena, list, relabelling));
}

MlcRelabelling mlc_former_label(const MlcDictionary *dictionary, uint32_t place)
{
    uint32_t current = dictionary->former->current[place];
    return (MlcRelabelling){.label = mlc_dictionary_label(&dictionary->former->names, place),
                            .new_label = current == MLC_NO_ID
                                             ? (MlcText){0}
                                             : mlc_dictionary_label(dictionary, current)};
}

typedef struct Node {
    uint32_t target; /* itself unless it is former */
    bool is_former, is_rename;
    uint32_t last_link;      /* 1 + a place in links, or 0 */
    size_t searched, lifted; /* the last search, and the last old link, that met it */
} Node;

/* One of a label's new parents. */
typedef struct Link {
    uint32_t parent, earlier;
} Link;

/* Labels are numbered in set: first the old ones, as in their dictionary, and then the others. */
typedef struct Relabeller {
    MlcArena *scratch;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    MlcLabelFinder finder;
    MlcLabelSet set;
    MLC_VECTOR(Node) nodes;
    MlcBytes is_wanted;
    MLC_VECTOR(Link) links;
    MlcIds stack, above;
    size_t searches, lifts;
} Relabeller;

static bool add_node(Relabeller *relabeller, MlcText label, uint32_t *id)
{
    return mlc_label_set_add(&relabeller->set, label, id) &&
           MLC_RESERVE(relabeller->scratch, &relabeller->is_wanted, (size_t)*id + 1) &&
           (*id < relabeller->nodes.count ||
            MLC_PUSH(relabeller->scratch, &relabeller->nodes, (Node){.target = *id}));
}

/* Another version may have spelt the label a little differently. */
static bool number_label(Relabeller *relabeller, MlcText label, uint32_t *id)
{
    MlcFoundLabel found;
    if (!mlc_poll(relabeller->scratch->ctx) || !mlc_find_label(&relabeller->finder, label, &found))
        return false;
    *id = found.label;
    return *id != MLC_NO_ID || add_node(relabeller, label, id);
}

static bool note_relabelling(Relabeller *relabeller, const MlcRelabelling *relabelling)
{
    uint32_t from, to = MLC_NO_ID;
    if (!number_label(relabeller, relabelling->label, &from) ||
        (relabelling->new_label.length > 0 &&
         !number_label(relabeller, relabelling->new_label, &to)))
        return false;
    Node *node = &relabeller->nodes.items[from];
    if (from != to && !node->is_former)
        *node = (Node){.target = to, .is_former = true, .is_rename = relabelling->is_rename};
    return true;
}

/* A taxonomy may replace a label with one that is replaced in its turn. */
static bool follow_chain(Relabeller *relabeller, uint32_t start)
{
    MlcContext *ctx = relabeller->scratch->ctx;
    Node *nodes = relabeller->nodes.items;
    uint32_t end = start;
    for (size_t step = 0; end != MLC_NO_ID && nodes[end].is_former; step++) {
        if (step > relabeller->nodes.count)
            return MLC_FAIL(ctx, MLC_BAD_DATA, "Remove one of the replacements.",
                            "the replacements of label \"%.*s\" lead back to it",
                            MLC_QUOTE(relabeller->set.labels.items[end]));
        if (!mlc_poll_at(ctx, step))
            return false;
        end = nodes[end].target;
    }
    for (uint32_t at = start, next; at != end; at = next) {
        next = nodes[at].target;
        nodes[at].target = end;
    }
    return true;
}

/* It gives way to a relabelling of the same label, and to any that lead back to that label. */
static bool keep_former(Relabeller *relabeller, MlcText label, uint32_t current)
{
    uint32_t from, end = current;
    if (!number_label(relabeller, label, &from))
        return false;
    Node *nodes = relabeller->nodes.items;
    while (end != MLC_NO_ID && nodes[end].is_former)
        end = nodes[end].target;
    if (!nodes[from].is_former && from != end)
        nodes[from] = (Node){.target = end, .is_former = true};
    return true;
}

static bool follow_chains(Relabeller *relabeller)
{
    for (uint32_t label = 0; label < relabeller->nodes.count; label++) {
        if (!follow_chain(relabeller, label))
            return false;
    }
    return true;
}

static bool keep_former_labels(Relabeller *relabeller)
{
    const MlcFormerLabels *former = relabeller->dictionary->former;
    for (uint32_t i = 0; former && i < former->names.count; i++) {
        MlcText label = mlc_dictionary_label(&former->names, i);
        if (mlc_dictionary_find(relabeller->dictionary, label) == MLC_NO_ID &&
            !keep_former(relabeller, label, former->current[i]))
            return false;
    }
    return !former || follow_chains(relabeller);
}

static void want(Relabeller *relabeller, uint32_t label)
{
    uint32_t target = relabeller->nodes.items[label].target;
    if (target != MLC_NO_ID)
        relabeller->is_wanted.items[target] = true;
}

static bool number_labels(Relabeller *relabeller, MlcRelabellings relabellings,
                          const MlcText *added, size_t added_count)
{
    const MlcDictionary *dictionary = relabeller->dictionary;
    uint32_t id;
    for (uint32_t label = 0; label < dictionary->count; label++) {
        if (!mlc_poll_at(relabeller->scratch->ctx, label) ||
            !add_node(relabeller, mlc_dictionary_label(dictionary, label), &id))
            return false;
    }
    for (size_t i = 0; i < relabellings.count; i++) {
        if (!note_relabelling(relabeller, &relabellings.items[i]))
            return false;
    }
    if (!follow_chains(relabeller) || !keep_former_labels(relabeller))
        return false;
    for (uint32_t label = 0; label < dictionary->count; label++)
        want(relabeller, label);
    for (size_t i = 0; i < added_count; i++) {
        if (!number_label(relabeller, added[i], &id))
            return false;
        want(relabeller, id);
    }
    return true;
}

static bool add_link(Relabeller *relabeller, uint32_t label, uint32_t parent)
{
    Node *node = &relabeller->nodes.items[label];
    if (!MLC_PUSH(relabeller->scratch, &relabeller->links, (Link){parent, node->last_link}))
        return false;
    node->last_link = (uint32_t)relabeller->links.count;
    relabeller->is_wanted.items[parent] = true;
    return true;
}

/* Links label to parent, unless that is retired or would close a cycle. */
static bool try_link(Relabeller *relabeller, uint32_t label, uint32_t parent, bool *is_linked)
{
    MlcIds *stack = &relabeller->stack;
    *is_linked = false;
    stack->count = 0;
    relabeller->searches++;
    if (parent == MLC_NO_ID)
        return true;
    if (!MLC_PUSH(relabeller->scratch, stack, parent))
        return false;
    while (stack->count > 0) {
        uint32_t at = stack->items[--stack->count];
        Node *node = &relabeller->nodes.items[at];
        if (at == label)
            return true;
        for (uint32_t link = node->searched == relabeller->searches ? 0 : node->last_link; link;) {
            Link found = relabeller->links.items[link - 1];
            if (!mlc_poll_at(relabeller->scratch->ctx, link) ||
                !MLC_PUSH(relabeller->scratch, stack, found.parent))
                return false;
            link = found.earlier;
        }
        node->searched = relabeller->searches;
    }
    *is_linked = true;
    return add_link(relabeller, label, parent);
}

/* Links label to what an old parent has become, or else to the nearest that will do above that. */
static bool lift(Relabeller *relabeller, uint32_t label, uint32_t old_parent)
{
    MlcIds *above = &relabeller->above;
    relabeller->lifts++;
    if (!MLC_PUSH(relabeller->scratch, above, old_parent))
        return false;
    while (above->count > 0) {
        uint32_t at = above->items[--above->count];
        Node *node = &relabeller->nodes.items[at];
        bool is_done = node->lifted == relabeller->lifts;
        node->lifted = relabeller->lifts;
        if (!mlc_poll(relabeller->scratch->ctx) ||
            (!is_done && !try_link(relabeller, label, node->target, &is_done)))
            return false;
        MlcList parents = is_done ? (MlcList){0} : mlc_parents(relabeller->hierarchy, at);
        for (uint32_t i = 0; i < parents.count; i++) {
            if (!MLC_PUSH(relabeller->scratch, above, parents.ids[i]))
                return false;
        }
    }
    return true;
}

static MlcText shorter_path(const Relabeller *relabeller, uint32_t label)
{
    MlcText separator = relabeller->dictionary->path_separator, step;
    return separator.length > 0
               ? mlc_path_parent(separator, relabeller->set.labels.items[label], &step)
               : (MlcText){0};
}

/* The links that have not changed come first, since they cannot form a cycle among themselves. */
static bool carry_links(Relabeller *relabeller, uint32_t label, bool wants_changed)
{
    const Node *nodes = relabeller->nodes.items, *node = &nodes[label];
    MlcList parents = mlc_parents(relabeller->hierarchy, label);
    if (node->is_former && (!node->is_rename || node->target == MLC_NO_ID))
        return true;
    for (uint32_t i = 0; i < parents.count; i++) {
        uint32_t parent = parents.ids[i];
        bool is_changed = node->is_former || nodes[parent].is_former;
        /* A renamed path has the parent that its new name gives it. */
        if (is_changed != wants_changed ||
            (node->is_former && mlc_text_compare(shorter_path(relabeller, label),
                                                 relabeller->set.labels.items[parent]) == 0))
            continue;
        if (!(is_changed ? lift(relabeller, node->target, parent)
                         : add_link(relabeller, label, parent)))
            return false;
    }
    return true;
}

/* For a new label, and then for each shorter path that is new too. */
static bool link_path(Relabeller *relabeller, uint32_t label)
{
    for (uint32_t at = label; shorter_path(relabeller, at).length > 0;) {
        bool is_linked;
        if (!number_label(relabeller, shorter_path(relabeller, at), &at))
            return false;
        uint32_t parent = relabeller->nodes.items[at].target;
        bool was_wanted = parent != MLC_NO_ID && relabeller->is_wanted.items[parent];
        if (!try_link(relabeller, label, parent, &is_linked))
            return false;
        if (is_linked && was_wanted)
            break;
        if (is_linked)
            at = label = parent;
    }
    return true;
}

static bool link_labels(Relabeller *relabeller)
{
    uint32_t old_count = relabeller->dictionary->count;
    for (int wants_changed = 0; wants_changed <= 1; wants_changed++) {
        for (uint32_t label = 0; label < old_count; label++) {
            if (!mlc_poll_at(relabeller->scratch->ctx, label) ||
                !carry_links(relabeller, label, wants_changed))
                return false;
        }
    }
    for (uint32_t label = old_count; label < relabeller->nodes.count; label++) {
        if (relabeller->is_wanted.items[label] && !link_path(relabeller, label))
            return false;
    }
    return true;
}

static bool build_hierarchy(const Relabeller *relabeller, MlcArena *arena, const uint32_t *numbers,
                            MlcRelabelled *result)
{
    MlcEdge *edges = MLC_NEW(relabeller->scratch, MlcEdge, relabeller->links.count);
    size_t count = 0;
    for (uint32_t label = 0; edges && label < relabeller->nodes.count; label++) {
        for (uint32_t link = relabeller->nodes.items[label].last_link; link;) {
            Link found = relabeller->links.items[link - 1];
            edges[count++] = (MlcEdge){numbers[label], numbers[found.parent]};
            link = found.earlier;
        }
    }
    return edges &&
           mlc_build_hierarchy(arena, &result->dictionary, edges, count, &result->hierarchy);
}

/* Gives the former labels, in numbers, the numbers of their targets. */
static bool list_former_labels(const Relabeller *relabeller, MlcArena *arena, uint32_t *numbers,
                               MlcDictionary *dictionary)
{
    size_t count = relabeller->nodes.count;
    uint8_t *is_listed = MLC_NEW(relabeller->scratch, uint8_t, count);
    uint32_t *places = MLC_NEW(relabeller->scratch, uint32_t, count);
    MlcFormerLabels *former = MLC_NEW(arena, MlcFormerLabels, 1);
    if (!is_listed || !places || !former)
        return false;
    for (size_t id = 0; id < count; id++) {
        const Node *node = &relabeller->nodes.items[id];
        if (node->is_former && node->target != MLC_NO_ID)
            numbers[id] = numbers[node->target];
        is_listed[id] = node->is_former && (node->target == MLC_NO_ID || numbers[id] != MLC_NO_ID);
    }
    if (!mlc_build_dictionary(arena, &relabeller->set, is_listed, places, &former->names))
        return false;
    uint32_t *current = MLC_NEW(arena, uint32_t, former->names.count);
    for (size_t id = 0; current && id < count; id++) {
        if (is_listed[id])
            current[places[id]] = numbers[id];
    }
    former->current = current;
    dictionary->former = former;
    return current != NULL;
}

static bool sum_support(MlcArena *arena, const MlcDictionary *old, MlcRelabelled *result)
{
    uint32_t *support = MLC_NEW(arena, uint32_t, result->dictionary.count);
    for (uint32_t label = 0; support && label < old->count; label++) {
        uint32_t now = result->renumbered[label];
        if (now != MLC_NO_ID)
            support[now] += MLC_MIN(old->support[label], UINT32_MAX - support[now]);
    }
    result->dictionary.support = support;
    return support != NULL;
}

/* A label's own name wins over that of one that was renamed to it. */
static bool carry_names(const Relabeller *relabeller, MlcArena *arena, MlcRelabelled *result)
{
    size_t old_count = MLC_MIN(relabeller->dictionary->count, relabeller->nodes.count);
    MlcText *names = MLC_NEW(relabeller->scratch, MlcText, result->dictionary.count);
    for (uint32_t label = 0; names && label < old_count; label++) {
        const Node *node = &relabeller->nodes.items[label];
        uint32_t now = result->renumbered[label];
        MlcText name = mlc_dictionary_name(relabeller->dictionary, label);
        if (now != MLC_NO_ID && name.length > 0 &&
            (!node->is_former || (node->is_rename && names[now].length == 0)))
            names[now] = name;
    }
    return names && mlc_name_labels(arena, names, &result->dictionary);
}

bool mlc_relabel(MlcArena *arena, const MlcDictionary *dictionary, const MlcHierarchy *hierarchy,
                 MlcRelabellings relabellings, const MlcText *added, size_t added_count,
                 MlcRelabelled *result)
{
    MLC_SCRATCH(scratch, arena->ctx);
    /* A relabelling of a former label is not one of what that has become. */
    MlcDictionary current = *dictionary;
    current.former = NULL;
    Relabeller relabeller = {&scratch, dictionary, hierarchy, mlc_label_finder(&scratch, &current),
                             .set.arena = &scratch};
    if (!number_labels(&relabeller, relabellings, added, added_count) || !link_labels(&relabeller))
        return false;
    uint32_t *numbers = MLC_NEW(arena, uint32_t, relabeller.nodes.count);
    if (!numbers || !mlc_build_dictionary(arena, &relabeller.set, relabeller.is_wanted.items,
                                          numbers, &result->dictionary))
        return false;
    result->dictionary.path_separator = dictionary->path_separator;
    result->dictionary.list_separator = dictionary->list_separator;
    result->renumbered = numbers;
    return build_hierarchy(&relabeller, arena, numbers, result) &&
           list_former_labels(&relabeller, arena, numbers, &result->dictionary) &&
           (!dictionary->name_starts || carry_names(&relabeller, arena, result)) &&
           (!dictionary->support || sum_support(arena, dictionary, result));
}
