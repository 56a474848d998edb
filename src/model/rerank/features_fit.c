#include "base/lists.h"
#include "base/order.h"
#include "model/rerank/features.h"
#include "sparse/embedding.h"
#include "sparse/tfidf_fit.h"
#include "text/words.h"

/*
 * The feature index grows with the two options that say how much time it may take. A common word
 * says little, and a cap on its entries in an index bounds the time that it takes.
 */
#define CENTROID_ENTRIES(candidates) ((candidates)*8 / 5)
#define LABELS_PER_FEATURE(candidates) ((candidates) / 2)
#define ROWS_PER_FEATURE(neighbours) ((neighbours)*5)

/* Fewer rows may all lack the words of their label's name. */
#define FEW_ROWS 3

typedef struct Fitting {
    const MlcSample *sample;
    MlcImageWriter *writer;
    MlcArena *scratch;
    uint32_t candidates;
    MlcTfidf tfidf;
    MlcMatrix rows, label_texts;
} Fitting;

/* A label that only held-out rows have must stay unknown, or its name would always be right. */
static bool is_known(const MlcSample *sample, uint32_t label)
{
    return sample->support[label] > 0 || sample->space->is_listed[label];
}

/* The labels' texts count as rows, so that a word that only a name has is known too. */
static bool fit_features(Fitting *fitting, MlcSpan span)
{
    const MlcSample *sample = fitting->sample;
    uint32_t rows = sample->data.row_count, labels = sample->space->dictionary.count;
    MlcText *texts = MLC_NEW(fitting->scratch, MlcText, (size_t)rows + labels);
    if (!texts)
        return false;
    memcpy(texts, sample->data.texts, rows * sizeof(*texts));
    for (uint32_t label = 0; label < labels; label++)
        texts[rows + label] = is_known(sample, label) ? sample->space->texts[label] : (MlcText){0};
    MlcTfidfCorpus corpus = {
        .texts = texts,
        .count = rows + labels,
        .spec = {.weights = {[MLC_FEATURE_WORD] = 1,
                             [MLC_FEATURE_PREFIX] = 0.7F,
                             [MLC_FEATURE_LEADING] = 0.6F},
                 .prefix_chars = 5,
                 .leading_words = 12},
        .min_rows = {1, 2, 2, 2},
        .shares_all_words = true,
    };
    MlcMatrix all;
    if (!mlc_fit_tfidf(&corpus, span, fitting->writer->arena, &fitting->tfidf, fitting->scratch,
                       &all))
        return false;
    fitting->rows = (MlcMatrix){all.rows, rows, all.column_count, {0}};
    fitting->label_texts = (MlcMatrix){all.rows + rows, labels, all.column_count, {0}};
    return mlc_write_tfidf(fitting->writer, &fitting->tfidf);
}

static bool fit_centroids(const Fitting *fitting, MlcSpan span)
{
    MLC_SCRATCH(scratch, fitting->scratch->ctx);
    const MlcSample *sample = fitting->sample;
    MlcExamples examples = {&fitting->rows, sample->data.weights, sample->labels,
                            fitting->label_texts.row_count};
    MlcMatrix centroids;
    MlcLists packed;
    return mlc_embed_labels(&scratch, &examples, NULL, 1, CENTROID_ENTRIES(fitting->candidates),
                            span, &centroids) &&
           mlc_pack_rows(fitting->writer->arena, &centroids, &packed) &&
           mlc_write_lists(fitting->writer, "evidence.centroids", &packed);
}

static bool index_columns(const Fitting *fitting, const char *section, const MlcMatrix *matrix,
                          uint32_t most_entries)
{
    MlcLists columns;
    return mlc_pack_columns(fitting->writer->arena, matrix, most_entries, &columns) &&
           mlc_write_lists(fitting->writer, section, &columns);
}

typedef MLC_VECTOR(MlcSortItem) NameIndex; /* a feature, and then a label */

/* A label with few rows is also indexed by each name's rarest word, which has the last number. */
static bool add_names(const Fitting *fitting, uint32_t label, MlcTokens *words, MlcIds *items,
                      NameIndex *index)
{
    MlcText names = fitting->sample->space->names[label];
    bool is_indexed =
        fitting->sample->support[label] < FEW_ROWS && is_known(fitting->sample, label);
    uint32_t rarest = 0;
    if (!mlc_read_words(words, names))
        return false;
    size_t count = MLC_MIN(words->list.count, MLC_MAX_NAME_WORDS);
    for (size_t i = 0; i < count; i++) {
        const MlcToken *word = &words->list.items[i];
        bool ends_name =
            i + 1 == count || (word[1].start > word->end &&
                               memchr(names.bytes + word->end, '\n', word[1].start - word->end));
        uint64_t key = mlc_word_key(word);
        uint32_t feature;
        float idf = 0;
        if (mlc_find_features_portable(&fitting->tfidf.vocabulary, &key, 1, &feature)) {
            idf = fitting->tfidf.idf[feature];
            rarest = MLC_MAX(rarest, feature);
        }
        if (!mlc_add_name_word(fitting->writer->arena, words, i, idf, ends_name, items) ||
            (ends_name && is_indexed &&
             !MLC_PUSH(fitting->scratch, index, (MlcSortItem){label, rarest, 0})))
            return false;
        rarest = ends_name ? 0 : rarest;
    }
    return true;
}

static bool write_name_index(const Fitting *fitting, NameIndex *index)
{
    MlcNameEntry *entries = MLC_NEW(fitting->writer->arena, MlcNameEntry, index->count);
    size_t flag_bytes = fitting->tfidf.feature_count / 8 + 1;
    uint8_t *flags = MLC_NEW(fitting->writer->arena, uint8_t, flag_bytes);
    if (!entries || !flags || !mlc_sort_items(fitting->scratch->ctx, index->items, index->count))
        return false;
    for (size_t i = 0; i < index->count; i++) {
        entries[i] = (MlcNameEntry){index->items[i].major, (uint32_t)index->items[i].minor};
        flags[entries[i].feature / 8] |= (uint8_t)(1U << entries[i].feature % 8);
    }
    return mlc_add_section(fitting->writer, "evidence.name_flags", 0, flags, flag_bytes) &&
           mlc_add_section(fitting->writer, "evidence.name_index", 0, entries,
                           index->count * sizeof(*entries));
}

static bool list_names(const Fitting *fitting)
{
    MlcArena *arena = fitting->writer->arena;
    MlcTokens words = {.arena = fitting->scratch};
    MlcListBuilder builder;
    NameIndex index = {0};
    if (!mlc_start_lists(arena, &builder))
        return false;
    for (uint32_t label = 0; label < fitting->label_texts.row_count; label++) {
        if (!mlc_poll(arena->ctx) || !add_names(fitting, label, &words, &builder.ids, &index) ||
            !mlc_end_list(arena, &builder))
            return false;
    }
    MlcLists names = mlc_built_lists(&builder);
    return mlc_write_lists(fitting->writer, "evidence.names", &names) &&
           write_name_index(fitting, &index);
}

static bool flag_parents(const Fitting *fitting)
{
    const MlcHierarchy *hierarchy = &fitting->sample->space->hierarchy;
    const uint8_t *has_children = mlc_flag_parents(fitting->writer->arena, hierarchy);
    return has_children && mlc_add_section(fitting->writer, "evidence.parents", 0, has_children,
                                           hierarchy->label_count);
}

static bool pool_counts(const Fitting *fitting, const MlcCountLevels *levels)
{
    uint32_t labels = fitting->label_texts.row_count;
    uint32_t *counts = MLC_NEW(fitting->writer->arena, uint32_t, labels);
    for (uint32_t label = 0; counts && label < labels; label++)
        counts[label] = mlc_pooled_count(levels, fitting->sample->support[label]);
    return counts &&
           mlc_add_section(fitting->writer, "evidence.counts", 0, counts, labels * sizeof(*counts));
}

bool mlc_fit_feature_index(const MlcSample *sample, const MlcCountLevels *levels,
                           uint32_t candidates, uint32_t neighbours, MlcSpan span,
                           MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    Fitting fitting = {
        .sample = sample, .writer = writer, .scratch = &scratch, .candidates = candidates};
    MlcFeatureIndexHeader *header = MLC_NEW(writer->arena, MlcFeatureIndexHeader, 1);
    if (!header)
        return false;
    *header = (MlcFeatureIndexHeader){neighbours, neighbours ? sample->data.row_count : 0};
    if (!mlc_add_section(writer, "evidence", 0, header, sizeof(*header)) ||
        !fit_features(&fitting, mlc_subspan(span, 0, 0.6)) ||
        !fit_centroids(&fitting, mlc_subspan(span, 0.6, 0.9)) ||
        !index_columns(&fitting, "evidence.texts", &fitting.label_texts,
                       LABELS_PER_FEATURE(candidates)) ||
        !list_names(&fitting) || !flag_parents(&fitting) || !pool_counts(&fitting, levels))
        return false;
    return neighbours == 0 ||
           (index_columns(&fitting, "evidence.rows", &fitting.rows, ROWS_PER_FEATURE(neighbours)) &&
            mlc_write_lists(writer, "evidence.row_labels", &sample->labels));
}
