#include "model/predict/explain.h"

#include "labels/finder.h"
#include "model/predict/abilities.h"
#include "model/predict/open_model.h"
#include "model/predict/predict.h"
#include "text/words.h"

/* Each distinct word costs a prediction. Later ones are not tried. */
#define MAX_WORDS 1000
#define MAX_NEURAL_WORDS 200

/* The most that the edited texts of one batch take, unless a single one is longer. */
#define BATCH_BYTES ((size_t)1 << 20)

/* Deleting the only known word leaves no score at all. It counts as these odds. */
#define LOWEST_ODDS (-15.0F)

typedef struct Explainer {
    MlcModel *model;
    MlcText text;
    MlcCallOptions options;
    MlcTokens words;
    bool is_neural;
    MlcIds tried; /* the first token of each distinct word */
} Explainer;

/* A word in two fields is two words. */
static uint64_t word_id(const Explainer *explainer, size_t token)
{
    const MlcFieldValue *value = mlc_value_of_token(&explainer->words, token);
    return explainer->words.list.items[token].id + (value ? value->field : 0);
}

static bool find_odds(const Explainer *explainer, MlcText text, float *odds)
{
    MlcRanking ranking;
    if (!mlc_model_predict(explainer->model, text, 1, &explainer->options, &ranking))
        return false;
    *odds = ranking.count > 0 ? mlc_odds_of_log_score(ranking.items[0].log_score) : LOWEST_ODDS;
    *odds = MLC_MAX(*odds, LOWEST_ODDS);
    return true;
}

/*
 * A neural model may read each extra space as a token, so there a word between spaces goes with one
 * of them. Otherwise it is blanked, which keeps its neighbours apart, and fields in their places.
 */
static MlcText delete_word(const Explainer *explainer, size_t first, char *edited)
{
    const MlcToken *words = explainer->words.list.items;
    MlcText text = explainer->text;
    size_t length = 0, from = 0;
    for (size_t i = first; i < explainer->words.list.count; i++) {
        if (words[i].id != words[first].id || words[i].start < from ||
            word_id(explainer, i) != word_id(explainer, first))
            continue;
        memcpy(edited + length, text.bytes + from, words[i].start - from);
        length += words[i].start - from;
        from = words[i].end;
        bool follows_space = length > 0 && edited[length - 1] == ' ';
        bool precedes_space = from < text.length && text.bytes[from] == ' ';
        if (!explainer->is_neural || mlc_has_fields(text)) {
            memset(edited + length, ' ', from - words[i].start);
            length += from - words[i].start;
        } else if (precedes_space && (follows_space || length == 0)) {
            from++;
        } else if (follows_space && from == text.length) {
            length--;
        }
    }
    memcpy(edited + length, text.bytes + from, text.length - from);
    return (MlcText){edited, length + text.length - from};
}

/* How far the text that was just predicted has been read. Neural models stop after some tokens. */
static size_t bytes_read(const Explainer *explainer)
{
    const MlcEnsemble *ensemble = &explainer->model->ensemble;
    bool reads_all = explainer->model->feature_index || mlc_has_fields(explainer->text);
    size_t end = reads_all ? explainer->text.length : 0;
    for (uint32_t member = 0; member < ensemble->member_count; member++) {
        const MlcTokens *tokens = &ensemble->members[member].tokens;
        if (ensemble->members[member].abilities & MLC_READS_PAST_TOKENS)
            end = explainer->text.length;
        for (size_t i = 0; i < tokens->list.count; i++)
            end = MLC_MAX(end, tokens->list.items[i].end);
    }
    return end;
}

static bool choose_words(MlcArena *scratch, Explainer *explainer)
{
    explainer->is_neural = mlc_model_is_neural(explainer->model);
    size_t most = explainer->is_neural ? MAX_NEURAL_WORDS : MAX_WORDS;
    size_t end = bytes_read(explainer);
    MlcKeyTable seen = {0};
    if (!mlc_key_table_reserve(scratch, &seen, most))
        return false;
    for (uint32_t i = 0; i < explainer->words.list.count && seen.count < most; i++) {
        const MlcToken *word = &explainer->words.list.items[i];
        if (word->start < end && mlc_key_table_add(&seen, word_id(explainer, i))->payload++ == 0 &&
            !MLC_PUSH(scratch, &explainer->tried, i))
            return false;
    }
    return true;
}

/* Each candidate's id is the word's first token, and its score the word's weight. */
static bool weigh_words(MlcArena *scratch, Explainer *explainer, MlcCandidates *weights)
{
    size_t length = explainer->text.length;
    size_t batch = MLC_MIN(BATCH_BYTES / (length + 1) + 1, MLC_BATCH_TEXTS);
    char *edited = mlc_alloc(scratch, batch, length);
    float whole, without;
    if (!edited || !find_odds(explainer, explainer->text, &whole) ||
        !choose_words(scratch, explainer))
        return false;
    for (size_t from = 0; from < explainer->tried.count; from += batch) {
        const uint32_t *words = explainer->tried.items + from;
        size_t count = MLC_MIN(batch, explainer->tried.count - from);
        MlcText texts[MLC_BATCH_TEXTS];
        for (size_t i = 0; i < count; i++)
            texts[i] = delete_word(explainer, words[i], edited + i * length);
        if (!mlc_model_encode_batch(explainer->model, texts, count))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (!mlc_poll(scratch->ctx) || !find_odds(explainer, texts[i], &without) ||
                (whole > without &&
                 !MLC_PUSH(scratch, weights, (MlcCandidate){words[i], whole - without})))
                return false;
        }
    }
    mlc_sort_candidates(weights->items, weights->count);
    return true;
}

static bool single_out(MlcArena *scratch, MlcText given, Explainer *explainer)
{
    MlcModel *model = explainer->model;
    uint32_t label;
    if (!mlc_require_label(scratch->ctx, &model->dictionary, given, &label))
        return false;
    bool *eligible = MLC_NEW(scratch, bool, model->dictionary.count);
    if (!eligible)
        return false;
    eligible[label] = true;
    /* A heading that no row carries has a score only through its descendants. */
    if (model->dictionary.support[label] == 0)
        explainer->options.ancestors = MLC_ANCESTORS_ADD;
    return mlc_set_eligible(model, scratch, eligible, &explainer->options);
}

/* In fields, a term is "key: word". The bytes may still move, so only its length is set. */
static bool add_term(const Explainer *explainer, MlcCandidate weighed)
{
    MlcModel *model = explainer->model;
    MlcBytes *bytes = &model->spelling_bytes;
    const char *text = explainer->text.bytes;
    const MlcToken *word = &explainer->words.list.items[weighed.id];
    const MlcFieldValue *value = mlc_value_of_token(&explainer->words, weighed.id);
    size_t before = bytes->count;
    if (value && !mlc_append_text(model->arena, bytes,
                                  (MlcText){text + value->key, value->start - value->key}))
        return false;
    return mlc_append_text(model->arena, bytes,
                           (MlcText){text + word->start, word->end - word->start}) &&
           MLC_PUSH(model->arena, &model->terms,
                    (MlcWordWeight){{NULL, bytes->count - before}, weighed.log_score});
}

bool mlc_model_explain(MlcModel *model, MlcText body, MlcText label, uint64_t k,
                       const MlcCallOptions *options, const MlcWordWeight **terms, size_t *count)
{
    MLC_SCRATCH(scratch, model->arena->ctx);
    Explainer explainer = {
        .model = model,
        .text = mlc_readable_part(model, body),
        /* Any common word makes a text more familiar, which would outweigh those of a sure label.
         */
        .options = {.beam = options->beam,
                    .ancestors = options->ancestors,
                    .ignores_novelty = true},
        .words = {.arena = &scratch, .unfolded = model->reads_literally},
    };
    MlcCandidates weights = {0};
    if (!mlc_model_check_labels(model, scratch.ctx) || !single_out(&scratch, label, &explainer) ||
        !mlc_read_words(&explainer.words, explainer.text) ||
        !weigh_words(&scratch, &explainer, &weights) ||
        !MLC_RESERVE(model->arena, &model->terms, weights.count))
        return false;
    model->terms.count = model->spelling_bytes.count = 0;
    for (size_t i = 0; i < MLC_MIN(weights.count, k); i++) {
        if (!add_term(&explainer, weights.items[i]))
            return false;
    }
    for (size_t i = 0, at = 0; i < model->terms.count; i++) {
        model->terms.items[i].text.bytes = (const char *)model->spelling_bytes.items + at;
        at += model->terms.items[i].text.length;
    }
    *terms = model->terms.items;
    *count = model->terms.count;
    return true;
}
