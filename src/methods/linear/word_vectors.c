#include "methods/linear/word_vectors.h"

#include <math.h>

#include "base/hash.h"
#include "nn/kernels/cpu_variants.h"
#include "text/fields.h"

/* A sum of a text's vectors then has a finite length. */
#define MAX_SCALE 1e9F

#define CACHED_WORDS 8192
#define MOST_CACHED_TOKENS 5

typedef struct MlcCachedWord {
    uint64_t hash;
    uint32_t count, ids[MOST_CACHED_TOKENS]; /* a count of 0 for none */
} CachedWord;

static bool add_word(MlcVectorReader *reader, MlcText word)
{
    MlcIds *ids = &reader->ids;
    uint64_t hash = mlc_hash_bytes(word.bytes, word.length);
    CachedWord *cached = &reader->cache[hash % CACHED_WORDS];
    if (cached->count > 0 && cached->hash == hash) {
        memcpy(ids->items + ids->count, cached->ids, sizeof(cached->ids));
        ids->count += cached->count;
        return true;
    }
    if (!mlc_read_bare_subwords(reader->subwords, word, reader->max_tokens, &reader->tokens))
        return false;
    uint32_t count = (uint32_t)reader->tokens.list.count, *added = ids->items + ids->count;
    for (uint32_t i = 0; i < count; i++)
        added[i] = (uint32_t)reader->tokens.list.items[i].id;
    ids->count += count;
    if (count <= MOST_CACHED_TOKENS) {
        *cached = (CachedWord){.hash = hash, .count = count};
        memcpy(cached->ids, added, count * sizeof(*added));
    }
    return true;
}

/* A word keeps the space before it, which some tokenizers read as part of it. */
static bool read_ids(MlcVectorReader *reader, MlcText text)
{
    MlcArena *arena = reader->tokens.arena;
    MlcIds *ids = &reader->ids;
    if (!reader->cache)
        reader->cache = MLC_NEW(arena, CachedWord, CACHED_WORDS);
    if (!reader->cache ||
        !MLC_RESERVE(arena, ids, 2 * (size_t)reader->max_tokens + MOST_CACHED_TOKENS))
        return false;
    ids->count = 0;
    text = mlc_field_prose(text);
    for (size_t start = 0, end; start < text.length && ids->count < reader->max_tokens;
         start = end) {
        const char *space = memchr(text.bytes + start + 1, ' ', text.length - start - 1);
        end = space ? (size_t)(space - text.bytes) : text.length;
        bool is_blank = end == start + 1 && text.bytes[start] == ' ';
        if (!is_blank && !add_word(reader, (MlcText){text.bytes + start, end - start}))
            return false;
    }
    ids->count = MLC_MIN(ids->count, reader->max_tokens);
    return true;
}

MLC_CPU_VARIANTS(add_vectors, (const MlcWordVectors *vectors, const MlcIds *ids, float *sum),
                 (vectors, ids, sum))
{
    size_t width = vectors->width;
    for (size_t i = 0; i < ids->count; i++) {
        for (size_t at = 0; at < width; at += MLC_CACHE_LINE)
            __builtin_prefetch(vectors->values + ids->items[i] * width + at);
    }
    for (size_t i = 0; i < ids->count; i++) {
        const int8_t *values = vectors->values + ids->items[i] * width;
        float scale = vectors->scales[ids->items[i]];
#pragma omp simd
        for (size_t j = 0; j < width; j++)
            sum[j] += scale * (float)values[j];
    }
}

bool mlc_sum_word_vectors(MlcVectorReader *reader, const MlcWordVectors *vectors, MlcText text,
                          float *sum)
{
    if (!read_ids(reader, text))
        return false;
    memset(sum, 0, vectors->width * sizeof(*sum));
    add_vectors(reader->tokens.arena->ctx, vectors, &reader->ids, sum);
    return true;
}

/* By token: how many of the texts have it. */
static const uint32_t *count_texts(MlcArena *arena, MlcVectorReader *reader, const MlcText *texts,
                                   uint32_t count)
{
    uint32_t *counts = MLC_NEW(arena, uint32_t, reader->subwords->size);
    uint32_t *last_texts = MLC_NEW(arena, uint32_t, reader->subwords->size); /* counting from 1 */
    if (!counts || !last_texts)
        return NULL;
    for (uint32_t text = 0; text < count; text++) {
        if (!mlc_poll(arena->ctx) || !read_ids(reader, texts[text]))
            return NULL;
        for (size_t i = 0; i < reader->ids.count; i++) {
            uint32_t token = reader->ids.items[i];
            counts[token] += last_texts[token] != text + 1;
            last_texts[token] = text + 1;
        }
    }
    return counts;
}

bool mlc_fit_word_vectors(MlcArena *arena, MlcVectorReader *reader, const MlcWeight *table,
                          const MlcText *texts, uint32_t count, MlcWordVectors *vectors)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t tokens = reader->subwords->size, width = table->columns;
    const uint32_t *text_counts = count_texts(&scratch, reader, texts, count);
    float *row = MLC_NEW(&scratch, float, width), *scales = MLC_NEW(arena, float, tokens);
    int8_t *values = mlc_alloc(arena, tokens, width);
    if (!text_counts || !row || !scales || !values)
        return false;
    for (uint32_t token = 0; token < tokens; token++) {
        if (!mlc_poll_at(scratch.ctx, token))
            return false;
        mlc_copy_weight_row(table, token, row);
        float peak = 0, idf = 1 + logf((1 + (float)count) / (1 + (float)text_counts[token]));
        for (uint32_t i = 0; i < width; i++)
            peak = MLC_MAX(peak, fabsf(row[i]));
        if (!isnormal(peak) || token == reader->subwords->unknown_id)
            continue;
        for (uint32_t i = 0; i < width; i++)
            values[(size_t)token * width + i] = (int8_t)lrintf(row[i] / peak * INT8_MAX);
        scales[token] = fminf(sqrtf(idf) * peak / INT8_MAX, MAX_SCALE);
    }
    *vectors = (MlcWordVectors){values, scales, width};
    return true;
}

bool mlc_write_word_vectors(MlcImageWriter *writer, const MlcWordVectors *vectors, uint32_t tokens)
{
    return mlc_add_section(writer, "linear.vectors", 0, vectors->values,
                           (size_t)tokens * vectors->width) &&
           mlc_add_section(writer, "linear.vector_scales", 0, vectors->scales,
                           tokens * sizeof(float));
}

bool mlc_read_word_vectors(const MlcImageReader *reader, uint32_t tokens, MlcWordVectors *vectors)
{
    vectors->values = mlc_read_exact(reader, "linear.vectors", 0, vectors->width, tokens);
    vectors->scales = mlc_read_exact(reader, "linear.vector_scales", 0, sizeof(float), tokens);
    if (!vectors->values || !vectors->scales)
        return false;
    return !reader->untrusted || mlc_all_within(vectors->scales, tokens, 0, MAX_SCALE) ||
           MLC_DAMAGED(reader->ctx, "linear.vector_scales");
}
