#include "model/eval/evaluate.h"

#include <inttypes.h>

#include "model/predict/abilities.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"
#include "model/predict/predict.h"
#include "text/words.h"

/* A row that waits for its batch to fill. */
typedef struct Waiting {
    MlcBytes text;
    MlcIds truth;
} Waiting;

struct MlcEvaluation {
    MlcArena *arena;
    MlcModel *model;
    MlcCallOptions call_options;
    MlcIntegerList ranks;
    MlcMetricSums *sums;

    /* Rows that the model learnt are measured only for as long as no new row has come. */
    MlcTokens words;
    uint64_t learnt_rows, new_rows;

    MlcLabelReader label_reader;
    MlcLabelSet unseen; /* numbered after the model's labels */
    uint64_t row;
    MLC_VECTOR(uint64_t) last_rows; /* by label: the last row that had it, counting from 1 */
    Waiting waiting[MLC_BATCH_TEXTS];
    size_t waiting_count;
    MlcCandidates ranking;
};

static bool start_metric_sums(MlcEvaluation *evaluation)
{
    const MlcModel *model = evaluation->model;
    evaluation->waiting_count = 0;
    evaluation->sums =
        mlc_metric_sums_create(evaluation->arena, &model->dictionary, &model->hierarchy,
                               model->header->training_rows, evaluation->ranks);
    return evaluation->sums != NULL;
}

MlcEvaluation *mlc_evaluation_create(MlcArena *arena, MlcModel *model, const char *options_json)
{
    MlcEvaluateOptions options;
    MlcGivenCallOptions call_options;
    MlcOptionGroup groups[] = {{mlc_evaluate_options, &options}, {mlc_call_options, &call_options}};
    mlc_default_options(groups[0]);
    mlc_default_options(groups[1]);
    MlcEvaluation *evaluation = MLC_NEW(arena, MlcEvaluation, 1);
    if (!evaluation || !mlc_model_check_labels(model, arena->ctx) ||
        !mlc_parse_options(arena, options_json, groups, MLC_COUNT_OF(groups)) ||
        !mlc_model_bind_options(model, arena, &call_options, &evaluation->call_options))
        return NULL;
    evaluation->arena = evaluation->unseen.arena = evaluation->label_reader.arena = arena;
    evaluation->model = model;
    evaluation->label_reader.separator = options.label_separator;
    evaluation->words.arena = arena;
    evaluation->ranks = options.k;
    return start_metric_sums(evaluation) ? evaluation : NULL;
}

const char *mlc_evaluation_label_separator(const MlcEvaluation *evaluation)
{
    return evaluation->label_reader.separator;
}

static bool add_true_label(void *context, MlcText text)
{
    MlcEvaluation *evaluation = context;
    uint32_t label = mlc_model_find_label(evaluation->model, text);
    if (label == MLC_NO_ID) {
        if (!mlc_label_set_add(&evaluation->unseen, text, &label))
            return false;
        label += mlc_model_label_count(evaluation->model);
    }
    if (!MLC_RESERVE(evaluation->arena, &evaluation->last_rows, (size_t)label + 1))
        return false;
    if (evaluation->last_rows.items[label] == evaluation->row)
        return true;
    evaluation->last_rows.items[label] = evaluation->row;
    return MLC_PUSH(evaluation->arena, &evaluation->waiting[evaluation->waiting_count].truth,
                    label);
}

/* Into the first free place among the waiting rows. */
static Waiting *read_truth(MlcEvaluation *evaluation, const MlcRow *row)
{
    Waiting *waiting = &evaluation->waiting[evaluation->waiting_count];
    waiting->text.count = waiting->truth.count = 0;
    evaluation->row++;
    return mlc_visit_labels(&evaluation->label_reader, row, add_true_label, evaluation) ? waiting
                                                                                        : NULL;
}

static bool add_to_metrics(MlcEvaluation *evaluation, const Waiting *row, MlcAnswer answer)
{
    MlcList truth = {row->truth.items, (uint32_t)row->truth.count};
    return mlc_metric_sums_add(evaluation->sums, truth, answer.ranking, answer.tags);
}

uint32_t mlc_evaluation_depth(const MlcEvaluation *evaluation)
{
    return mlc_metric_sums_depth(evaluation->sums);
}

bool mlc_evaluation_add_answer(MlcEvaluation *evaluation, const MlcRow *row, MlcAnswer answer)
{
    const Waiting *waiting = read_truth(evaluation, row);
    return waiting && add_to_metrics(evaluation, waiting, answer);
}

static bool answer_row(MlcEvaluation *evaluation, const Waiting *row, MlcText text)
{
    MlcModel *model = evaluation->model;
    const MlcCallOptions *options = &evaluation->call_options;
    MlcCallOptions ranking = *options;
    ranking.min_precision = 0;
    ranking.tags_only = false;
    MlcAnswer answer;
    if (!mlc_poll(evaluation->arena->ctx) ||
        !mlc_model_predict(model, text, mlc_evaluation_depth(evaluation), &ranking,
                           &answer.ranking) ||
        !MLC_RESERVE(evaluation->arena, &evaluation->ranking, answer.ranking.count))
        return false;
    for (size_t i = 0; i < answer.ranking.count; i++)
        evaluation->ranking.items[i] = answer.ranking.items[i];
    answer.ranking.items = evaluation->ranking.items;
    return mlc_model_tags(model, text, options, &answer.tags) &&
           add_to_metrics(evaluation, row, answer);
}

static bool answer_waiting_rows(MlcEvaluation *evaluation)
{
    MlcText texts[MLC_BATCH_TEXTS] = {0};
    size_t count = evaluation->waiting_count;
    evaluation->waiting_count = 0;
    for (size_t i = 0; i < count; i++) {
        const MlcBytes *text = &evaluation->waiting[i].text;
        texts[i] = (MlcText){(const char *)text->items, text->count};
    }
    bool answered = mlc_model_encode_batch(evaluation->model, texts, count);
    for (size_t i = 0; answered && i < count; i++)
        answered = answer_row(evaluation, &evaluation->waiting[i], texts[i]);
    return answered;
}

bool mlc_evaluation_add_row(MlcEvaluation *evaluation, const MlcRow *row)
{
    MlcText text;
    if (!mlc_model_input_text(evaluation->model, &row->input, &text) ||
        !mlc_read_words(&evaluation->words, text))
        return false;
    if (mlc_has_learnt(&evaluation->model->learnt, text, &evaluation->words) ||
        mlc_is_example(evaluation->model, &evaluation->words)) {
        evaluation->learnt_rows++;
        if (evaluation->new_rows > 0)
            return true;
    } else if (evaluation->new_rows++ == 0 && evaluation->learnt_rows > 0 &&
               !start_metric_sums(evaluation)) {
        return false;
    }
    Waiting *waiting = read_truth(evaluation, row);
    if (!waiting || !mlc_append_text(evaluation->arena, &waiting->text, text))
        return false;
    return ++evaluation->waiting_count < MLC_BATCH_TEXTS || answer_waiting_rows(evaluation);
}

static bool finish_rows(MlcEvaluation *evaluation)
{
    MlcContext *ctx = evaluation->arena->ctx;
    if (evaluation->new_rows == 0 && evaluation->learnt_rows > 0)
        mlc_notice(ctx, "To measure the model on new texts, give rows that it did not train on.",
                   "the model learnt every one of these rows, so the metrics show only how well it "
                   "remembers them");
    else if (evaluation->learnt_rows > 0)
        mlc_notice(ctx, NULL,
                   "the metrics leave out %" PRIu64 " of %" PRIu64
                   " rows, whose texts the model learnt",
                   evaluation->learnt_rows, evaluation->learnt_rows + evaluation->new_rows);
    return answer_waiting_rows(evaluation);
}

bool mlc_evaluation_finish(MlcEvaluation *evaluation, MlcMetrics *metrics)
{
    *metrics = (MlcMetrics){0};
    return finish_rows(evaluation) &&
           mlc_compute_metrics(evaluation->sums, evaluation->arena, metrics);
}

bool mlc_evaluation_labels(MlcEvaluation *evaluation, MlcLabelResults *results)
{
    *results = (MlcLabelResults){0};
    if (!finish_rows(evaluation))
        return false;
    size_t count, known = mlc_model_label_count(evaluation->model);
    const MlcLabelCounts *labels = mlc_label_counts(evaluation->sums, &count);
    for (size_t i = 0; i < count; i++) {
        if (labels[i].true_rows + labels[i].tagged_rows == 0)
            continue;
        MlcText label = i < known ? mlc_model_label(evaluation->model, (uint32_t)i)
                                  : evaluation->unseen.labels.items[i - known];
        if (!MLC_PUSH(evaluation->arena, results,
                      (MlcLabelResult){label, labels[i].true_rows, mlc_tag_metrics(labels[i])}))
            return false;
    }
    return true;
}
