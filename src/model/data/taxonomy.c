#include "model/data/taxonomy.h"

#include "base/bits.h"
#include "labels/lookalikes.h"
#include "model/data/derived_rows.h"
#include "model/data/label_checks.h"
#include "model/data/respelling.h"
#include "text/visible.h"

/* In a label that serves as its own name, this many digits in a row are an id, not a word. */
#define ID_DIGITS 5

/* How much of a label's earlier text is searched for a repeat. */
#define COMPARED_BYTES 16384

/* Rows carry ancestors if this fraction of their labels' parents are among their labels too. */
#define CARRIED_FRACTION 0.9

static bool cover_all_labels(MlcTaxonomy *taxonomy)
{
    return MLC_RESERVE(taxonomy->store->arena, &taxonomy->notes,
                       taxonomy->store->label_set.labels.count);
}

/* MLC_NO_ID for a blank label. */
static bool number_label(MlcTaxonomy *taxonomy, MlcText given, uint32_t *id)
{
    MlcRowStore *store = taxonomy->store;
    MlcText label;
    *id = MLC_NO_ID;
    return mlc_clean_label(store->arena, given, &store->label_reader.buffer, &label) &&
           (label.length == 0 || mlc_label_set_add(&store->label_set, label, id)) &&
           cover_all_labels(taxonomy);
}

static bool add_edge(MlcTaxonomy *taxonomy, uint32_t label, MlcText parent)
{
    MlcArena *arena = taxonomy->store->arena;
    MlcEdge edge = {.label = label};
    if (taxonomy->edges.count == MLC_MAX_EDGES)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "List only each label's direct parents.",
                        "the taxonomy has more than %d links", MLC_MAX_EDGES);
    return number_label(taxonomy, parent, &edge.parent) &&
           (edge.parent == MLC_NO_ID || MLC_PUSH(arena, &taxonomy->edges, edge));
}

/* A label with several parents has several rows, which tend to repeat its texts. */
static bool add_line(const MlcRowStore *store, MlcBytes *lines, MlcText line)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcBytes visible = {0};
    if (!mlc_visible_text(&scratch, mlc_trim(line), store->max_chars, &visible, &line))
        return false;
    /* At 4 bytes a character, that many bytes hold all that will be read. */
    if (line.length == 0 || lines->count / 4 > store->max_chars)
        return true;
    if (!MLC_RESERVE(store->arena, lines, lines->count + line.length + 1))
        return false;
    uint8_t *added = memcpy(lines->items + lines->count, line.bytes, line.length);
    added[line.length] = '\n';
    const uint8_t *earlier =
        memmem(lines->items, MLC_MIN(lines->count, COMPARED_BYTES), added, line.length + 1);
    if (!earlier || (earlier > lines->items && earlier[-1] != '\n'))
        lines->count += line.length + 1;
    return true;
}

static bool add_replacement(MlcTaxonomy *taxonomy, uint32_t label, MlcText replaced_by)
{
    MlcReplacement replacement = {.label = label};
    return number_label(taxonomy, replaced_by, &replacement.new_label) &&
           (replacement.new_label == MLC_NO_ID ||
            MLC_PUSH(taxonomy->store->arena, &taxonomy->replacements, replacement));
}

/* The first that a label is given counts. */
static bool keep_name(MlcTaxonomy *taxonomy, MlcText name, MlcText *kept)
{
    if (kept->length > 0 || name.length == 0)
        return true;
    MLC_SCRATCH(scratch, taxonomy->store->arena->ctx);
    MlcBytes visible = {0};
    if (!mlc_visible_text(&scratch, mlc_trim(name), MLC_MAX_LABEL_BYTES, &visible, &name))
        return false;
    name = mlc_trim(name);
    if (name.length > MLC_MAX_LABEL_BYTES)
        name.length = mlc_text_prefix(name, MLC_MAX_LABEL_BYTES / 4);
    if (!mlc_is_valid_text(name))
        return true;
    char *copy =
        mlc_pool_copy(taxonomy->store->arena, &taxonomy->shown_names, name.bytes, name.length);
    if (copy)
        *kept = (MlcText){copy, name.length};
    return copy != NULL;
}

bool mlc_add_taxon(MlcTaxonomy *taxonomy, const MlcTaxon *taxon)
{
    uint32_t label;
    if (!number_label(taxonomy, taxon->label, &label))
        return false;
    if (label == MLC_NO_ID)
        return true;
    if (!add_edge(taxonomy, label, taxon->parent) ||
        (taxon->replaced_by.length > 0 && !add_replacement(taxonomy, label, taxon->replaced_by)))
        return false;
    taxonomy->has_labels = true;
    MlcLabelNotes *notes = &taxonomy->notes.items[label];
    notes->is_listed = true;
    bool added = keep_name(taxonomy, taxon->name, &notes->name);
    for (size_t i = 0; added && i < taxon->name_count; i++)
        added = add_line(taxonomy->store, &notes->names, taxon->names[i]);
    for (size_t i = 0; added && i < taxon->description_count; i++)
        added = add_line(taxonomy->store, &notes->descriptions, taxon->descriptions[i]);
    return added;
}

static bool copy_lines(const MlcRowStore *store, const MlcBytes *from, MlcBytes *to)
{
    for (size_t start = 0, at = 0; at < from->count; at++) {
        if (from->items[at] != '\n')
            continue;
        if (!add_line(store, to, (MlcText){(const char *)from->items + start, at - start}))
            return false;
        start = at + 1;
    }
    return true;
}

/* renumbered [count] gives labels other numbers in the label set. */
static bool move_notes(MlcTaxonomy *taxonomy, const uint32_t *renumbered, size_t count)
{
    MlcRowStore *store = taxonomy->store;
    if (!cover_all_labels(taxonomy))
        return false;
    for (size_t id = 0; id < count; id++) {
        MlcLabelNotes *from = &taxonomy->notes.items[id];
        if (renumbered[id] == id || !from->is_listed)
            continue;
        from->is_listed = false;
        if (renumbered[id] == MLC_NO_ID)
            continue;
        MlcLabelNotes *to = &taxonomy->notes.items[renumbered[id]];
        to->is_listed = true;
        if (to->name.length == 0)
            to->name = from->name;
        if (!mlc_poll(store->arena->ctx) || !copy_lines(store, &from->names, &to->names) ||
            !copy_lines(store, &from->descriptions, &to->descriptions))
            return false;
        from->names.count = from->descriptions.count = 0;
    }
    return true;
}

static bool respell(MlcTaxonomy *taxonomy, MlcText path_separator)
{
    MlcRowStore *store = taxonomy->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    size_t count = store->label_set.labels.count, kept = 0;
    const uint32_t *tidy = mlc_respell_labels(&scratch, store, path_separator);
    if (!tidy || !move_notes(taxonomy, tidy, count))
        return false;
    for (size_t i = 0; i < taxonomy->edges.count; i++) {
        MlcEdge edge = taxonomy->edges.items[i];
        edge = (MlcEdge){tidy[edge.label], tidy[edge.parent]};
        if (edge.label != MLC_NO_ID && edge.parent != MLC_NO_ID)
            taxonomy->edges.items[kept++] = edge;
    }
    taxonomy->edges.count = kept;
    mlc_renumber_replacements(&taxonomy->replacements, tidy);
    return true;
}

static bool list_learnt_and_listed(MlcArena *scratch, const MlcTaxonomy *taxonomy,
                                   MlcBytes *is_wanted)
{
    size_t count = taxonomy->store->label_set.labels.count;
    const bool *is_learnt = mlc_flag_learnt_labels(scratch, taxonomy->store);
    if (!is_learnt || !MLC_RESERVE(scratch, is_wanted, count))
        return false;
    for (size_t id = 0; id < count; id++)
        is_wanted->items[id] = is_learnt[id] || taxonomy->notes.items[id].is_listed;
    for (size_t i = 0; i < taxonomy->edges.count; i++)
        is_wanted->items[taxonomy->edges.items[i].parent] = true;
    return true;
}

/* Adds each wanted label's shorter paths, until it meets one that is wanted already. */
static bool follow_paths(MlcArena *scratch, MlcTaxonomy *taxonomy, MlcText separator,
                         MlcBytes *is_wanted)
{
    const MlcLabelSet *set = &taxonomy->store->label_set;
    for (uint32_t start = 0, count = (uint32_t)set->labels.count; start < count; start++) {
        for (uint32_t label = start; is_wanted->items[start];) {
            MlcText step, parent = mlc_path_parent(separator, set->labels.items[label], &step);
            if (parent.length == 0)
                break;
            if (!mlc_poll_at(scratch->ctx, taxonomy->edges.count) ||
                !add_edge(taxonomy, label, parent) ||
                !MLC_RESERVE(scratch, is_wanted, set->labels.count))
                return false;
            label = taxonomy->edges.items[taxonomy->edges.count - 1].parent;
            if (is_wanted->items[label])
                break;
            is_wanted->items[label] = true;
        }
    }
    return true;
}

/*
 * The last step of its path, less any id. Returns its length. A key such as 17 is no name: that
 * number in a text says nothing of the label. Nor is a URI.
 */
static size_t name_after_label(const MlcTaxonomy *taxonomy, MlcText label, char *name)
{
    bool is_uri = mlc_is_uri(label);
    (void)mlc_path_parent(mlc_path_separator(taxonomy->path_separator), label, &label);
    size_t length = 0, digits = 0;
    bool has_letter = false;
    for (size_t at = 0; at <= label.length; at++) {
        char c = (char)(at < label.length ? label.bytes[at] : '\n');
        bool is_digit = c >= '0' && c <= '9';
        length -= !is_digit && digits >= ID_DIGITS ? digits : 0;
        digits = is_digit ? digits + 1 : 0;
        has_letter |= (uint8_t)c >= 0x80 || mlc_is_ascii_letter(c);
        name[length++] = c;
    }
    if (has_letter && !is_uri && !mlc_is_uri(label))
        return length;
    name[0] = '\n';
    return 1;
}

static bool write_text(const MlcTaxonomy *taxonomy, MlcPool *pool, size_t id, MlcText *names,
                       MlcText *text)
{
    const MlcRowStore *store = taxonomy->store;
    const MlcLabelNotes *notes = &taxonomy->notes.items[id];
    MlcText label = store->label_set.labels.items[id];
    char *bytes = mlc_pool_take(store->arena, pool,
                                label.length + 1 + notes->names.count + notes->descriptions.count);
    if (!bytes)
        return false;
    size_t length = notes->names.count;
    if (length > 0)
        memcpy(bytes, notes->names.items, length);
    else
        length = name_after_label(taxonomy, label, bytes);
    if (notes->descriptions.count > 0)
        memcpy(bytes + length, notes->descriptions.items, notes->descriptions.count);
    *text = (MlcText){bytes, length + notes->descriptions.count};
    text->length = mlc_text_prefix(*text, store->max_chars);
    *names = (MlcText){bytes, MLC_MIN(length, text->length)};
    return true;
}

static bool describe_labels(const MlcTaxonomy *taxonomy, MlcLabelSpace *space)
{
    MlcArena *arena = taxonomy->store->arena;
    bool *is_listed = MLC_NEW(arena, bool, space->dictionary.count);
    MlcText *names = MLC_NEW(arena, MlcText, space->dictionary.count);
    MlcText *texts = MLC_NEW(arena, MlcText, space->dictionary.count);
    MlcPool pool = {0};
    if (!is_listed || !names || !texts)
        return false;
    for (size_t id = 0; id < taxonomy->store->label_set.labels.count; id++) {
        uint32_t label = space->renumbered[id];
        if (label == MLC_NO_ID)
            continue;
        is_listed[label] = taxonomy->notes.items[id].is_listed;
        if (!mlc_poll_at(arena->ctx, label) ||
            !write_text(taxonomy, &pool, id, &names[label], &texts[label]))
            return false;
    }
    space->is_listed = is_listed;
    space->names = names;
    space->texts = texts;
    return true;
}

static bool learn_whether_rows_carry_ancestors(const MlcRowStore *store, MlcLabelSpace *space)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    size_t *last_rows = MLC_NEW(&scratch, size_t, space->dictionary.count); /* plus one */
    double parents = 0, carried = 0;
    for (size_t row = 0; last_rows && row < store->rows.count; row++) {
        MlcList labels = store->rows.items[row].split == MLC_SPLIT_TEST
                             ? (MlcList){0}
                             : mlc_stored_labels(store, row);
        for (uint32_t i = 0; i < labels.count; i++)
            last_rows[space->renumbered[labels.ids[i]]] = row + 1;
        for (uint32_t i = 0; i < labels.count; i++) {
            MlcList own = mlc_parents(&space->hierarchy, space->renumbered[labels.ids[i]]);
            parents += own.count;
            for (uint32_t j = 0; j < own.count; j++)
                carried += last_rows[own.ids[j]] == row + 1;
        }
        if (!mlc_poll_at(scratch.ctx, row))
            return false;
    }
    space->rows_carry_ancestors = parents > 0 && carried >= CARRIED_FRACTION * parents;
    return last_rows != NULL;
}

bool mlc_settle_rows(MlcTaxonomy *taxonomy)
{
    MlcRowStore *store = taxonomy->store;
    MlcText path_separator = mlc_path_separator(taxonomy->path_separator);
    bool had_labels = mlc_learns_a_label(store, MLC_NO_FOLD);
    /* Paths are long and many, as texts are. */
    if ((path_separator.length == 0 && !mlc_check_column_order(store)) ||
        !mlc_finish_reading_labels(&store->label_reader) || !respell(taxonomy, path_separator))
        return false;
    if (had_labels && !mlc_learns_a_label(store, MLC_NO_FOLD))
        return MLC_FAIL(store->arena->ctx, MLC_BAD_DATA, "Give the rows labels that can be seen.",
                        "nothing to train on: the labels have only invisible characters");
    return store->rows.count == 0 || (mlc_report_header(store) && mlc_join_stored_rows(store));
}

/* By its words, a label without rows is found by the reranker. By its meaning, it needs a row. */
static bool learn_from_names(const MlcTaxonomy *taxonomy, MlcLabelSpace *space)
{
    MlcRowStore *store = taxonomy->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    const bool *is_learnt = mlc_flag_learnt_labels(&scratch, store);
    for (size_t id = 0; is_learnt && id < store->label_set.labels.count; id++)
        space->learnt_count += is_learnt[id];
    bool rests_on_names = taxonomy->rests_on_names || space->learnt_count == 0;
    if (!is_learnt || ((rests_on_names || taxonomy->names_have_meaning) &&
                       !mlc_store_name_rows(store, space, rests_on_names)))
        return false;
    return space->learnt_count > 0 ||
           MLC_FAIL(store->arena->ctx, MLC_BAD_DATA,
                    "Give the taxonomy a column name or description, or give a query with labelled "
                    "rows.",
                    "nothing to train on: no row has a label, and no label of the taxonomy has a "
                    "name with a word");
}

static bool name_labels(const MlcTaxonomy *taxonomy, MlcLabelSpace *space)
{
    MlcArena *arena = taxonomy->store->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcText *names = MLC_NEW(&scratch, MlcText, space->dictionary.count);
    for (size_t id = 0; names && id < taxonomy->store->label_set.labels.count; id++) {
        if (space->renumbered[id] != MLC_NO_ID)
            names[space->renumbered[id]] = taxonomy->notes.items[id].name;
    }
    return names && mlc_name_labels(arena, names, &space->dictionary);
}

/* A label that serves as its own name must go on doing so when it gains or gives aliases. */
static bool note_own_name(MlcTaxonomy *taxonomy, uint32_t id)
{
    MlcBytes *names = &taxonomy->notes.items[id].names;
    char name[MLC_MAX_LABEL_BYTES + 1];
    size_t length = name_after_label(taxonomy, taxonomy->store->label_set.labels.items[id], name);
    return names->count > 0 || add_line(taxonomy->store, names, (MlcText){name, length});
}

/* A label that is split leaves its names to each part. The others' move with them later. */
static bool pass_on_names(MlcTaxonomy *taxonomy, const MlcReplacement *replacement)
{
    MlcLabelNotes *notes = taxonomy->notes.items;
    return note_own_name(taxonomy, replacement->label) &&
           note_own_name(taxonomy, replacement->new_label) &&
           (!replacement->is_split || copy_lines(taxonomy->store, &notes[replacement->label].names,
                                                 &notes[replacement->new_label].names));
}

static bool apply(MlcTaxonomy *taxonomy, const MlcRelabellingList *list, MlcLabelSpace *space)
{
    MLC_SCRATCH(scratch, taxonomy->store->arena->ctx);
    MlcRelabellings relabellings = {list->items, list->count};
    if (relabellings.count == 0)
        return true;
    const uint32_t *moved = mlc_relabel_rows(&scratch, taxonomy->store, relabellings, space);
    return moved && move_notes(taxonomy, moved, taxonomy->store->label_set.labels.count);
}

/* The version stores only the replacements, since the user may yet undo a relabelling. */
static bool relabel(MlcTaxonomy *taxonomy, MlcLabelSpace *space)
{
    MlcRowStore *store = taxonomy->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcRelabellingList replaced = {0};
    if (!mlc_plan_replacements(&scratch, store, space, &taxonomy->relabellings,
                               &taxonomy->replacements, &replaced))
        return false;
    for (size_t i = 0; i < taxonomy->replacements.count; i++) {
        if (!mlc_poll(scratch.ctx) || !pass_on_names(taxonomy, &taxonomy->replacements.items[i]))
            return false;
    }
    if (!apply(taxonomy, &replaced, space))
        return false;
    const MlcFormerLabels *former = space->dictionary.former;
    return apply(taxonomy, &taxonomy->relabellings, space) &&
           mlc_keep_only_former(store->arena, former, &space->dictionary);
}

bool mlc_settle_labels(MlcTaxonomy *taxonomy, MlcLabelSpace *space)
{
    MlcRowStore *store = taxonomy->store;
    MlcArena *arena = store->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcBytes is_wanted = {0};
    MlcText separator = mlc_path_separator(taxonomy->path_separator);
    /* A teacher or an example may spell its paths in another way. */
    if (store->has_late_labels && !respell(taxonomy, separator))
        return false;
    bool lists_parents = taxonomy->edges.count > 0;
    if (!list_learnt_and_listed(&scratch, taxonomy, &is_wanted) ||
        (separator.length > 0 && !follow_paths(&scratch, taxonomy, separator, &is_wanted)))
        return false;

    uint32_t *renumbered = MLC_NEW(arena, uint32_t, store->label_set.labels.count);
    space->renumbered = renumbered;
    if (!renumbered || !mlc_build_dictionary(arena, &store->label_set, is_wanted.items, renumbered,
                                             &space->dictionary))
        return false;
    space->dictionary.path_separator = separator;
    for (size_t i = 0; i < taxonomy->edges.count; i++) {
        MlcEdge *edge = &taxonomy->edges.items[i];
        *edge = (MlcEdge){renumbered[edge->label], renumbered[edge->parent]};
    }
    if (!mlc_build_hierarchy(arena, &space->dictionary, taxonomy->edges.items,
                             taxonomy->edges.count, &space->hierarchy) ||
        !name_labels(taxonomy, space) || !relabel(taxonomy, space) ||
        !describe_labels(taxonomy, space) || !learn_from_names(taxonomy, space) ||
        !mlc_report_lookalikes(arena->ctx, &space->dictionary) ||
        !mlc_report_joined_labels(store, space) ||
        !mlc_report_unlisted_labels(store, space, lists_parents))
        return false;
    return space->hierarchy.edge_count == 0 || learn_whether_rows_carry_ancestors(store, space);
}
