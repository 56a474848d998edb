#include "model/eval/testing.h"

#include "model/eval/batches.h"
#include "model/eval/evaluate.h"
#include "model/predict/predict.h"

typedef struct Testing {
    MlcEvaluation *evaluation;
    MlcAnswer *answers; /* by test row */
} Testing;

static bool answer_row(void *context, MlcRunner *runner, size_t place, MlcText text)
{
    const Testing *testing = context;
    const MlcCallOptions defaults = {0};
    MlcAnswer *answer = &testing->answers[place];
    return mlc_model_predict(runner->model, text, mlc_evaluation_depth(testing->evaluation),
                             &defaults, &answer->ranking) &&
           mlc_keep_ranking(runner, &answer->ranking) &&
           mlc_model_tags(runner->model, text, &defaults, &answer->tags) &&
           mlc_keep_ranking(runner, &answer->tags);
}

/* In the rows' order, so that no sum depends on the threads. */
static bool measure_answers(MlcArena *scratch, const MlcRowStore *store, MlcList rows,
                            const Testing *testing)
{
    MlcText *labels = MLC_NEW(scratch, MlcText, MLC_MAX_LABELS_PER_ROW);
    for (uint32_t place = 0; labels && place < rows.count; place++) {
        MlcList list = mlc_stored_labels(store, rows.ids[place]);
        for (uint32_t i = 0; i < list.count; i++)
            labels[i] = store->label_set.labels.items[list.ids[i]];
        MlcRow row = {.labels = labels, .label_count = list.count};
        if (!mlc_poll(scratch->ctx) ||
            !mlc_evaluation_add_answer(testing->evaluation, &row, testing->answers[place]))
            return false;
    }
    return labels != NULL;
}

bool mlc_measure_test_rows(const MlcRowStore *store, const void *verified_image, size_t bytes,
                           MlcRelabellings relabellings, MlcSpan span, MlcMetrics *metrics)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcIds rows = {0};
    for (uint32_t row = 0; row < store->rows.count; row++) {
        if (store->rows.items[row].split == MLC_SPLIT_TEST && !store->rows.items[row].is_repeat &&
            !MLC_PUSH(&scratch, &rows, row))
            return false;
    }
    MlcModel *model = mlc_model_open_relabelled(&scratch, verified_image, bytes, relabellings);
    Testing testing = {model ? mlc_evaluation_create(&scratch, model, NULL) : NULL,
                       MLC_NEW(&scratch, MlcAnswer, rows.count)};
    MlcBatches batches = {.store = store,
                          .rows = {rows.items, (uint32_t)rows.count},
                          .image = verified_image,
                          .image_bytes = bytes,
                          .relabellings = relabellings,
                          .rereads = true,
                          .run_row = answer_row,
                          .context = &testing,
                          .phase = "measuring the model",
                          .span = span};
    MlcMetrics measured;
    *metrics = (MlcMetrics){0};
    if (!testing.evaluation || !testing.answers || !mlc_run_batches(&scratch, &batches) ||
        !measure_answers(&scratch, store, batches.rows, &testing) ||
        !mlc_evaluation_finish(testing.evaluation, &measured) ||
        !MLC_RESERVE(store->arena, metrics, measured.count))
        return false;
    memcpy(metrics->items, measured.items, measured.count * sizeof(MlcMetric));
    metrics->count = measured.count;
    return true;
}
