#include "model/review/worth.h"

#include <math.h>

#include "model/predict/abilities.h"
#include "model/predict/open_model.h"
#include "model/predict/predict.h"
#include "text/words.h"

#define WEIGHED_LABELS 20

/* A label with fewer rows than this, and than half the mean, has too few. */
#define ENOUGH_ROWS 10

/* So that rows of which the model is sure still come before junk. */
#define LEAST_NEED 0.02

/* A label whose best score is lower seems to have no row in the sample. */
#define LEAST_TOP_SCORE 0.001

/* A text with this many different words teaches half as much as a long one. */
#define FEW_WORDS 2

typedef struct Assessment {
    double substance, uncertainty;
    uint32_t best;
    uint32_t scarce; /* the likeliest of the labels with too few rows, unless its score is 0 */
    double scarce_score;
} Assessment;

typedef struct Weigher {
    MlcArena *arena;
    MlcModel *model;
    bool is_single_label;
    double labels_per_row, enough_rows;
    const uint8_t *is_parent; /* by label */
    double *top_scores;       /* likewise, as the scarce label of some row */
    MlcTokens words;
    MlcKeyTable texts_with; /* by word; the payload is 1 + its only text, or else SHARED */
} Weigher;

#define SHARED UINT32_MAX

static bool read_words(Weigher *weigher, MlcText text)
{
    MlcTokens *words = &weigher->words;
    if (!mlc_poll(weigher->arena->ctx) || !mlc_read_words(words, text))
        return false;
    words->list.count = MLC_MIN(words->list.count, MLC_FAMILIAR_WORDS);
    return true;
}

static bool note_words(Weigher *weigher, MlcText text, uint32_t place)
{
    const MlcTokens *words = &weigher->words;
    if (!read_words(weigher, text) ||
        !mlc_key_table_reserve(weigher->arena, &weigher->texts_with, words->list.count))
        return false;
    for (size_t i = 0; i < words->list.count; i++) {
        MlcKeySlot *slot = mlc_key_table_add(&weigher->texts_with, words->list.items[i].id);
        slot->payload = slot->payload == 0 || slot->payload == place + 1 ? place + 1 : SHARED;
    }
    return true;
}

static bool has_digit(MlcText spelling)
{
    bool found = false;
    for (size_t i = 0; i < spelling.length; i++)
        found |= spelling.bytes[i] >= '0' && spelling.bytes[i] <= '9';
    return found;
}

/*
 * From 0 for junk to 1. A word is of use if it has no digit, and the model or another text has it.
 * So the words of a new topic count, but random keys do not.
 */
static double substance(const Weigher *weigher)
{
    const MlcFamiliarity *familiarity = &weigher->model->familiarity;
    const MlcTokens *words = &weigher->words;
    double useful = 0;
    uint64_t seen = 0; /* a Bloom filter of those words */
    for (size_t i = 0; i < words->list.count; i++) {
        const MlcToken *word = &words->list.items[i];
        bool is_known = mlc_key_table_probe(&weigher->texts_with, word->id)->payload == SHARED ||
                        (familiarity->range && mlc_word_entry(familiarity, word->id));
        if (is_known && !has_digit(mlc_spelling(words, word))) {
            useful++;
            seen |= (uint64_t)1 << word->id % 64;
        }
    }
    double different = __builtin_popcountll(seen);
    return useful / (double)MLC_MAX(words->list.count, 1) * different / (different + FEW_WORDS);
}

/* The least margin for one label. For several, the expected errors over the expected labels. */
static double uncertainty(const Weigher *weigher, MlcRanking labels)
{
    if (labels.count == 0)
        return 1;
    if (weigher->is_single_label)
        return 1 - mlc_score(labels.items[0]) + (labels.count > 1 ? mlc_score(labels.items[1]) : 0);
    double errors = 0, sum = 0;
    for (size_t i = 0; i < labels.count; i++) {
        double score = mlc_score(labels.items[i]);
        errors += 2 * fmin(score, 1 - score);
        sum += score;
    }
    /* Where rows have labels, a text that gets none is not one that the model is sure of. */
    errors += fmax(fmin(weigher->labels_per_row, 1) - sum, 0) * fmin(weigher->labels_per_row, 1);
    return fmin(errors / fmax(sum, 1), 1);
}

/* From 0 to 1: how far a label falls short of enough rows. A parent has its children's. */
static double shortfall(const Weigher *weigher, uint32_t label)
{
    double rows = mlc_model_label_support(weigher->model, label);
    return weigher->is_parent[label] ? 0 : fmax(1 - rows / weigher->enough_rows, 0);
}

static bool assess_text(Weigher *weigher, MlcText text, Assessment *assessment)
{
    const MlcCallOptions options = {.ancestors = MLC_ANCESTORS_NONE};
    MlcRanking labels;
    if (!read_words(weigher, text) ||
        !mlc_model_predict(weigher->model, text, WEIGHED_LABELS, &options, &labels))
        return false;
    uint32_t best = labels.count > 0 ? labels.items[0].id : mlc_model_label_count(weigher->model);
    *assessment = (Assessment){substance(weigher), uncertainty(weigher, labels), .best = best};
    double most = 0;
    for (size_t i = 0; i < labels.count; i++) {
        uint32_t label = labels.items[i].id;
        double score = mlc_score(labels.items[i]), lack = score * shortfall(weigher, label);
        if (lack > most) {
            most = lack;
            assessment->scarce = label;
            assessment->scarce_score = score;
        }
    }
    double *top = &weigher->top_scores[assessment->scarce];
    *top = fmax(*top, assessment->scarce_score);
    return true;
}

/* A label with few rows has low scores even for its own texts, so they count against its highest.
 */
static MlcCoveredRow weigh_row(const Weigher *weigher, const Assessment *row)
{
    double scarcity = 0;
    if (row->scarce_score > 0)
        scarcity = shortfall(weigher, row->scarce) * row->scarce_score /
                   fmax(weigher->top_scores[row->scarce], LEAST_TOP_SCORE);
    double need = (row->uncertainty + scarcity + LEAST_NEED) / (2 + LEAST_NEED);
    return (MlcCoveredRow){(float)(row->substance * need),
                           scarcity > 0.5 ? row->scarce : row->best};
}

static void count_support(Weigher *weigher)
{
    const MlcModel *model = weigher->model;
    double sum = 0, labels = 0;
    for (uint32_t label = 0; label < mlc_model_label_count(model); label++) {
        sum += mlc_model_label_support(model, label);
        labels += mlc_model_label_support(model, label) > 0;
    }
    weigher->labels_per_row = sum / (double)mlc_model_training_rows(model);
    weigher->enough_rows = fmin(fmax(sum / fmax(labels, 1) / 2, 2), ENOUGH_ROWS);
    /* A row without a label has that answer as a rival, which a margin does not see. */
    weigher->is_single_label = weigher->labels_per_row == 1 &&
                               (!model->calibration || model->calibration->is_single_label);
}

bool mlc_weigh_texts(MlcModel *model, const MlcKeyedText *texts, size_t count, MlcCoveredRow *rows)
{
    MLC_SCRATCH(scratch, model->arena->ctx);
    Weigher weigher = {.arena = &scratch,
                       .model = model,
                       .words = {.arena = &scratch, .unfolded = model->reads_literally}};
    Assessment *assessments = MLC_NEW(&scratch, Assessment, count);
    weigher.is_parent = mlc_flag_parents(&scratch, &model->hierarchy);
    weigher.top_scores = MLC_NEW(&scratch, double, (size_t)mlc_model_label_count(model) + 1);
    if (!assessments || !weigher.is_parent || !weigher.top_scores)
        return false;
    count_support(&weigher);
    for (uint32_t i = 0; i < count; i++) {
        if (!note_words(&weigher, texts[i].text, i))
            return false;
    }
    for (size_t first = 0; first < count; first += MLC_BATCH_TEXTS) {
        MlcText batch[MLC_BATCH_TEXTS];
        size_t size = MLC_MIN(count - first, MLC_BATCH_TEXTS);
        for (size_t i = 0; i < size; i++)
            batch[i] = texts[first + i].text;
        if (!mlc_model_encode_batch(model, batch, size))
            return false;
        for (size_t i = 0; i < size; i++) {
            if (!assess_text(&weigher, batch[i], &assessments[first + i]))
                return false;
        }
    }
    for (size_t i = 0; i < count; i++)
        rows[i] = weigh_row(&weigher, &assessments[i]);
    return true;
}
