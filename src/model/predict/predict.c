#include "model/predict/predict.h"

#include <math.h>

#include "model/predict/abilities.h"
#include "model/predict/candidates.h"
#include "model/predict/generate.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"

/* For raw scores: just under that of a margin of 0 in a certain leaf. */
#define RAW_CUT_OFF 0.35

#define AS_LIKELY_AS_NOT 0.5

#define DEPTH_FACTOR 4

/* Above 0, which would let in labels that nothing speaks for. */
#define LEAST_CUT_OFF 1e-9

/* A filter asks for its labels by name, so those that nothing speaks for still fill up the k. */
static bool fill_up(MlcModel *model, uint64_t k, const bool *eligible)
{
    MlcCandidates *labels = &model->labels;
    MLC_SCRATCH(scratch, model->arena->ctx);
    bool *is_present = MLC_NEW(&scratch, bool, model->dictionary.count);
    if (!is_present)
        return false;
    for (size_t i = 0; i < labels->count; i++)
        is_present[labels->items[i].id] = true;
    float last = labels->count > 0 ? labels->items[labels->count - 1].log_score : 0;
    const bool *next = eligible, *end = eligible + model->dictionary.count;
    for (; labels->count < k && (next = memchr(next, true, (size_t)(end - next))); next++) {
        uint32_t label = (uint32_t)(next - eligible);
        if (!is_present[label] &&
            !MLC_PUSH(model->arena, labels,
                      (MlcCandidate){label, MLC_MIN(last, MLC_LOWEST_LOG_SCORE)}))
            return false;
    }
    return true;
}

static bool drops_ancestors(const MlcModel *model, const MlcCallOptions *options)
{
    return model->hierarchy.edge_count > 0 && options->ancestors == MLC_ANCESTORS_NONE;
}

/* Fills model->labels. is_last says that a deeper search would add nothing. */
static bool rank_to_depth(MlcModel *model, MlcText body, uint64_t depth, const MlcGoal *goal,
                          const MlcCallOptions *options, bool *is_last)
{
    MlcCandidates *labels = &model->labels;
    bool adds = goal->is_for_paths || mlc_adds_ancestors(&model->answerer, options->ancestors);
    bool drops = goal->is_for_paths || drops_ancestors(model, options);
    MlcDepth request = {depth, adds || drops ? depth : goal->k, adds || drops || options->fills_up};
    if (!mlc_weigh_labels(model, body, request, options) ||
        (adds && !mlc_add_ancestors(&model->answerer, labels)))
        return false;
    bool knows_text = labels->count > 0;
    /* An example's own labels pass even a precision that the model cannot hold. */
    bool is_example = model->example_match == MLC_TEXT_IS_EXAMPLE;
    mlc_filter_labels(labels, options->eligible,
                      is_example && goal->min_score > 0 ? AS_LIKELY_AS_NOT : goal->min_score);
    *is_last = !model->shortlist.may_go_deeper || (goal->min_score > 0 && labels->count < depth);
    if (drops)
        return mlc_keep_specific_labels(&model->answerer, !goal->is_for_paths, labels);
    bool is_short = labels->count < MLC_MIN(goal->k, options->eligible_count);
    return !(*is_last && options->fills_up && knows_text && goal->min_score == 0 && is_short) ||
           fill_up(model, goal->k, options->eligible);
}

/* Appends the labels that the answer lacks, up to most. Each is held below the one before it. */
static bool extend_answer(MlcModel *model, uint64_t most)
{
    MlcCandidates *answer = &model->answer;
    MlcIds *places = &model->answerer.places;
    size_t earlier = answer->count;
    if (!MLC_RESERVE(model->arena, places, model->dictionary.count) ||
        !MLC_RESERVE(model->arena, answer, earlier + model->labels.count))
        return false;
    for (size_t i = 0; i < earlier; i++)
        places->items[answer->items[i].id] = 1;
    for (size_t i = 0; i < model->labels.count && answer->count < most; i++) {
        MlcCandidate label = model->labels.items[i];
        if (earlier > 0 && !mlc_outranks(answer->items[answer->count - 1], label))
            label.log_score = nextafterf(answer->items[answer->count - 1].log_score, -INFINITY);
        if (!places->items[label.id])
            answer->items[answer->count++] = label;
    }
    for (size_t i = 0; i < earlier; i++)
        places->items[answer->items[i].id] = 0;
    return true;
}

bool mlc_rank_labels(MlcModel *model, MlcText body, MlcGoal goal, const MlcCallOptions *options,
                     MlcRanking *ranking)
{
    MlcCandidates *answer = &model->answer;
    bool is_last;
    answer->count = 0;
    for (uint64_t depth = model->header->candidates;; depth *= DEPTH_FACTOR) {
        if (!rank_to_depth(model, body, depth, &goal, options, &is_last))
            return false;
        bool is_first = depth == model->header->candidates;
        if (is_first && (is_last || goal.k <= MLC_MIN(depth, model->labels.count))) {
            answer = &model->labels;
            break;
        }
        size_t earlier = answer->count;
        if (!extend_answer(model, is_last ? UINT64_MAX : depth) ||
            (!is_first && !goal.is_for_paths && drops_ancestors(model, options) &&
             !mlc_drop_relatives(&model->answerer, earlier, answer)))
            return false;
        if (is_last || answer->count >= goal.k)
            break;
    }
    *ranking = (MlcRanking){answer->items, MLC_MIN(answer->count, goal.k)};
    return true;
}

double mlc_tag_cut_off(const MlcCutOffs *cut_offs, const MlcCallOptions *options)
{
    double cut_off = cut_offs ? cut_offs->for_f1 : RAW_CUT_OFF;
    if (options->min_score > 0)
        cut_off = options->min_score;
    if (options->min_precision == 0)
        return fmax(cut_off, LEAST_CUT_OFF);
    /* The small term keeps 0.9, which is stored as a little more, from rounding up to 0.91. */
    int step = (int)ceil(options->min_precision * MLC_PRECISION_STEPS - 1e-6);
    if (cut_offs)
        cut_off = fmax(cut_off, cut_offs->for_precision[step]);

    /*
     * That cut-off lets sure tags make up for unsure ones. Among other labels than the held-out
     * rows were given, there may be no sure ones, so each tag must reach the precision by itself.
     */
    if (!cut_offs || options->eligible || options->ancestors != MLC_ANCESTORS_AUTO)
        cut_off = fmax(cut_off, options->min_precision);
    return fmax(cut_off, LEAST_CUT_OFF);
}

/* Unless an example is near enough to overrule the decoder. */
static bool generate_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                          MlcRanking *tags)
{
    MlcGoal goal = {.k = UINT64_MAX, .min_score = fmax(AS_LIKELY_AS_NOT, options->min_precision)};
    if (mlc_model_example_count(model) > 0) {
        if (!mlc_rank_labels(model, body, goal, options, tags))
            return false;
        if (model->example_match != MLC_NO_EXAMPLE_RULES)
            return true;
    }
    if (!mlc_generate_tags(model, body, options, tags))
        return false;
    /* Each tag has the whole sequence's probability, which its own is at least. */
    if (tags->count > 0 && mlc_score(tags->items[0]) < options->min_precision)
        tags->count = 0;
    return true;
}

/* Where no training row had two labels, only an example's own text gets two. */
static bool find_one_tag(MlcModel *model, MlcText body, MlcGoal goal, const MlcCallOptions *options,
                         MlcRanking *tags)
{
    bool adds = mlc_adds_ancestors(&model->answerer, options->ancestors);
    MlcGoal first = {.k = adds ? UINT64_MAX : 1, .min_score = goal.min_score};
    if (!mlc_rank_labels(model, body, first, options, tags))
        return false;
    if (model->example_match == MLC_TEXT_IS_EXAMPLE)
        return adds || mlc_rank_labels(model, body, goal, options, tags);
    return !adds || mlc_keep_one_lineage(&model->answerer, tags);
}

static bool find_tags(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                      MlcRanking *tags)
{
    bool found;
    MlcGoal goal = {.k = k, .min_score = mlc_tag_cut_off(model->cut_offs, options)};
    MlcCallOptions tagging = *options;
    tagging.by_mean_score = mlc_scores_are_ranks(model) && options->min_score == 0;
    if (model->generates_tags && options->min_score == 0)
        found = generate_tags(model, body, options, tags);
    else if (model->calibration && model->calibration->is_single_label)
        found = find_one_tag(model, body, goal, &tagging, tags);
    else
        found = mlc_rank_labels(model, body, goal, &tagging, tags);
    tags->count = found ? MLC_MIN(tags->count, k) : 0;
    return found;
}

bool mlc_model_predict(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                       MlcRanking *labels)
{
    k = mlc_capped(k, options);
    if (mlc_wants_tags(options))
        return find_tags(model, body, k, options, labels);
    return mlc_rank_labels(model, body, (MlcGoal){.k = k, .min_score = options->min_score}, options,
                           labels);
}

bool mlc_model_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                    MlcRanking *labels)
{
    return find_tags(model, body, mlc_capped(UINT64_MAX, options), options, labels);
}

bool mlc_model_rank_clusters(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options, MlcRanking *clusters)
{
    MlcMember *first = mlc_member_for(model, MLC_CAN_RANK_CLUSTERS);
    if (!first)
        return false;
    MlcScoreRequest request = {&first->tokens, k, (uint32_t)options->beam,
                               .eligible = options->eligible_trained,
                               .eligible_hash = options->eligible_hash};
    if (!first->method->read(first->view, mlc_readable_part(model, body), &first->tokens) ||
        !first->method->rank_clusters(first->view, &request, &model->labels))
        return false;
    mlc_filter_labels(&model->labels, NULL, options->min_score);
    *clusters = (MlcRanking){model->labels.items, model->labels.count};
    return true;
}

bool mlc_model_cluster_labels(MlcModel *model, uint32_t cluster, const MlcCallOptions *options,
                              MlcList *labels)
{
    const MlcMember *first = mlc_member_for(model, MLC_CAN_RANK_CLUSTERS);
    if (!first)
        return false;
    MlcList own = first->method->cluster_labels(first->view, cluster);
    if (!MLC_RESERVE(model->arena, &model->ids, own.count))
        return false;
    *labels = (MlcList){model->ids.items, 0};
    for (uint32_t i = 0; i < own.count; i++) {
        uint32_t label = mlc_current_label(model, model->ensemble.trained[own.ids[i]]);
        if (label != MLC_NO_ID && (!options->eligible || options->eligible[label]) &&
            !(model->renumbered && mlc_list_has(*labels, label)))
            model->ids.items[labels->count++] = label;
    }
    return true;
}
