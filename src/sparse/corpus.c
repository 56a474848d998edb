/*
 * The texts are read a segment at a time. Each thread numbers the segment's features in a table of
 * its own. The tables are then merged, and the rows rewritten with the corpus's numbers.
 *
 * Most word pairs occur once, and all of them would outgrow any memory. So a pair that needs
 * several rows must find two of them in one segment.
 */
#include "sparse/corpus.h"

#include "base/key_table.h"
#include "base/order.h"
#include "base/parallel.h"
#include "sparse/tfidf.h"
#include "text/words.h"

#define SEGMENT_BYTES ((size_t)16 << 20)
#define BATCH_ROWS 128
#define PREFETCH_AHEAD 16

typedef struct Count {
    uint32_t feature, count;
} Count;

typedef struct Numbering {
    MlcKeyTable table;
    MLC_VECTOR(uint64_t) keys; /* by number */
    MlcIds row_counts;
} Numbering;

typedef struct Reader {
    _Alignas(MLC_CACHE_LINE) MlcTokens tokens;
    MlcVectorizer vectorizer;
    MlcPool kept;

    /* For one segment. */
    Numbering own;
    MlcIds renumbered; /* by own number */
    MlcPool counted;
} Reader;

typedef struct Reading {
    MlcArena *arena, *scratch;
    MlcCorpus *corpus;
    MlcKeyTable known; /* of the corpus's features, from the second segment on */
    Reader *readers;

    MlcArena *segment_arena;
    MlcRange segment;
    Count **counts; /* by row of the segment */
    uint16_t *batch_readers;
} Reading;

static bool make_room(MlcArena *scratch, Numbering *numbering, size_t more)
{
    size_t most = numbering->table.count + more;
    return mlc_key_table_reserve(scratch, &numbering->table, more) &&
           MLC_RESERVE(scratch, &numbering->keys, most) &&
           MLC_RESERVE(scratch, &numbering->row_counts, most);
}

static void number_keys(Numbering *numbering, const uint64_t *keys, size_t count, uint32_t *ids)
{
    MlcKeyTable table = numbering->table;
    uint64_t *numbered = numbering->keys.items;
    for (size_t i = 0; i < MLC_MIN(count, PREFETCH_AHEAD); i++)
        __builtin_prefetch(mlc_key_table_home(&table, keys[i]));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            mlc_key_table_home(&table, keys[MLC_MIN(i + PREFETCH_AHEAD, count - 1)]));
        /* Without a branch, since it is a toss-up whether a pair is new. */
        MlcKeySlot *slot = mlc_key_table_probe(&table, keys[i]);
        uint32_t is_new = slot->id_plus_one == 0;
        numbered[table.count] = slot->key = keys[i];
        table.count += is_new;
        slot->id_plus_one |= table.count & (0U - is_new);
        ids[i] = slot->id_plus_one - 1;
    }
    numbering->table = table;
}

static bool read_text(const Reading *reading, Reader *reader, size_t index)
{
    const MlcCorpusSource *source = &reading->corpus->source;
    MlcVectorizer *vectorizer = &reader->vectorizer;
    if (!mlc_read_words(&reader->tokens, source->texts[index]) ||
        !mlc_start_row(vectorizer, &source->spec, &reader->tokens))
        return false;
    size_t key_count = vectorizer->features.keys.count;
    if (!make_room(reading->scratch, &reader->own, key_count) ||
        !MLC_RESERVE(reading->scratch, &vectorizer->counts, reader->own.keys.capacity))
        return false;
    number_keys(&reader->own, vectorizer->features.keys.items, key_count, vectorizer->ids.items);

    uint32_t *ids = vectorizer->ids.items, *row_counts = reader->own.row_counts.items;
    uint8_t *counts = vectorizer->counts.items;
    uint32_t distinct = mlc_count_features(ids, key_count, counts);
    Count *row = mlc_pool_take(reading->segment_arena, &reader->counted, distinct * sizeof(*row));
    if (!row)
        return false;
    for (uint32_t i = 0; i < distinct; i++) {
        row[i] = (Count){ids[i], counts[ids[i]]};
        counts[ids[i]] = 0;
        row_counts[ids[i]]++;
    }
    reading->counts[index - reading->segment.from] = row;
    reading->corpus->rows[index].count = distinct;
    return true;
}

static MlcRange rows_of(const Reading *reading, size_t batch)
{
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, reading->segment.to - reading->segment.from);
    return (MlcRange){reading->segment.from + rows.from, reading->segment.from + rows.to};
}

static bool read_batch(void *context, size_t batch, int worker)
{
    const Reading *reading = context;
    MlcContext *ctx = reading->arena->ctx;
    reading->batch_readers[batch] = (uint16_t)worker;
    MlcRange rows = rows_of(reading, batch);
    for (size_t row = rows.from; row < rows.to; row++) {
        if (!mlc_poll(ctx) || !read_text(reading, &reading->readers[worker], row))
            return false;
    }
    mlc_advance(ctx, rows.to - rows.from);
    return true;
}

/* Adds a reader's counts to the first reader's. renumbered then holds the numbers used there. */
static bool merge_reader(MlcArena *scratch, Numbering *first, const Reader *reader)
{
    enum {
        STEP = 4096
    };
    const Numbering *own = &reader->own;
    for (size_t from = 0; from < own->table.count; from += STEP) {
        size_t count = MLC_MIN(STEP, own->table.count - from);
        if (!mlc_poll(scratch->ctx) || !make_room(scratch, first, count))
            return false;
        number_keys(first, own->keys.items + from, count, reader->renumbered.items + from);
        for (size_t id = from; id < from + count; id++)
            first->row_counts.items[reader->renumbered.items[id]] += own->row_counts.items[id];
    }
    return true;
}

static bool merge_readers(const Reading *reading)
{
    for (int i = reading->arena->ctx->threads - 1; i >= 0; i--) {
        Reader *reader = &reading->readers[i];
        if (!MLC_RESERVE(reading->scratch, &reader->renumbered, reader->own.table.count) ||
            (i > 0 && !merge_reader(reading->scratch, &reading->readers[0].own, reader)))
            return false;
    }
    return true;
}

static bool index_known_features(Reading *reading)
{
    const MlcCorpus *corpus = reading->corpus;
    MlcKeyTable *known = &reading->known;
    if (!mlc_key_table_reserve(reading->scratch, known, corpus->keys.count - known->count))
        return false;
    for (size_t feature = known->count; feature < corpus->keys.count; feature++) {
        if (!mlc_poll_at(reading->arena->ctx, feature))
            return false;
        (void)mlc_key_table_add(known, corpus->keys.items[feature]);
    }
    return true;
}

typedef MLC_VECTOR(MlcSortItem) NewFeatures; /* a key, its rows inverted, and its own number */

/* Renumbers the first reader's features that the corpus has, and lists those that it lacks. */
static bool find_new_features(const Reading *reading, NewFeatures *found)
{
    const Reader *first = &reading->readers[0];
    const uint64_t *keys = first->own.keys.items;
    const MlcCorpus *corpus = reading->corpus;
    bool is_whole = reading->segment.to - reading->segment.from == corpus->source.count;
    uint32_t count = first->own.table.count, needed[MLC_FEATURE_KINDS];
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        /* A word that only a label's text has is kept whatever its rows: see MlcTfidfRequest. */
        uint32_t most = kind == MLC_FEATURE_WORD ? 1
                        : is_whole               ? UINT32_MAX
                                                 : 1 + (kind == MLC_FEATURE_PAIR);
        needed[kind] = MLC_MIN(corpus->source.min_rows[kind], most);
    }
    for (uint32_t id = 0; id < count; id++) {
        __builtin_prefetch(
            mlc_key_table_home(&reading->known, keys[MLC_MIN(id + PREFETCH_AHEAD, count - 1)]));
        uint32_t rows = first->own.row_counts.items[id];
        uint32_t feature = mlc_key_table_probe(&reading->known, keys[id])->id_plus_one - 1;
        first->renumbered.items[id] = feature;
        if (feature != MLC_NO_ID)
            corpus->row_counts.items[feature] += rows;
        else if (rows >= needed[mlc_feature_kind(keys[id])] &&
                 !MLC_PUSH(reading->segment_arena, found, (MlcSortItem){keys[id], ~rows, id}))
            return false;
        if (!mlc_poll_at(reading->arena->ctx, id))
            return false;
    }
    return true;
}

static bool add_features(Reading *reading)
{
    MlcCorpus *corpus = reading->corpus;
    NewFeatures found = {0};
    if (!index_known_features(reading) || !find_new_features(reading, &found) ||
        !mlc_sort_items(reading->arena->ctx, found.items, found.count))
        return false;
    size_t total = MLC_MIN(corpus->keys.count + found.count, MLC_MAX_CORPUS_FEATURES);
    if (!MLC_RESERVE(reading->arena, &corpus->keys, total) ||
        !MLC_RESERVE(reading->arena, &corpus->row_counts, total))
        return false;
    uint32_t *renumbered = reading->readers[0].renumbered.items;
    for (size_t i = 0; i < found.count && corpus->keys.count < total; i++) {
        renumbered[found.items[i].payload] = (uint32_t)corpus->keys.count;
        corpus->keys.items[corpus->keys.count++] = found.items[i].minor;
        corpus->row_counts.items[corpus->row_counts.count++] = ~found.items[i].major;
    }
    for (int i = 1; i < reading->arena->ctx->threads; i++) {
        const Reader *reader = &reading->readers[i];
        for (uint32_t id = 0; id < reader->own.table.count; id++)
            reader->renumbered.items[id] = renumbered[reader->renumbered.items[id]];
    }
    return true;
}

static bool keep_batch(void *context, size_t batch, int worker)
{
    const Reading *reading = context;
    const uint32_t *renumbered = reading->readers[reading->batch_readers[batch]].renumbered.items;
    Reader *keeper = &reading->readers[worker];
    MlcRange rows = rows_of(reading, batch);
    for (size_t index = rows.from; index < rows.to; index++) {
        MlcList *row = &reading->corpus->rows[index];
        const Count *counts = reading->counts[index - reading->segment.from];
        if (!MLC_RESERVE(reading->scratch, &keeper->vectorizer.ids, row->count))
            return false;
        uint32_t *entries = keeper->vectorizer.ids.items, kept = 0;
        for (uint32_t i = 0; i < row->count; i++) {
            uint32_t feature = renumbered[counts[i].feature];
            entries[kept] = feature << MLC_COUNT_BITS | counts[i].count;
            kept += feature != MLC_NO_ID;
        }
        *row = (MlcList){
            mlc_pool_copy(reading->arena, &keeper->kept, entries, kept * sizeof(*entries)), kept};
        if (!row->ids)
            return false;
    }
    return true;
}

static void forget_segment(Reader *reader)
{
    Numbering *own = &reader->own;
    for (uint32_t id = 0; id < own->table.count; id++)
        own->row_counts.items[id] = 0;
    mlc_key_table_clear(&own->table);
    reader->counted = (MlcPool){0};
}

static bool read_segment(Reading *reading)
{
    MlcContext *ctx = reading->arena->ctx;
    const MlcCorpusSource *source = &reading->corpus->source;
    MlcRange *segment = &reading->segment;
    segment->from = segment->to;
    for (size_t bytes = 0; segment->to < source->count && bytes < SEGMENT_BYTES; segment->to++)
        bytes += source->texts[segment->to].length;
    for (int i = 0; i < ctx->threads; i++)
        forget_segment(&reading->readers[i]);
    mlc_arena_release(reading->segment_arena);

    size_t rows = segment->to - segment->from, batches = mlc_divide_up(rows, BATCH_ROWS);
    reading->counts = MLC_NEW(reading->segment_arena, Count *, rows);
    reading->batch_readers = MLC_NEW(reading->segment_arena, uint16_t, batches);
    return reading->counts && reading->batch_readers &&
           mlc_parallel(ctx, batches, read_batch, reading) && merge_readers(reading) &&
           add_features(reading) && mlc_parallel(ctx, batches, keep_batch, reading);
}

bool mlc_read_corpus(MlcArena *arena, const MlcCorpusSource *source, MlcSpan span,
                     MlcCorpus *corpus)
{
    MlcContext *ctx = arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    MLC_SCRATCH(segment_arena, ctx);
    *corpus = (MlcCorpus){.source = *source, .rows = MLC_NEW(arena, MlcList, source->count)};
    Reading reading = {arena, &scratch, corpus, .readers = MLC_NEW(&scratch, Reader, ctx->threads),
                       .segment_arena = &segment_arena};
    if (!corpus->rows || !reading.readers)
        return false;
    for (int i = 0; i < ctx->threads; i++) {
        reading.readers[i].tokens.arena = reading.readers[i].vectorizer.arena = &scratch;
        reading.readers[i].kept.seals = true;
        reading.readers[i].vectorizer.shares_all_words = source->shares_all_words;
    }
    mlc_begin_phase(ctx, "reading the text", span, source->count);
    while (reading.segment.to < source->count) {
        if (!read_segment(&reading))
            return false;
    }
    return true;
}
