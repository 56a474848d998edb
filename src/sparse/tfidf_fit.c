#include "sparse/tfidf_fit.h"

#include <math.h>

#include "base/key_table.h"
#include "base/parallel.h"
#include "sparse/term_weights.h"
#include "text/fields.h"
#include "text/words.h"

#define BATCH_ROWS 128

/* The idf of a feature that every row has. Above 0, so that a single row can be learnt from. */
#define IDF_FLOOR 0.5F

/* Lower, since a common feature that says something gets its weight from the labels. */
#define SUPERVISED_IDF_FLOOR 0.05F

/* In nats, over all its rows. Most pairs have less, and would only make the rows longer. */
#define LEAST_PAIR_INFORMATION 1

/* A feature's kind rides in the top bits of its new number. */
#define KIND_SHIFT 30
_Static_assert(MLC_MAX_FEATURES <= 1U << KIND_SHIFT, "a number and a kind fit in 32 bits");

typedef struct Writer {
    _Alignas(MLC_CACHE_LINE) MlcTokens tokens;
    MlcVectorizer vectorizer;
    MlcPool entries, further_entries;
} Writer;

typedef struct Fitting {
    const MlcCorpus *corpus;
    MlcList texts, further;
    MlcArena *scratch, *matrix_arena;
    MlcTfidfFit *fit;
    uint32_t *numbers; /* by the corpus's feature: its rows among the texts, and then its number */
    bool *is_wanted;   /* likewise: a word of a further text */
    Writer *writers;
    MlcTermWeights weights; /* zeroed where there are none */
} Fitting;

/* A fit leaves out few texts, so theirs are taken off the corpus's counts. */
static bool count_rows(const Fitting *fitting)
{
    const MlcCorpus *corpus = fitting->corpus;
    bool *is_taken = MLC_NEW(fitting->scratch, bool, corpus->source.count);
    if (!is_taken)
        return false;
    for (uint32_t i = 0; i < fitting->texts.count; i++)
        is_taken[fitting->texts.ids[i]] = true;
    for (size_t feature = 0; feature < corpus->keys.count; feature++)
        fitting->numbers[feature] = corpus->row_counts.items[feature];
    for (uint32_t text = 0; text < corpus->source.count; text++) {
        MlcList row = corpus->rows[text];
        for (uint32_t i = 0; !is_taken[text] && i < row.count; i++)
            fitting->numbers[row.ids[i] >> MLC_COUNT_BITS]--;
        if (!mlc_poll_at(fitting->scratch->ctx, text))
            return false;
    }
    return true;
}

static bool flag_further_words(const Fitting *fitting)
{
    const MlcCorpus *corpus = fitting->corpus;
    for (uint32_t at = 0; at < fitting->further.count; at++) {
        MlcList row = corpus->rows[fitting->further.ids[at]];
        for (uint32_t i = 0; i < row.count; i++) {
            uint32_t feature = row.ids[i] >> MLC_COUNT_BITS;
            fitting->is_wanted[feature] =
                mlc_feature_kind(corpus->keys.items[feature]) == MLC_FEATURE_WORD;
        }
        if (!mlc_poll_at(fitting->scratch->ctx, at))
            return false;
    }
    return true;
}

static bool is_kept(const Fitting *fitting, size_t feature)
{
    const MlcCorpus *corpus = fitting->corpus;
    MlcFeatureKind kind = mlc_feature_kind(corpus->keys.items[feature]);
    uint32_t rows = fitting->numbers[feature];
    const float *information = fitting->weights.information;
    if (fitting->is_wanted[feature])
        return true;
    if (information && kind == MLC_FEATURE_PAIR &&
        information[feature] * (float)rows < LEAST_PAIR_INFORMATION)
        return false;
    return rows >= MLC_MAX(corpus->source.min_rows[kind], 1);
}

static bool keeps_any(const Fitting *fitting)
{
    size_t feature = 0;
    while (feature < fitting->corpus->keys.count && !is_kept(fitting, feature))
        feature++;
    return feature < fitting->corpus->keys.count;
}

static float idf_of(const Fitting *fitting, uint32_t feature)
{
    float idf = logf((1 + (float)fitting->texts.count) / (1 + (float)fitting->numbers[feature]));
    return fitting->weights.information
               ? (SUPERVISED_IDF_FLOOR + idf) * mlc_term_weight(&fitting->weights, feature)
               : IDF_FLOOR + idf;
}

static bool build_model(const Fitting *fitting, MlcArena *arena)
{
    const MlcCorpus *corpus = fitting->corpus;
    uint32_t count = 0;
    for (size_t feature = 0; feature < corpus->keys.count; feature++)
        count += is_kept(fitting, feature);
    uint64_t *keys = MLC_NEW(fitting->matrix_arena, uint64_t, count);
    float *idf = MLC_NEW(arena, float, count);
    MlcFeatureSpec *spec = MLC_NEW(arena, MlcFeatureSpec, 1);
    if (!keys || !idf || !spec)
        return false;
    for (uint32_t feature = 0, number = 0; feature < corpus->keys.count; feature++) {
        if (!mlc_poll_at(arena->ctx, feature))
            return false;
        if (!is_kept(fitting, feature)) {
            fitting->numbers[feature] = MLC_NO_ID;
            continue;
        }
        keys[number] = corpus->keys.items[feature];
        idf[number] = idf_of(fitting, feature);
        fitting->numbers[feature] = number | (uint32_t)mlc_feature_kind(keys[number]) << KIND_SHIFT;
        number++;
    }
    *spec = corpus->source.spec;
    fitting->fit->keys = keys;
    fitting->fit->tfidf = (MlcTfidf){.spec = spec, .idf = idf, .feature_count = count};
    return mlc_build_vocabulary(arena, keys, count, &fitting->fit->tfidf.vocabulary);
}

static bool weigh_counts(const Fitting *fitting, Writer *writer, MlcList counts, MlcSparseRow *row)
{
    if (!MLC_RESERVE(fitting->scratch, &writer->vectorizer.entries, counts.count))
        return false;
    MlcEntry *entries = writer->vectorizer.entries.items;
    uint32_t kind_ends[MLC_FEATURE_KINDS] = {0}, kept = 0;
    for (uint32_t i = 0; i < counts.count; i++) {
        uint32_t number = fitting->numbers[counts.ids[i] >> MLC_COUNT_BITS];
        entries[kept] =
            (MlcEntry){number % (1U << KIND_SHIFT), mlc_term_frequency((uint8_t)counts.ids[i])};
        kept += number != MLC_NO_ID;
        kind_ends[number >> KIND_SHIFT] = kept;
    }
    for (int kind = 1; kind < MLC_FEATURE_KINDS; kind++)
        kind_ends[kind] = MLC_MAX(kind_ends[kind], kind_ends[kind - 1]);
    (void)mlc_weigh_row(&fitting->fit->tfidf, entries, kind_ends);
    *row = (MlcSparseRow){entries, kept};
    return true;
}

/* With fields, a feature's value depends on those that have it, so the text is read again. */
static bool make_row(const Fitting *fitting, Writer *writer, uint32_t text, MlcSparseRow *row)
{
    const MlcCorpus *corpus = fitting->corpus;
    if (!mlc_has_fields(corpus->source.texts[text]))
        return weigh_counts(fitting, writer, corpus->rows[text], row);
    return mlc_poll(fitting->scratch->ctx) &&
           mlc_read_words(&writer->tokens, corpus->source.texts[text]) &&
           mlc_vectorize(&writer->vectorizer, &fitting->fit->tfidf, &writer->tokens, row);
}

static bool write_batch(void *context, size_t batch, int worker)
{
    const Fitting *fitting = context;
    Writer *writer = &fitting->writers[worker];
    MlcRange rows =
        mlc_batch(batch, BATCH_ROWS, (size_t)fitting->texts.count + fitting->further.count);
    for (size_t i = rows.from; i < rows.to; i++) {
        MlcSparseRow *row = &fitting->fit->matrix.rows[i];
        uint32_t text = i < fitting->texts.count ? fitting->texts.ids[i]
                                                 : fitting->further.ids[i - fitting->texts.count];
        if (!make_row(fitting, writer, text, row))
            return false;
        row->entries =
            mlc_pool_copy(fitting->matrix_arena,
                          i < fitting->texts.count ? &writer->entries : &writer->further_entries,
                          row->entries, row->count * sizeof(MlcEntry));
        if (!row->entries)
            return false;
    }
    return true;
}

bool mlc_fit_tfidf(const MlcTfidfRequest *request, MlcArena *model_arena, MlcArena *matrix_arena,
                   MlcTfidfFit *fit)
{
    MlcContext *ctx = model_arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    const MlcCorpus *corpus = request->corpus;
    size_t total = (size_t)request->texts.count + request->further.count;
    MlcSparseRow *rows = MLC_NEW(matrix_arena, MlcSparseRow, total);
    Fitting fitting = {corpus,
                       request->texts,
                       request->further,
                       &scratch,
                       matrix_arena,
                       fit,
                       .numbers = MLC_NEW(&scratch, uint32_t, corpus->keys.count),
                       .is_wanted = MLC_NEW(&scratch, bool, corpus->keys.count),
                       .writers = MLC_NEW(&scratch, Writer, ctx->threads)};
    if (!rows || !fitting.numbers || !fitting.is_wanted || !fitting.writers)
        return false;
    for (int i = 0; i < ctx->threads; i++) {
        fitting.writers[i].tokens.arena = fitting.writers[i].vectorizer.arena = &scratch;
        fitting.writers[i].entries.seals = request->seals_matrix;
        fitting.writers[i].vectorizer.shares_all_words = corpus->source.shares_all_words;
    }
    if (!count_rows(&fitting) || (keeps_any(&fitting) && !flag_further_words(&fitting)))
        return false;
    if (request->labels &&
        !mlc_fit_term_weights(&scratch, corpus, request->texts.ids, request->labels,
                              request->label_count, &fitting.weights))
        return false;
    if (!build_model(&fitting, model_arena))
        return false;
    uint32_t columns = fit->tfidf.feature_count;
    fit->matrix = (MlcMatrix){rows, request->texts.count, columns, {0}};
    fit->further = (MlcMatrix){rows + request->texts.count, request->further.count, columns, {0}};
    return mlc_parallel(ctx, mlc_divide_up(total, BATCH_ROWS), write_batch, &fitting);
}

bool mlc_fit_tfidf_to_texts(const MlcCorpusSource *source, MlcSpan span, MlcArena *model_arena,
                            MlcArena *matrix_arena, MlcTfidfFit *fit)
{
    MLC_SCRATCH(scratch, model_arena->ctx);
    MlcCorpus corpus;
    uint32_t *all = MLC_NEW(&scratch, uint32_t, source->count);
    if (!all || !mlc_read_corpus(&scratch, source, span, &corpus))
        return false;
    for (uint32_t i = 0; i < source->count; i++)
        all[i] = i;
    return mlc_fit_tfidf(&(MlcTfidfRequest){&corpus, .texts = {all, source->count}}, model_arena,
                         matrix_arena, fit);
}
