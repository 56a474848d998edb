#include "base/lists.h"
#include "base/order.h"
#include "model/rerank/cooccurrence.h"
#include "model/rerank/name_index.h"
#include "model/rerank/features.h"
#include "sparse/embedding.h"
#include "sparse/pruning.h"
#include "text/words.h"

/*
 * The feature index grows with the two options that say how much time it may take. A common word
 * says little, and a cap on its entries in an index bounds the time that it takes.
 */
#define CENTROID_ENTRIES(candidates) MLC_MAX((candidates)*8 / 5, 24)
#define LABELS_PER_FEATURE(candidates) MLC_MAX((candidates) / 2, 10)
#define ROWS_PER_FEATURE(neighbours) ((neighbours)*5)

typedef struct Fitting {
    const MlcSample *sample;
    MlcImageWriter *writer;
    MlcArena *scratch;
    const MlcFeatureIndexPlan *plan;
    MlcTfidf tfidf;
    MlcMatrix rows, label_texts;
} Fitting;

/* A label that only held-out rows have must stay unknown, or its name would always be right. */
static bool is_known(const MlcSample *sample, uint32_t label)
{
    return sample->support[label] > 0 || sample->space->is_listed[label];
}

static bool has_names(const MlcFeatureIndexPlan *plan, uint32_t label)
{
    uint32_t count = plan->counts[label];
    return !plan->names_only_rare ||
           (count < MLC_RARE_LABEL_ROWS && (count > 0 || !plan->has_children[label]));
}

bool mlc_plan_feature_index(MlcArena *arena, const MlcCountLevels *levels,
                            MlcFeatureIndexPlan *plan)
{
    const MlcSample *sample = plan->sample;
    uint32_t labels = sample->space->dictionary.count;
    uint32_t *counts = MLC_NEW(arena, uint32_t, labels);
    bool *is_wanted = MLC_NEW(arena, bool, labels);
    plan->counts = counts;
    plan->has_children = mlc_flag_parents(arena, &sample->space->hierarchy);
    plan->shared = (MlcSharedRows){mlc_child_arena(arena), .is_wanted = is_wanted};
    if (!counts || !is_wanted || !plan->has_children || !plan->shared.arena)
        return false;
    for (uint32_t label = 0; label < labels; label++) {
        counts[label] = mlc_pooled_count(levels, sample->support[label]);
        is_wanted[label] = is_known(sample, label) && has_names(plan, label);
    }
    return true;
}

/* The labels' texts count as rows, so that a word that only a name has is known too. */
static bool fit_features(Fitting *fitting, MlcSpan span)
{
    const MlcSample *sample = fitting->sample;
    const MlcSharedRows *shared = &fitting->plan->shared;
    if (shared->tfidf.spec) {
        fitting->tfidf = shared->tfidf;
        fitting->rows = shared->rows;
        fitting->label_texts = shared->label_texts;
        return true;
    }
    uint32_t rows = sample->data.row_count, labels = sample->space->dictionary.count;
    MlcText *texts = MLC_NEW(fitting->scratch, MlcText, (size_t)rows + labels);
    if (!texts)
        return false;
    memcpy(texts, sample->data.texts, rows * sizeof(*texts));
    for (uint32_t label = 0; label < labels; label++)
        texts[rows + label] = shared->is_wanted[label] ? sample->space->texts[label] : (MlcText){0};
    MlcCorpusSource corpus = {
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
    MlcTfidfFit fit;
    if (!mlc_fit_tfidf_to_texts(&corpus, span, fitting->writer->arena, fitting->scratch, &fit))
        return false;
    MlcMatrix all = fit.matrix;
    fitting->tfidf = fit.tfidf;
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
    const uint32_t *renumbered = fitting->plan->shared.renumbered;
    MlcMatrix centroids;
    MlcLists packed;
    return mlc_embed_labels(&scratch, &examples, NULL, 1,
                            CENTROID_ENTRIES(fitting->plan->candidates), span, &centroids) &&
           (!renumbered || mlc_renumber_columns(scratch.ctx, renumbered,
                                                fitting->tfidf.feature_count, &centroids)) &&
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
    MlcText names =
        has_names(fitting->plan, label) ? fitting->sample->space->names[label] : mlc_text("");
    bool is_indexed =
        fitting->sample->support[label] < MLC_RARE_LABEL_ROWS && is_known(fitting->sample, label);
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
           mlc_write_name_index(fitting->writer, index.items, index.count,
                                fitting->tfidf.feature_count);
}

static bool index_label_texts(Fitting *fitting)
{
    MlcMatrix *texts = &fitting->label_texts;
    size_t group_count = texts->column_count / 32 + 1;
    MlcFeatureGroup *groups = MLC_NEW(fitting->writer->arena, MlcFeatureGroup, group_count);
    uint32_t *numbers = MLC_NEW(fitting->scratch, uint32_t, texts->column_count), count = 0;
    if (!groups || !numbers)
        return false;
    for (uint32_t label = 0; label < texts->row_count; label++) {
        for (uint32_t i = 0; i < texts->rows[label].count; i++)
            numbers[texts->rows[label].entries[i].column] = true;
    }
    for (uint32_t feature = 0; feature < texts->column_count; feature++) {
        bool is_member = numbers[feature];
        groups[feature / 32].members |= (uint32_t)is_member << feature % 32;
        numbers[feature] = count;
        count += is_member;
        if (feature % 32 == 31)
            groups[feature / 32 + 1].before = count;
    }
    return mlc_add_section(fitting->writer, "evidence.text_features", 0, groups,
                           group_count * sizeof(*groups)) &&
           mlc_renumber_columns(fitting->scratch->ctx, numbers, count, texts) &&
           index_columns(fitting, "evidence.texts", texts,
                         LABELS_PER_FEATURE(fitting->plan->candidates));
}

bool mlc_fit_feature_index(const MlcFeatureIndexPlan *plan, MlcSpan span, MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    const MlcSample *sample = plan->sample;
    uint32_t labels = sample->space->dictionary.count, neighbours = plan->neighbours;
    Fitting fitting = {.sample = sample, .writer = writer, .scratch = &scratch, .plan = plan};
    MlcFeatureIndexHeader *header = MLC_NEW(writer->arena, MlcFeatureIndexHeader, 1);
    if (!header)
        return false;
    *header = (MlcFeatureIndexHeader){neighbours, neighbours ? sample->data.row_count : 0};
    if (!mlc_add_section(writer, "evidence", 0, header, sizeof(*header)) ||
        !mlc_add_section(writer, "evidence.parents", 0, plan->has_children, labels) ||
        !mlc_add_section(writer, "evidence.counts", 0, plan->counts, labels * sizeof(uint32_t)) ||
        !fit_features(&fitting, mlc_subspan(span, 0, 0.6)) ||
        (plan->has_centroids && !fit_centroids(&fitting, mlc_subspan(span, 0.6, 0.9))) ||
        !index_label_texts(&fitting) || !list_names(&fitting))
        return false;
    mlc_arena_release(plan->shared.arena);
    if (plan->shared.tfidf.spec)
        return mlc_write_cooccurrence(writer, &sample->labels, labels);
    return neighbours == 0 ||
           (index_columns(&fitting, "evidence.rows", &fitting.rows, ROWS_PER_FEATURE(neighbours)) &&
            mlc_write_lists(writer, "evidence.row_labels", &sample->labels));
}
