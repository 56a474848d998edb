#include "model/eval/truth.h"

#include "labels/finder.h"
#include "labels/junction.h"
#include "model/predict/open_model.h"

struct MlcTruth {
    MlcArena *arena;
    const MlcDictionary *dictionary;
    MlcLabelReader reader;
    MlcLabelFinder finder;
    MlcLabelSet unseen; /* numbered after the model's labels */
    MlcIds ids;         /* of the row in hand */
    MLC_VECTOR(MlcText) spellings;

    uint64_t labelled_rows, rows_with_known_label;
    uint64_t swapped_rows; /* the text is a label of the model, and no label is */
    bool has_mentioned_lookalike;

    /* The rows that wait. */
    MlcListBuilder labels;
    MLC_VECTOR(uint64_t) keys;
    MLC_VECTOR(float) weights;
    const bool *is_kept;
    size_t resumed_rows, resumed_lists;
};

MlcTruth *mlc_truth_create(MlcArena *arena, const MlcModel *model, const char *label_separator)
{
    MlcTruth *truth = MLC_NEW(arena, MlcTruth, 1);
    if (!truth)
        return NULL;
    const MlcDictionary *dictionary = &model->dictionary;
    *truth = (MlcTruth){.arena = arena,
                        .dictionary = dictionary,
                        .reader = {.arena = arena,
                                   .separator = label_separator,
                                   .path_separator = dictionary->path_separator,
                                   .known = dictionary},
                        .finder = mlc_label_finder(arena, dictionary),
                        .unseen.arena = arena};
    return mlc_start_lists(arena, &truth->labels) ? truth : NULL;
}

static bool add_label(void *context, MlcText text)
{
    MlcTruth *truth = context;
    MlcFoundLabel found;
    if (!mlc_find_label(&truth->finder, text, &found))
        return false;
    if (found.label == MLC_NO_ID) {
        if (found.tidy.length == 0 || found.is_retired)
            return true;
        if (!mlc_label_set_add(&truth->unseen, found.tidy, &found.label))
            return false;
        found.label += truth->dictionary->count;
    }
    if (found.lookalike != MLC_NO_ID && !truth->has_mentioned_lookalike) {
        truth->has_mentioned_lookalike = true;
        if (!mlc_mention_lookalike(&truth->finder, found.tidy, found.lookalike))
            return false;
    }
    return MLC_PUSH(truth->arena, &truth->ids, found.label);
}

static bool give_labels(MlcTruth *truth, MlcList labels, MlcRow *row)
{
    if (!MLC_RESERVE(truth->arena, &truth->spellings, labels.count))
        return false;
    uint32_t known = truth->dictionary->count;
    for (uint32_t i = 0; i < labels.count; i++)
        truth->spellings.items[i] = labels.ids[i] < known
                                        ? mlc_dictionary_label(truth->dictionary, labels.ids[i])
                                        : truth->unseen.labels.items[labels.ids[i] - known];
    row->labels = truth->spellings.items;
    row->label_count = labels.count;
    row->label_form = MLC_LABELS_LIST;
    return true;
}

static void count_row(MlcTruth *truth, const MlcRow *row)
{
    bool is_known = false;
    for (size_t i = 0; i < truth->ids.count; i++)
        is_known |= truth->ids.items[i] < truth->dictionary->count;
    truth->labelled_rows += truth->ids.count > 0;
    truth->rows_with_known_label += is_known;
    truth->swapped_rows +=
        !is_known && truth->ids.count > 0 && row->label_form == MLC_LABELS_STRING &&
        mlc_dictionary_find(truth->dictionary, mlc_trim(row->input.body)) != MLC_NO_ID;
}

bool mlc_truth_read(MlcTruth *truth, MlcRow *row, bool *must_wait)
{
    MlcArena *arena = truth->arena;
    truth->ids.count = 0;
    if (!mlc_visit_labels(&truth->reader, row, add_label, truth))
        return false;
    count_row(truth, row);
    *must_wait = !truth->reader.has_lists && truth->ids.count == 1;
    if (!*must_wait)
        return give_labels(truth, (MlcList){truth->ids.items, (uint32_t)truth->ids.count}, row);
    if (truth->keys.count == MLC_MAX_JUNCTION_ROWS)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Evaluate on a sample.",
                        "there are more than %u rows", MLC_MAX_JUNCTION_ROWS);
    return MLC_PUSH(arena, &truth->keys, mlc_row_key(row)) &&
           MLC_PUSH(arena, &truth->weights, (float)row->weight) &&
           MLC_PUSH(arena, &truth->labels.ids, truth->ids.items[0]) &&
           mlc_end_list(arena, &truth->labels);
}

/* True if it has raised a notice. */
static bool mention_spaces(const MlcTruth *truth)
{
    MlcContext *ctx = truth->arena->ctx;
    for (size_t i = 0; i < truth->unseen.labels.count && mlc_poll_at(ctx, i); i++) {
        if (mlc_joins_labels(truth->dictionary, truth->unseen.labels.items[i], ' ')) {
            mlc_mention_spaces(ctx, truth->unseen.labels.items[i]);
            return true;
        }
    }
    return false;
}

static bool check_labels(const MlcTruth *truth)
{
    MlcContext *ctx = truth->arena->ctx;
    bool knows_none = truth->labelled_rows > 0 && truth->rows_with_known_label == 0;
    if (knows_none && truth->swapped_rows > truth->labelled_rows / 2)
        return MLC_FAIL(ctx, MLC_BAD_DATA,
                        "Select the text first and the labels second. If they are in that order, "
                        "select ARRAY[label] as the labels.",
                        "the query's text and labels seem to be swapped: its texts are labels of "
                        "the model, and \"%.*s\" is not",
                        MLC_QUOTE(truth->unseen.labels.items[0]));
    if (!mlc_finish_reading_labels(&truth->reader))
        return false;
    bool is_explained = truth->has_mentioned_lookalike || truth->reader.unsplit[0] ||
                        (!truth->reader.has_lists && mention_spaces(truth));
    if (knows_none && !is_explained)
        mlc_notice(ctx, "The view mlc_labels lists the model's labels.",
                   "the model has none of the query's labels, such as \"%.*s\"",
                   MLC_QUOTE(truth->unseen.labels.items[0]));
    return mlc_poll(ctx);
}

bool mlc_truth_finish(MlcTruth *truth)
{
    MlcJunctionRows rows = {truth->keys.items, truth->weights.items,
                            truth->dictionary->count + (uint32_t)truth->unseen.labels.count};
    return check_labels(truth) &&
           (truth->reader.has_lists ||
            mlc_join_rows(truth->arena, rows, &truth->labels, &truth->is_kept));
}

bool mlc_truth_resume(MlcTruth *truth, MlcRow *row, bool *is_kept)
{
    MlcLists labels = mlc_built_lists(&truth->labels);
    *is_kept = !truth->is_kept || truth->is_kept[truth->resumed_rows++];
    return !*is_kept || give_labels(truth, mlc_list(&labels, truth->resumed_lists++), row);
}
