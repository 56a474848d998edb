/*
 * Each thread reads its batches once, numbering features in a table of its own. The tables are
 * then merged, the features renumbered by how common they are, and the rows rewritten in place.
 */
#include "sparse/tfidf_fit.h"

#include <math.h>

#include "base/key_table.h"
#include "base/order.h"
#include "base/parallel.h"
#include "text/words.h"
#include "text/fields.h"

#define BATCH_ROWS 128
#define PREFETCH_AHEAD 16

/* The idf of a feature that every row has. Above 0, so that a single row can be learnt from. */
#define IDF_FLOOR 0.5

typedef struct Reader {
    _Alignas(MLC_CACHE_LINE) MlcTokens tokens;
    MlcVectorizer vectorizer;
    MlcPool entries;
    MlcKeyTable table;
    MLC_VECTOR(uint64_t) keys; /* by local number, as are the next two */
    MlcIds row_counts;
    uint32_t *renumbered;
} Reader;

typedef struct Fitting {
    const MlcTfidfCorpus *corpus;
    MlcArena *scratch, *matrix_arena;
    MlcMatrix *matrix;
    MlcTfidf *tfidf;
    Reader *readers;
    uint16_t *batch_readers;
} Fitting;

static bool make_room(MlcArena *scratch, Reader *reader, size_t more)
{
    size_t most = reader->table.count + more;
    return mlc_key_table_reserve(scratch, &reader->table, more) &&
           MLC_RESERVE(scratch, &reader->keys, most) &&
           MLC_RESERVE(scratch, &reader->row_counts, most) &&
           MLC_RESERVE(scratch, &reader->vectorizer.counts, most);
}

static void number_keys(Reader *reader, const uint64_t *keys, size_t count, uint32_t *ids)
{
    MlcKeyTable table = reader->table;
    for (size_t i = 0; i < MLC_MIN(count, PREFETCH_AHEAD); i++)
        __builtin_prefetch(mlc_key_table_home(&table, keys[i]));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            mlc_key_table_home(&table, keys[MLC_MIN(i + PREFETCH_AHEAD, count - 1)]));
        uint32_t known = table.count;
        ids[i] = mlc_key_table_add(&table, keys[i])->id_plus_one - 1;
        if (table.count > known)
            reader->keys.items[known] = keys[i];
    }
    reader->table = table;
}

static bool read_text(const Fitting *fitting, Reader *reader, size_t index)
{
    MlcVectorizer *vectorizer = &reader->vectorizer;
    if (!mlc_read_words(&reader->tokens, fitting->corpus->texts[index]) ||
        !mlc_start_row(vectorizer, &fitting->corpus->spec, &reader->tokens))
        return false;
    size_t key_count = vectorizer->features.keys.count;
    if (!make_room(fitting->scratch, reader, key_count))
        return false;
    number_keys(reader, vectorizer->features.keys.items, key_count, vectorizer->ids.items);

    const MlcEntry *entries = vectorizer->entries.items;
    uint32_t count = mlc_count_features(vectorizer->ids.items, key_count, vectorizer->counts.items,
                                        vectorizer->entries.items);
    MlcEntry *kept = mlc_pool_take(fitting->matrix_arena, &reader->entries, count * sizeof(*kept));
    if (!kept)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        kept[i] = entries[i];
        reader->row_counts.items[entries[i].column]++;
    }
    fitting->matrix->rows[index] = (MlcSparseRow){kept, count};
    return true;
}

static bool read_batch(void *context, size_t batch, int worker)
{
    const Fitting *fitting = context;
    MlcContext *ctx = fitting->scratch->ctx;
    fitting->batch_readers[batch] = (uint16_t)worker;
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, fitting->corpus->count);
    for (size_t row = rows.from; row < rows.to; row++) {
        if (!mlc_poll(ctx) || !read_text(fitting, &fitting->readers[worker], row))
            return false;
    }
    mlc_advance(ctx, 1);
    return true;
}

/* Adds a reader's counts to the first reader's. renumbered then holds the numbers used there. */
static bool merge_reader(MlcArena *scratch, Reader *first, Reader *reader)
{
    enum {
        STEP = 4096
    };
    mlc_free(scratch, reader->table.slots);
    for (size_t from = 0; from < reader->table.count; from += STEP) {
        size_t count = MLC_MIN(STEP, reader->table.count - from);
        if (!mlc_poll(scratch->ctx) || !make_room(scratch, first, count))
            return false;
        number_keys(first, reader->keys.items + from, count, reader->renumbered + from);
        for (size_t id = from; id < from + count; id++)
            first->row_counts.items[reader->renumbered[id]] += reader->row_counts.items[id];
    }
    return true;
}

static bool merge_readers(const Fitting *fitting)
{
    Reader *first = &fitting->readers[0];
    for (int i = fitting->scratch->ctx->threads - 1; i >= 0; i--) {
        Reader *reader = &fitting->readers[i];
        reader->renumbered = MLC_NEW(fitting->scratch, uint32_t, reader->table.count);
        if (!reader->renumbered || (i > 0 && !merge_reader(fitting->scratch, first, reader)))
            return false;
    }
    mlc_free(fitting->scratch, first->table.slots);
    return true;
}

static bool is_kept(const MlcTfidfCorpus *corpus, const Reader *reader, uint32_t id)
{
    return reader->row_counts.items[id] >=
           corpus->min_rows[mlc_feature_kind(reader->keys.items[id])];
}

/* The kept features, commonest first. Each one's payload is its number in the first reader. */
static MlcSortItem *rank_features(const Fitting *fitting, uint32_t *count)
{
    const Reader *first = &fitting->readers[0];
    *count = 0;
    for (uint32_t id = 0; id < first->table.count; id++)
        *count += is_kept(fitting->corpus, first, id);
    MlcSortItem *ranked = MLC_NEW(fitting->scratch, MlcSortItem, *count);
    if (!ranked)
        return NULL;
    for (uint32_t id = 0, kept = 0; id < first->table.count; id++) {
        first->renumbered[id] = MLC_NO_ID;
        if (is_kept(fitting->corpus, first, id))
            ranked[kept++] = (MlcSortItem){first->keys.items[id], ~first->row_counts.items[id], id};
    }
    return mlc_sort_items(fitting->scratch->ctx, ranked, *count) ? ranked : NULL;
}

/* A feature's kind rides in the top bits of its new number until the rows are rewritten. */
#define KIND_SHIFT 30
_Static_assert(MLC_MAX_FEATURES <= 1U << KIND_SHIFT, "a number and a kind fit in 32 bits");

static bool build_model(const Fitting *fitting, MlcArena *arena)
{
    uint32_t count;
    const MlcSortItem *ranked = rank_features(fitting, &count);
    uint64_t *keys = MLC_NEW(fitting->scratch, uint64_t, count);
    float *idf = MLC_NEW(arena, float, count);
    MlcFeatureSpec *spec = MLC_NEW(arena, MlcFeatureSpec, 1);
    if (!ranked || !keys || !idf || !spec)
        return false;

    uint32_t *renumbered = fitting->readers[0].renumbered;
    for (uint32_t feature = 0; feature < count; feature++) {
        const MlcSortItem *item = &ranked[feature];
        bool as_before = feature > 0 && item->major == item[-1].major;
        idf[feature] =
            as_before
                ? idf[feature - 1]
                : (float)(IDF_FLOOR + log((1.0 + fitting->corpus->count) / (1.0 + ~item->major)));
        keys[feature] = item->minor;
        renumbered[item->payload] = feature | (uint32_t)mlc_feature_kind(item->minor) << KIND_SHIFT;
    }
    for (int i = 1; i < arena->ctx->threads; i++) {
        const Reader *reader = &fitting->readers[i];
        for (uint32_t id = 0; id < reader->table.count; id++)
            reader->renumbered[id] = renumbered[reader->renumbered[id]];
    }
    *spec = fitting->corpus->spec;
    *fitting->tfidf = (MlcTfidf){.spec = spec, .idf = idf, .feature_count = count};
    return mlc_build_vocabulary(arena, keys, count, &fitting->tfidf->vocabulary);
}

static void rewrite_row(const MlcTfidf *tfidf, const uint32_t *renumbered, MlcSparseRow *row)
{
    uint32_t kind_ends[MLC_FEATURE_KINDS] = {0}, kept = 0;
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t feature = renumbered[row->entries[i].column];
        row->entries[kept] = (MlcEntry){feature % (1U << KIND_SHIFT), row->entries[i].value};
        kept += feature != MLC_NO_ID;
        kind_ends[feature >> KIND_SHIFT] = kept;
    }
    for (int kind = 1; kind < MLC_FEATURE_KINDS; kind++)
        kind_ends[kind] = MLC_MAX(kind_ends[kind], kind_ends[kind - 1]);
    row->count = kept;
    (void)mlc_weigh_row(tfidf, row->entries, kind_ends);
}

/* A feature's value depends on the fields that have it, so the text is read again. */
static bool rewrite_fields(const Fitting *fitting, Reader *reader, size_t index)
{
    MlcSparseRow *row = &fitting->matrix->rows[index], read;
    if (!mlc_poll(fitting->scratch->ctx) ||
        !mlc_read_words(&reader->tokens, fitting->corpus->texts[index]) ||
        !mlc_vectorize(&reader->vectorizer, fitting->tfidf, &reader->tokens, &read))
        return false;
    row->count = MLC_MIN(row->count, read.count);
    memcpy(row->entries, read.entries, row->count * sizeof(MlcEntry));
    return true;
}

static bool rewrite_batch(void *context, size_t batch, int worker)
{
    const Fitting *fitting = context;
    const Reader *reader = &fitting->readers[fitting->batch_readers[batch]];
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, fitting->corpus->count);
    for (size_t row = rows.from; row < rows.to; row++) {
        if (!mlc_has_fields(fitting->corpus->texts[row]))
            rewrite_row(fitting->tfidf, reader->renumbered, &fitting->matrix->rows[row]);
        else if (!rewrite_fields(fitting, &fitting->readers[worker], row))
            return false;
    }
    return true;
}

bool mlc_fit_tfidf(const MlcTfidfCorpus *corpus, MlcSpan span, MlcArena *model_arena,
                   MlcTfidf *tfidf, MlcArena *matrix_arena, MlcMatrix *matrix)
{
    MlcContext *ctx = model_arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    size_t batches = mlc_divide_up(corpus->count, BATCH_ROWS);
    *matrix =
        (MlcMatrix){MLC_NEW(matrix_arena, MlcSparseRow, corpus->count), corpus->count, 0, {0}};
    Fitting fitting = {
        .corpus = corpus,
        .scratch = &scratch,
        .matrix_arena = matrix_arena,
        .matrix = matrix,
        .tfidf = tfidf,
        .readers = MLC_NEW(&scratch, Reader, ctx->threads),
        .batch_readers = MLC_NEW(&scratch, uint16_t, batches),
    };
    if (!matrix->rows || !fitting.readers || !fitting.batch_readers)
        return false;
    for (int i = 0; i < ctx->threads; i++) {
        fitting.readers[i].tokens.arena = fitting.readers[i].vectorizer.arena = &scratch;
        fitting.readers[i].vectorizer.shares_all_words = corpus->shares_all_words;
    }

    mlc_begin_phase(ctx, "reading the text", mlc_subspan(span, 0, 0.8), batches);
    if (!mlc_parallel(ctx, batches, read_batch, &fitting) || !merge_readers(&fitting) ||
        !build_model(&fitting, model_arena))
        return false;
    matrix->column_count = tfidf->feature_count;
    return mlc_parallel(ctx, batches, rewrite_batch, &fitting);
}
