#include "model/evaluate.h"

#include "model/open_model.h"

struct MlcEvaluation {
    MlcArena *arena;
    MlcModel *model;
    MlcCallOptions call_options;
    MlcScorecard *card;

    MlcLabelReader label_reader;
    MlcLabelSet unseen; /* numbered after the model's labels */
    MlcBytes text;
    uint64_t row;
    MLC_VECTOR(uint64_t) last_rows; /* by label: the last row that had it, counting from 1 */
    MlcIds truth;
    MlcCandidates ranking;
};

MlcEvaluation *mlc_evaluation_create(MlcArena *arena, MlcModel *model, const char *options_json)
{
    MlcEvaluateOptions options;
    MlcGivenCallOptions call_options;
    MlcOptionGroup groups[] = {{mlc_evaluate_options, &options}, {mlc_call_options, &call_options}};
    mlc_default_options(groups[0]);
    mlc_default_options(groups[1]);
    MlcEvaluation *evaluation = MLC_NEW(arena, MlcEvaluation, 1);
    if (!evaluation || !mlc_parse_options(arena, options_json, groups, MLC_COUNT_OF(groups)) ||
        !mlc_model_bind_options(model, arena, &call_options, &evaluation->call_options))
        return NULL;
    evaluation->arena = evaluation->unseen.arena = evaluation->label_reader.arena = arena;
    evaluation->model = model;
    evaluation->label_reader.separator = options.label_separator;
    evaluation->card = mlc_scorecard_create(arena, &model->dictionary, &model->hierarchy,
                                            model->header->training_rows, options.k);
    return evaluation->card ? evaluation : NULL;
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
    return MLC_PUSH(evaluation->arena, &evaluation->truth, label);
}

bool mlc_evaluation_add_row(MlcEvaluation *evaluation, const MlcRow *row)
{
    MlcModel *model = evaluation->model;
    const MlcCallOptions *options = &evaluation->call_options;
    evaluation->row++;
    evaluation->truth.count = 0;
    MlcText text;
    MlcRanking ranking, tags;
    if (!mlc_visit_labels(&evaluation->label_reader, row, add_true_label, evaluation) ||
        !mlc_row_text(evaluation->arena, row, mlc_model_max_chars(model), &evaluation->text,
                      &text) ||
        !mlc_model_predict(model, text, mlc_scorecard_depth(evaluation->card), options, &ranking) ||
        !MLC_RESERVE(evaluation->arena, &evaluation->ranking, ranking.count))
        return false;
    for (size_t i = 0; i < ranking.count; i++)
        evaluation->ranking.items[i] = ranking.items[i];
    ranking.items = evaluation->ranking.items;
    MlcList truth = {evaluation->truth.items, (uint32_t)evaluation->truth.count};
    return mlc_model_tags(model, text, options, &tags) &&
           mlc_scorecard_add(evaluation->card, truth, ranking, tags);
}

bool mlc_evaluation_finish(MlcEvaluation *evaluation, MlcMetrics *metrics)
{
    *metrics = (MlcMetrics){0};
    return mlc_scorecard_metrics(evaluation->card, evaluation->arena, metrics);
}

bool mlc_evaluation_labels(MlcEvaluation *evaluation, MlcLabelResults *results)
{
    *results = (MlcLabelResults){0};
    size_t count, known = mlc_model_label_count(evaluation->model);
    const MlcLabelCounts *labels = mlc_scorecard_labels(evaluation->card, &count);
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
