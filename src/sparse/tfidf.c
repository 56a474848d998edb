#include "sparse/tfidf.h"

#include <math.h>

#include "base/bits.h"
#include "base/cpu.h"

/* These keep every row's length finite and above zero, whatever an image holds. */
#define MIN_IDF 1e-3F
#define MAX_IDF 1e3F

/* What a text without a known word needs. Four characters in a row make three pieces. */
#define MIN_KNOWN_PIECES 3
#define PIECES_PER_KNOWN 10

/* Of a field's words as words of that field, against their 1 as words. */
#define OWN_WORDS_WEIGHT 0.3F

/* A field whose words are as long as this many times the rarest word has a row of length 1. */
#define USUAL_FIELD_LENGTH 3

/* In a shorter field, most words are leading ones. */
#define LEADING_WORDS_ONE_IN 3

bool mlc_write_tfidf(MlcImageWriter *writer, const MlcTfidf *tfidf)
{
    return mlc_add_section(writer, "features", 0, tfidf->spec, sizeof(*tfidf->spec)) &&
           mlc_add_section(writer, "idf", 0, tfidf->idf, tfidf->feature_count * sizeof(float)) &&
           mlc_write_vocabulary(writer, &tfidf->vocabulary);
}

bool mlc_read_tfidf(const MlcImageReader *reader, MlcTfidf *tfidf)
{
    size_t count;
    tfidf->spec = mlc_read_exact(reader, "features", 0, sizeof(MlcFeatureSpec), 1);
    tfidf->idf = mlc_read_array(reader, "idf", 0, sizeof(float), &count);
    if (!tfidf->spec || !tfidf->idf)
        return false;
    if (!mlc_feature_spec_is_valid(tfidf->spec))
        return MLC_DAMAGED(reader->ctx, "features");
    if (count > MLC_MAX_FEATURES ||
        (reader->untrusted && !mlc_all_within(tfidf->idf, count, MIN_IDF, MAX_IDF)))
        return MLC_DAMAGED(reader->ctx, "idf");
    tfidf->feature_count = (uint32_t)count;
    return mlc_read_vocabulary(reader, tfidf->feature_count, &tfidf->vocabulary);
}

static bool make_room(MlcVectorizer *vectorizer)
{
    size_t most = vectorizer->features.keys.count + 1;
    return MLC_RESERVE(vectorizer->arena, &vectorizer->ids, most) &&
           MLC_RESERVE(vectorizer->arena, &vectorizer->entries, most);
}

static bool extract_field_features(MlcVectorizer *vectorizer, const MlcFeatureSpec *spec,
                                   const MlcTokens *tokens)
{
    MlcArena *arena = vectorizer->arena;
    MlcFeatureKeys *all = &vectorizer->features, *some = &vectorizer->value_features;
    all->keys.count = 0;
    for (size_t i = 0; i < tokens->fields.count; i++) {
        MlcTokens words = mlc_words_of_value(tokens, i);
        bool has_own_keys = words.list.count == 0 || !vectorizer->shares_all_words;
        if (!mlc_extract_features(arena, spec, &words, some) ||
            (has_own_keys && !mlc_add_value_keys(arena, tokens, i, some)) ||
            !MLC_RESERVE(arena, &all->keys, all->keys.count + some->keys.count))
            return false;
        memcpy(all->keys.items + all->keys.count, some->keys.items,
               some->keys.count * sizeof(uint64_t));
        all->keys.count += some->keys.count;
    }
    return true;
}

bool mlc_start_row(MlcVectorizer *vectorizer, const MlcFeatureSpec *spec, const MlcTokens *tokens)
{
    bool is_extracted =
        tokens->fields.count > 0
            ? extract_field_features(vectorizer, spec, tokens)
            : mlc_extract_features(vectorizer->arena, spec, tokens, &vectorizer->features);
    return is_extracted && make_room(vectorizer);
}

uint32_t mlc_count_features(uint32_t *ids, size_t id_count, uint8_t *counts)
{
    uint32_t distinct = 0;
    for (size_t i = 0; i < id_count; i++) {
        uint32_t id = ids[i];
        uint8_t count = counts[id];
        ids[distinct] = id;
        distinct += count == 0;
        counts[id] = (uint8_t)(count + (count < UINT8_MAX));
    }
    return distinct;
}

/* Lists the distinct ids, each with its term frequency. Returns how many. */
static uint32_t list_terms(MlcVectorizer *vectorizer, size_t from, size_t to, MlcEntry *entries)
{
    uint32_t *ids = vectorizer->ids.items + from;
    uint8_t *counts = vectorizer->counts.items;
    uint32_t distinct = mlc_count_features(ids, to - from, counts);
    for (uint32_t i = 0; i < distinct; i++) {
        entries[i] = (MlcEntry){ids[i], mlc_term_frequency(counts[ids[i]])};
        counts[ids[i]] = 0;
    }
    return distinct;
}

float mlc_weigh_row(const MlcTfidf *tfidf, MlcEntry *entries,
                    const uint32_t kind_ends[MLC_FEATURE_KINDS])
{
    const float *idf = tfidf->idf;
    float scales[MLC_FEATURE_KINDS], row_squares = 0, word_squares = 0;
    uint32_t at = 0;
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        float squares = 0, weight = tfidf->spec->weights[kind];
        for (; at < kind_ends[kind]; at++) {
            entries[at].value *= idf[entries[at].column];
            squares += entries[at].value * entries[at].value;
        }
        word_squares = kind == MLC_FEATURE_WORD ? squares : word_squares;
        /* A text with a handful of pairs or prefixes, as Chinese has, must not lean on them. */
        float length =
            sqrtf(kind == MLC_FEATURE_LEADING ? squares : MLC_MAX(squares, word_squares));
        scales[kind] = squares > 0 ? weight / length : 0;
        row_squares += squares * scales[kind] * scales[kind];
    }
    float row_scale = row_squares > 0 ? 1 / sqrtf(row_squares) : 0;
    at = 0;
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        for (float scale = scales[kind] * row_scale; at < kind_ends[kind]; at++)
            entries[at].value *= scale;
    }
    return sqrtf(word_squares);
}

/* Finds the known features, kind after kind, and starts loading what is kept about each. */
static void find_features(MlcVectorizer *vectorizer, const MlcTfidf *tfidf,
                          size_t kind_ends[MLC_FEATURE_KINDS])
{
    const MlcFeatureKeys *features = &vectorizer->features;
    uint32_t *ids = vectorizer->ids.items;
    mlc_prefetch_features(&tfidf->vocabulary, features->keys.items, features->keys.count);
    size_t start = 0, known = 0;
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        known += MLC_PICK_KERNEL(vectorizer->arena->ctx, mlc_find_features_avx2,
                                 mlc_find_features_portable)(
            &tfidf->vocabulary, features->keys.items + start, features->kind_ends[kind] - start,
            ids + known);
        kind_ends[kind] = known;
        start = features->kind_ends[kind];
    }
    const uint8_t *counts = vectorizer->counts.items;
    const uint64_t *needed_next = vectorizer->needed_next;
    for (size_t i = 0; i < known; i++) {
        __builtin_prefetch(&counts[ids[i]]);
        __builtin_prefetch(&tfidf->idf[ids[i]]);
        if (needed_next)
            __builtin_prefetch(&needed_next[ids[i]]);
    }
}

/* Nearly any text shares a piece or two with the rows, which scaling would make all of its row. */
static bool has_only_stray_pieces(const MlcFeatureKeys *features,
                                  const size_t id_ends[MLC_FEATURE_KINDS])
{
    size_t pieces = features->kind_ends[MLC_FEATURE_PREFIX] - features->kind_ends[MLC_FEATURE_PAIR];
    size_t known = id_ends[MLC_FEATURE_PREFIX];
    return id_ends[MLC_FEATURE_PAIR] == 0 &&
           (known < MIN_KNOWN_PIECES || known * PIECES_PER_KNOWN < pieces);
}

static bool vectorize_words(MlcVectorizer *vectorizer, const MlcTfidf *tfidf,
                            const MlcTokens *tokens, MlcSparseRow *row, float *length)
{
    *length = 0;
    if (!mlc_start_row(vectorizer, tfidf->spec, tokens) ||
        !MLC_RESERVE(vectorizer->arena, &vectorizer->counts, tfidf->feature_count))
        return false;
    size_t id_ends[MLC_FEATURE_KINDS];
    find_features(vectorizer, tfidf, id_ends);

    MlcEntry *entries = vectorizer->entries.items;
    *row = (MlcSparseRow){entries, 0};
    if (tfidf->spec->prefix_chars == MLC_PIECES &&
        has_only_stray_pieces(&vectorizer->features, id_ends))
        return true;
    uint32_t kind_ends[MLC_FEATURE_KINDS], count = 0;
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        size_t start = kind > 0 ? id_ends[kind - 1] : 0;
        count += list_terms(vectorizer, start, id_ends[kind], entries + count);
        kind_ends[kind] = count;
    }
    *length = mlc_weigh_row(tfidf, entries, kind_ends);
    row->count = count;
    return true;
}

static MlcSparseRow weigh_embedding(MlcVectorizer *vectorizer, const MlcTfidf *tfidf,
                                    const float *numbers)
{
    const MlcFeatureKeys *features = &vectorizer->features;
    MlcSparseRow row = {vectorizer->entries.items, 0};
    mlc_prefetch_features(&tfidf->vocabulary, features->keys.items, features->keys.count);
    for (size_t i = 0; i < features->keys.count; i++) {
        MlcEntry *entry = &row.entries[row.count];
        entry->value = fabsf(numbers[i]);
        row.count += entry->value > 0 &&
                     mlc_find_features_portable(&tfidf->vocabulary, features->keys.items + i, 1,
                                                &entry->column);
    }
    return row;
}

/* It divides weight by the row's length. */
static MlcSparseRow weigh_values(MlcVectorizer *vectorizer, const MlcTfidf *tfidf, float *weight)
{
    MlcFeatureKeys *features = &vectorizer->features;
    size_t id_ends[MLC_FEATURE_KINDS];
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++)
        features->kind_ends[kind] = features->keys.count;
    find_features(vectorizer, tfidf, id_ends);
    MlcSparseRow row = {vectorizer->entries.items, 0};
    row.count = list_terms(vectorizer, 0, id_ends[0], row.entries);
    float squares = 0;
    for (uint32_t i = 0; i < row.count; i++) {
        row.entries[i].value *= tfidf->idf[row.entries[i].column];
        squares += row.entries[i].value * row.entries[i].value;
    }
    *weight /= squares > 0 ? sqrtf(squares) : 1;
    return row;
}

/*
 * At full length, a field that says only "all products" would count as much as one that says much.
 * Unscaled, a long one would drown the others. So its weight goes with the root of its length.
 */
static bool add_shared_words(MlcVectorizer *vectorizer, const MlcTfidf *tfidf,
                             const MlcTokens *tokens, size_t value, float *weight)
{
    MlcTokens words = mlc_words_of_value(tokens, value);
    MlcFeatureSpec spec = *tfidf->spec;
    MlcTfidf own = *tfidf;
    own.spec = &spec;
    if (value > 0 || words.list.count / LEADING_WORDS_ONE_IN < spec.leading_words)
        spec.weights[MLC_FEATURE_LEADING] = 0;
    MlcSparseRow row;
    float length;
    if (!vectorize_words(vectorizer, &own, &words, &row, &length))
        return false;
    /* With only pieces, it counts as one rare word. */
    float rare_words = length > 0 ? length / tfidf->idf[tfidf->feature_count - 1] : 1;
    *weight *= sqrtf(rare_words / USUAL_FIELD_LENGTH);
    return mlc_add_to_row_sum(vectorizer->arena, &vectorizer->sum, row, *weight);
}

bool mlc_add_field_row(MlcVectorizer *vectorizer, const MlcTfidf *tfidf, const MlcTokens *tokens,
                       size_t first, float weight)
{
    MlcArena *arena = vectorizer->arena;
    const MlcFieldValue *value = &tokens->fields.items[first].value;
    MlcSparseRow row;
    if (value->kind == MLC_VALUE_WORDS) {
        if (!add_shared_words(vectorizer, tfidf, tokens, first, &weight))
            return false;
        if (vectorizer->shares_all_words)
            return true;
        weight *= OWN_WORDS_WEIGHT;
    }
    bool is_embedding = value->kind == MLC_VALUE_EMBEDDING;
    size_t end = is_embedding ? first + 1 : mlc_end_of_field(tokens, first);
    vectorizer->features.keys.count = 0;
    for (size_t i = first; i < end; i++) {
        if (!mlc_add_value_keys(arena, tokens, i, &vectorizer->features))
            return false;
    }
    if (!make_room(vectorizer) || !MLC_RESERVE(arena, &vectorizer->counts, tfidf->feature_count))
        return false;
    row = is_embedding
              ? weigh_embedding(vectorizer, tfidf, tokens->numbers.items + value->first_number)
              : weigh_values(vectorizer, tfidf, &weight);
    return mlc_add_to_row_sum(arena, &vectorizer->sum, row, weight);
}

bool mlc_vectorize(MlcVectorizer *vectorizer, const MlcTfidf *tfidf, const MlcTokens *tokens,
                   MlcSparseRow *row)
{
    float length;
    if (tokens->fields.count == 0)
        return vectorize_words(vectorizer, tfidf, tokens, row, &length);
    mlc_start_row_sum(&vectorizer->sum);
    for (size_t i = 0; i < tokens->fields.count; i = mlc_end_of_field(tokens, i)) {
        if (!mlc_add_field_row(vectorizer, tfidf, tokens, i, tokens->fields.items[i].value.weight))
            return false;
    }
    if (!mlc_finish_row_sum(vectorizer->arena, &vectorizer->sum, row))
        return false;
    mlc_scale_row_to(*row, 1);
    return true;
}
