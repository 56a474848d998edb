#include "model/predict/candidates.h"

#include <math.h>

#include "model/predict/open_model.h"
#include "model/predict/overlay.h"
#include "text/words.h"

/* Read once for all stages, by the first member if it reads them anyway. */
static bool read_body(MlcModel *model, MlcText readable)
{
    if (mlc_is_pretrained(model))
        return mlc_model_check_labels(model, model->arena->ctx);
    const MlcMember *first = &model->ensemble.members[0];
    model->words = (first->abilities & MLC_READS_WORDS) ? &first->tokens : &model->own_words;
    return mlc_ensemble_read(&model->ensemble, readable) &&
           ((first->abilities & MLC_READS_WORDS) || mlc_read_words(&model->own_words, readable));
}

static bool score_first_stage(MlcModel *model, MlcScoreRequest request,
                              const MlcCallOptions *options, MlcCandidates *labels)
{
    request.beam = (uint32_t)options->beam;
    MlcCombine combine = options->by_mean_score ? MLC_COMBINE_MEAN : model->ensemble.combine;
    return mlc_ensemble_score(&model->ensemble, combine, request, labels);
}

/* To rank a label without rows would give away that a held-out row has it. */
static void hide_held_out_labels(const MlcModel *model, MlcCandidates *labels)
{
    size_t kept = 0;
    for (size_t i = 0; i < labels->count; i++) {
        labels->items[kept] = labels->items[i];
        kept += model->dictionary.support[labels->items[i].id] > 0;
    }
    labels->count = kept;
}

/* Those of a deep or filtered ranking that are not among the best. */
static bool find_further_labels(MlcModel *model, uint64_t depth, const MlcCallOptions *options)
{
    const MlcCandidates *best = &model->shortlist.candidates;
    MlcCandidates *further = &model->further;
    MlcScoreRequest request = {.k = depth};
    if (options->eligible) {
        request.eligible = options->eligible_trained;
        request.eligible_hash = options->eligible_hash;
        request.k = MLC_MIN(depth, options->eligible_trained_count);
    }
    if (!score_first_stage(model, request, options, further))
        return false;
    model->shortlist.may_go_deeper = further->count >= depth;
    size_t kept = 0;
    for (size_t i = 0; i < further->count; i++) {
        bool is_new = true;
        for (size_t j = 0; j < best->count; j++)
            is_new &= best->items[j].id != further->items[i].id;
        further->items[kept] = further->items[i];
        kept += is_new;
    }
    further->count = kept;
    return true;
}

bool mlc_fill_shortlist(MlcModel *model, MlcText body, MlcDepth depth,
                        const MlcCallOptions *options)
{
    MlcShortlist *shortlist = &model->shortlist;
    MlcScoreRequest request = {.k = model->header->candidates};
    bool goes_further = options->eligible || depth.labels > request.k;
    if (!model->feature_index && !model->overlay && !goes_further && depth.used < request.k)
        request.used = MLC_MAX(depth.used, model->calibration ? MLC_PLAIN_RIVALS : 1);
    /* With raw scores, or 1.0.0's curve, a label's score owes nothing to those that are ruled out.
     */
    bool needs_rivals = model->feature_index || model->calibration || model->overlay ||
                        depth.needs_all || !goes_further;
    body = mlc_readable_part(model, body);
    shortlist->candidates.count = shortlist->features.count = model->further.count = 0;
    if (!read_body(model, body) ||
        (needs_rivals && !score_first_stage(model, request, options, &shortlist->candidates)))
        return false;
    shortlist->may_go_deeper = shortlist->candidates.count >= request.k;
    if (goes_further && !find_further_labels(model, depth.labels, options))
        return false;
    if (model->is_fold_model)
        hide_held_out_labels(model, &shortlist->candidates);
    shortlist->ranked_count = shortlist->usual_count = shortlist->candidates.count;
    if (model->feature_index)
        return mlc_gather_features(model->feature_index, body, model->words, &model->further,
                                   shortlist);
    for (size_t i = 0; i < model->further.count; i++) {
        if (!MLC_PUSH(model->arena, &shortlist->candidates, model->further.items[i]))
            return false;
    }
    return true;
}

/*
 * A text in unusual words, or in another language, may still be like the rows in its meaning. And
 * an encoder can tell that one in usual words is not, though those words limit how far.
 */
static bool find_novelty(const MlcModel *model, float *novelty)
{
    float edge = -model->familiarity.range->edge, own;
    *novelty = mlc_word_novelty(&model->familiarity, model->words);
    for (uint32_t i = 0; i < model->ensemble.member_count && !isnan(*novelty); i++) {
        const MlcMember *member = &model->ensemble.members[i];
        MlcEmbeddingKind kind;
        if (!(member->abilities & MLC_KNOWS_MEANING) ||
            !member->method->last_direction(member->view, &kind) ||
            (kind == MLC_STATIC_EMBEDDING && *novelty <= edge))
            continue;
        if (!member->method->novelty(member->view, &own))
            return false;
        *novelty = kind == MLC_STATIC_EMBEDDING ? fminf(*novelty, fmaxf(own, edge))
                                                : fminf(own, fmaxf(*novelty, 0) + edge);
    }
    return true;
}

static bool weigh_stored_labels(MlcModel *model, MlcText body, MlcDepth depth,
                                const MlcCallOptions *options)
{
    MlcArena *arena = model->arena;
    MlcCandidates *labels = &model->labels;
    MlcSecondStage stages = {model->reranker ? model->reranker->halves : NULL,
                             model->reranker ? MLC_RERANKER_HALVES : 0, model->calibration};
    if (!mlc_fill_shortlist(model, body, depth, options) ||
        !MLC_RESERVE(arena, &model->odds, model->shortlist.candidates.count + 1) ||
        !MLC_RESERVE(arena, labels, model->shortlist.candidates.count))
        return false;
    float *odds = model->odds.items;
    if (model->v1.rescoring || model->v1.calibration) {
        mlc_run_reranker(arena->ctx, &stages, &model->shortlist, odds);
        mlc_score_shortlist_v1(&model->v1, &model->shortlist, odds, model->words, labels);
        return true;
    }
    if (!mlc_score_shortlist(arena, &stages, &model->shortlist, odds, labels))
        return false;
    if (!model->calibration)
        return true;
    mlc_weigh_in_overlap(&model->overlap, model->words, labels);
    float novelty = 0;
    if (!options->ignores_novelty && !find_novelty(model, &novelty))
        return false;
    float fall = mlc_unfamiliarity(model->familiarity.range, novelty);
    for (size_t i = 0; i < labels->count; i++)
        labels->items[i].log_score -= fall;
    return mlc_weigh_in_answers(arena, &model->learnt, model->words, labels);
}

bool mlc_weigh_labels(MlcModel *model, MlcText body, MlcDepth depth, const MlcCallOptions *options)
{
    return weigh_stored_labels(model, body, depth, options) &&
           (!model->overlay || mlc_apply_overlay(model));
}
