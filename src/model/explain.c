/*
 * Explains a label by deleting words: a word's weight is how far the label's log odds fall without
 * it. That passes through every stage, so it holds for any method and counts the names' part too.
 */
#include "labels/spelling.h"
#include "model/open_model.h"
#include "text/words.h"

/* Each distinct word costs a prediction. Later ones are not tried. */
#define MAX_WORDS 1000

/* Deleting the only known word leaves no score at all. It counts as these odds. */
#define LOWEST_ODDS (-15.0F)

typedef struct Explainer {
    MlcModel *model;
    MlcText text;
    MlcCallOptions options;
    MlcTokens words;
    char *edited;
} Explainer;

static bool find_odds(const Explainer *explainer, MlcText text, float *odds)
{
    MlcRanking ranking;
    if (!mlc_model_predict(explainer->model, text, 1, &explainer->options, &ranking))
        return false;
    *odds = ranking.count > 0 ? mlc_odds_of_log_score(ranking.items[0].log_score) : LOWEST_ODDS;
    *odds = MLC_MAX(*odds, LOWEST_ODDS);
    return true;
}

static bool find_odds_without(const Explainer *explainer, size_t first, float *odds)
{
    const MlcToken *words = explainer->words.list.items;
    memcpy(explainer->edited, explainer->text.bytes, explainer->text.length);
    for (size_t i = first; i < explainer->words.list.count; i++) {
        if (words[i].id == words[first].id)
            memset(explainer->edited + words[i].start, ' ', words[i].end - words[i].start);
    }
    return find_odds(explainer, (MlcText){explainer->edited, explainer->text.length}, odds);
}

/* Each candidate's id is the word's first token, and its score the word's weight. */
static bool weigh_words(MlcArena *scratch, const Explainer *explainer, MlcCandidates *weights)
{
    MlcKeyTable seen = {0};
    float whole, without;
    if (!mlc_key_table_reserve(scratch, &seen, MAX_WORDS) ||
        !find_odds(explainer, explainer->text, &whole))
        return false;
    for (uint32_t i = 0; i < explainer->words.list.count && seen.count < MAX_WORDS; i++) {
        if (mlc_key_table_add(&seen, explainer->words.list.items[i].id)->payload++ > 0)
            continue;
        if (!mlc_poll(scratch->run) || !find_odds_without(explainer, i, &without) ||
            (whole > without && !MLC_PUSH(scratch, weights, (MlcCandidate){i, whole - without})))
            return false;
    }
    mlc_sort_candidates(weights->items, weights->count);
    return true;
}

static bool single_out(MlcArena *scratch, MlcText given, Explainer *explainer)
{
    MlcModel *model = explainer->model;
    MlcText text;
    if (!mlc_clean_label(model->arena, given, &model->unicode, &text))
        return false;
    uint32_t label = mlc_model_find_label(model, text);
    if (label == MLC_NO_ID)
        return mlc_refuse_unknown_label(scratch->run, text);
    bool *eligible = MLC_NEW(scratch, bool, model->dictionary.count);
    if (!eligible)
        return false;
    eligible[label] = true;
    /* A heading that no row carries has a score only through its descendants. */
    if (model->dictionary.support[label] == 0)
        explainer->options.ancestors = MLC_ANCESTORS_ADD;
    return mlc_set_eligible(model, scratch, eligible, &explainer->options);
}

bool mlc_model_explain(MlcModel *model, MlcText body, MlcText label, uint64_t k,
                       const MlcCallOptions *options, const MlcTerm **terms, size_t *count)
{
    MLC_SCRATCH(scratch, model->arena->run);
    Explainer explainer = {
        .model = model,
        .text = mlc_readable_part(model, body),
        .options = {.beam = options->beam, .ancestors = options->ancestors},
        .words.arena = &scratch,
    };
    explainer.edited = MLC_NEW(&scratch, char, explainer.text.length);
    MlcCandidates weights = {0};
    if (!explainer.edited || !single_out(&scratch, label, &explainer) ||
        !mlc_read_words(&explainer.words, explainer.text) ||
        !weigh_words(&scratch, &explainer, &weights) ||
        !MLC_RESERVE(model->arena, &model->terms, weights.count))
        return false;
    *terms = model->terms.items;
    *count = MLC_MIN(weights.count, k);
    for (size_t i = 0; i < *count; i++) {
        const MlcToken *word = &explainer.words.list.items[weights.items[i].id];
        model->terms.items[i] = (MlcTerm){{body.bytes + word->start, word->end - word->start},
                                          weights.items[i].log_score};
    }
    return true;
}
