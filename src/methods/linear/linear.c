/* Opens a linear model and predicts with it. */
#include "methods/linear/linear.h"

#include "base/candidate.h"
#include "methods/linear/kept_rows.h"
#include "sparse/dense.h"
#include "sparse/search.h"
#include "sparse/tfidf.h"
#include "text/words.h"

/* A cascade looks at this many of its first stage's labels. */
#define CHECKED_LABELS 8

typedef struct Linear {
    const MlcLinearHeader *header;
    MlcTfidf tfidf;
    MlcDensePart dense;
    MlcRanker *rankers[MLC_EMBEDDING_KINDS]; /* by tree; NULL for a kind that is not used */
    MlcKeptRows kept_rows[MLC_EMBEDDING_KINDS];
    uint64_t *eligibility_caches[MLC_EMBEDDING_KINDS][MLC_MAX_TREES];

    /* The text that was last read, and once it has been scored, its row. */
    MlcText text;
    bool has_row;
    MlcEmbeddingKind kind;
    MlcSparseRow row;
    float *direction, *dense_row; /* at length 1, and as part of the row */

    MlcTokens words;
    MlcVectorizer vectorizer;
    MlcSearcher searcher;
    MlcCandidates votes, checked;
    MlcTally tally;
} Linear;

static bool read_rankers(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count,
                         MlcEmbeddingKind kind, Linear *linear)
{
    MlcRanker *rankers = MLC_NEW(arena, MlcRanker, linear->header->tree_count);
    linear->rankers[kind] = rankers;
    for (uint32_t i = 0; rankers && i < linear->header->tree_count; i++) {
        rankers[i].loss = linear->header->loss;
        rankers[i].feature_count = linear->tfidf.feature_count;
        rankers[i].dense_width = mlc_dense_width(&linear->dense, kind);
        if (!mlc_read_ranker(reader, mlc_ranker_index(kind, i), label_count, &rankers[i]))
            return false;
        linear->eligibility_caches[kind][i] = MLC_NEW(arena, uint64_t, rankers[i].tree.node_count);
        if (!linear->eligibility_caches[kind][i])
            return false;
    }
    return rankers != NULL;
}

static MlcEmbeddingKind first_kind(const Linear *linear)
{
    return linear->rankers[MLC_STATIC_EMBEDDING] ? MLC_STATIC_EMBEDDING : MLC_ENCODER_EMBEDDING;
}

/* The kind whose first tree has the model's clusters. */
static MlcEmbeddingKind last_kind(const Linear *linear)
{
    return linear->rankers[MLC_ENCODER_EMBEDDING] ? MLC_ENCODER_EMBEDDING : MLC_STATIC_EMBEDDING;
}

static MlcView *open_linear(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    const MlcLinearHeader *header = mlc_read_exact(reader, "linear", 0, sizeof(*header), 1);
    if (!header)
        return NULL;
    if (header->tree_count < 1 || header->tree_count > MLC_MAX_TREES ||
        header->loss > MLC_LOSS_LOGISTIC || header->beam < 1 || header->beam > MLC_MAX_BEAM) {
        mlc_record_damage(reader->ctx, "linear");
        return NULL;
    }
    Linear *linear = MLC_NEW(arena, Linear, 1);
    if (!linear || !mlc_read_tfidf(reader, &linear->tfidf) ||
        !mlc_open_dense_part(arena, reader, &linear->dense))
        return NULL;
    linear->header = header;
    uint32_t widest = 0;
    for (MlcEmbeddingKind kind = 0; kind < MLC_EMBEDDING_KINDS; kind++) {
        uint32_t width = mlc_dense_width(&linear->dense, kind);
        bool is_used = linear->dense.header ? width > 0 : kind == 0;
        if (is_used && !read_rankers(arena, reader, label_count, kind, linear))
            return NULL;
        if (width > 0 &&
            !mlc_read_kept_rows(arena, reader, kind, width, label_count, &linear->kept_rows[kind]))
            return NULL;
        widest = MLC_MAX(widest, width);
    }
    linear->direction = MLC_NEW(arena, float, 2 * (size_t)widest);
    if (!linear->direction)
        return NULL;
    linear->dense_row = linear->direction + widest;
    linear->words = mlc_tokens_for(arena, reader);
    linear->tally.arena = linear->vectorizer.arena = linear->searcher.arena = arena;
    linear->vectorizer.needed_next = linear->rankers[first_kind(linear)][0].roots;
    return linear;
}

static bool has_encoder(const Linear *linear)
{
    return linear->dense.cache.text.encoder != NULL;
}

static MlcAbilities more_abilities(const MlcView *view)
{
    const Linear *linear = view;
    return (linear->dense.header ? MLC_READS_PAST_TOKENS | MLC_KNOWS_MEANING | MLC_HAS_DIRECTIONS
                                 : 0) |
           (has_encoder(linear) ? MLC_IS_NEURAL | MLC_RUNS_TRANSFORMER : 0);
}

static bool read_words(MlcView *view, MlcText text, MlcTokens *tokens)
{
    Linear *linear = view;
    linear->text = text;
    linear->has_row = false;
    return mlc_read_words(tokens, text);
}

static MlcSearchRequest search_for(const Linear *linear, const MlcScoreRequest *request)
{
    return (MlcSearchRequest){.k = request->k,
                              .beam = request->beam ? request->beam : linear->header->beam,
                              .eligible = request->eligible,
                              .dense = linear->dense_row,
                              .eligible_hash = request->eligible_hash,
                              .eligibility_cache = linear->eligibility_caches[linear->kind][0]};
}

static bool average_trees(Linear *linear, MlcSearchRequest search, MlcCandidates *labels)
{
    const MlcRanker *rankers = linear->rankers[linear->kind];
    uint64_t k = search.k;
    search.k = MLC_MAX(k, MLC_FEWEST_VOTES);
    if (!mlc_tally_start(&linear->tally, rankers[0].tree.label_count))
        return false;
    for (uint32_t i = 0; i < linear->header->tree_count; i++) {
        search.level = rankers[i].tree.level_count;
        search.eligibility_cache = linear->eligibility_caches[linear->kind][i];
        if (!mlc_search(&linear->searcher, &rankers[i], linear->row, &search, &linear->votes) ||
            !mlc_tally_add(&linear->tally, &linear->votes))
            return false;
    }
    return mlc_tally_finish(&linear->tally, k, labels);
}

static bool search_labels(Linear *linear, const MlcScoreRequest *request, MlcCandidates *labels)
{
    MlcSearchRequest search = search_for(linear, request);
    if (linear->header->tree_count > 1)
        return average_trees(linear, search, labels);
    const MlcRanker *ranker = linear->rankers[linear->kind];
    const MlcTree *tree = &ranker->tree;
    search.level = tree->level_count;
    /* Leaves are evenly filled. Where the beam holds k labels, it widens for neither count. */
    uint64_t reach = (uint64_t)search.beam * (tree->label_count / mlc_cluster_count(tree));
    if (request->used > 0 && !request->eligible && reach >= MLC_MIN(search.k, tree->label_count))
        search.k = request->used;
    return mlc_search(&linear->searcher, ranker, linear->row, &search, labels);
}

static bool make_row(Linear *linear, const MlcTokens *words, MlcEmbeddingKind kind)
{
    uint32_t width = mlc_dense_width(&linear->dense, kind);
    linear->kind = kind;
    if (!mlc_vectorize(&linear->vectorizer, &linear->tfidf, words, &linear->row))
        return false;
    if (width == 0)
        return true;
    if (!mlc_find_direction(&linear->dense, kind, linear->text, linear->direction))
        return false;
    memcpy(linear->dense_row, linear->direction, width * sizeof(float));
    mlc_join_parts(linear->row, linear->dense_row, width, linear->dense.header->kinds[kind].weight);
    return true;
}

/*
 * The first stage of a cascade is sure if it finds a label, and none is near its boundary. That
 * must not depend on the call's k, beam or filter, or the scores would.
 */
static bool ask_first_stage(Linear *linear, const MlcTokens *words, bool *is_sure)
{
    const MlcCandidates *best = &linear->checked;
    const MlcRanker *ranker = linear->rankers[MLC_STATIC_EMBEDDING];
    if (!make_row(linear, words, MLC_STATIC_EMBEDDING) ||
        !search_labels(linear, &(MlcScoreRequest){.k = CHECKED_LABELS}, &linear->checked))
        return false;
    *is_sure = best->count > 0 && mlc_margin_of(ranker, best->items[0]) > 0;
    for (size_t i = 0; i < best->count; i++)
        *is_sure &=
            fabsf(mlc_margin_of(ranker, best->items[i])) >= linear->dense.header->cascade_margin;
    return true;
}

static bool find_row(Linear *linear, const MlcTokens *words)
{
    bool is_cascade = first_kind(linear) != last_kind(linear), is_sure = false;
    if (linear->has_row)
        return true;
    if (is_cascade && !ask_first_stage(linear, words, &is_sure))
        return false;
    linear->has_row = (is_sure || make_row(linear, words, last_kind(linear))) &&
                      (linear->kind != MLC_ENCODER_EMBEDDING ||
                       mlc_find_nearest_rows(&linear->kept_rows[linear->kind], linear->direction));
    return linear->has_row;
}

/* A pretrained model knows any word. */
static bool knows_text(const Linear *linear, const MlcTokens *words)
{
    return linear->dense.header ? words->list.count > 0 : linear->row.count > 0;
}

static const MlcTfidf *shared_tfidf(const MlcView *view)
{
    const Linear *linear = view;
    return linear->dense.header ? NULL : &linear->tfidf;
}

static bool shared_row(MlcView *view, const MlcTokens *tokens, MlcSparseRow *row)
{
    Linear *linear = view;
    bool is_found = find_row(linear, tokens);
    *row = linear->row;
    return is_found;
}

static bool score_labels(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels)
{
    Linear *linear = view;
    labels->count = 0;
    if (request->tokens->list.count == 0)
        return true;
    if (!find_row(linear, request->tokens))
        return false;
    if (linear->kind != MLC_ENCODER_EMBEDDING)
        return !knows_text(linear, request->tokens) || search_labels(linear, request, labels);
    /* The vote may reorder them, so none is left out for being late. */
    MlcScoreRequest whole = *request;
    whole.used = 0;
    if (!search_labels(linear, &whole, labels))
        return false;
    mlc_vote_on_labels(&linear->kept_rows[linear->kind], linear->rankers[linear->kind], labels);
    return true;
}

/* The static kind has no vote, so its rows are read only for this. */
static bool novelty(MlcView *view, float *deviations)
{
    Linear *linear = view;
    MlcKeptRows *rows = &linear->kept_rows[linear->kind];
    if (linear->kind == MLC_STATIC_EMBEDDING && !mlc_find_nearest_rows(rows, linear->direction))
        return false;
    *deviations = mlc_nearest_rows_novelty(rows);
    return true;
}

static MlcEmbeddingSpace space(const MlcView *view, MlcEmbeddingKind kind)
{
    const MlcDensePart *dense = &((const Linear *)view)->dense;
    return (MlcEmbeddingSpace){mlc_dense_width(dense, kind), dense->centres[kind],
                               dense->header->encoder};
}

static bool embed_as(MlcView *view, const MlcTokens *tokens, MlcEmbeddingKind kind,
                     float *embedding)
{
    Linear *linear = view;
    (void)tokens;
    return mlc_find_embedding(&linear->dense, kind, linear->text, embedding);
}

static const float *last_direction(const MlcView *view, MlcEmbeddingKind *kind)
{
    const Linear *linear = view;
    *kind = linear->kind;
    return linear->has_row ? linear->direction : NULL;
}

/* A cascade encodes only the texts of which its first stage is unsure. */
static bool encode_batch(MlcView *view, const MlcText *texts, size_t count)
{
    Linear *linear = view;
    if (!has_encoder(linear))
        return true;
    MLC_SCRATCH(scratch, linear->searcher.arena->ctx);
    MLC_VECTOR(MlcText) unsure = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_sure = false;
        if (linear->rankers[MLC_STATIC_EMBEDDING] &&
            (!read_words(linear, texts[i], &linear->words) ||
             !ask_first_stage(linear, &linear->words, &is_sure)))
            return false;
        if (!is_sure && !MLC_PUSH(&scratch, &unsure, texts[i]))
            return false;
    }
    return mlc_cache_batch(&linear->dense.cache, unsure.items, unsure.count);
}

/* The clusters are the first tree's leaves. */
static bool rank_clusters(MlcView *view, const MlcScoreRequest *request, MlcCandidates *clusters)
{
    Linear *linear = view;
    const MlcRanker *ranker = linear->rankers[last_kind(linear)];
    clusters->count = 0;
    linear->has_row = false;
    if (!make_row(linear, request->tokens, last_kind(linear)))
        return false;
    MlcSearchRequest search = search_for(linear, request);
    search.level = ranker->tree.level_count - 1;
    if (knows_text(linear, request->tokens) &&
        !mlc_search(&linear->searcher, ranker, linear->row, &search, clusters))
        return false;
    for (size_t i = 0; i < clusters->count; i++)
        clusters->items[i].id -= mlc_first_leaf(&ranker->tree);
    return true;
}

static MlcList cluster_labels(const MlcView *view, uint32_t cluster)
{
    const Linear *linear = view;
    return mlc_cluster_members(&linear->rankers[last_kind(linear)]->tree, cluster);
}

static const char *pretrained_name(const void *options)
{
    return ((const MlcLinearOptions *)options)->pretrained;
}

const MlcMethod mlc_linear_method = {
    .name = "linear",
    .abilities = MLC_READS_WORDS | MLC_CAN_RANK_CLUSTERS,
    .more_abilities = more_abilities,
    .options = mlc_linear_options,
    .options_bytes = sizeof(MlcLinearOptions),
    .preset = mlc_linear_preset,
    .weight_factor = mlc_linear_weight_factor,
    .paper = mlc_linear_paper,
    .pretrained = pretrained_name,
    .fit = mlc_fit_linear,
    .open = open_linear,
    .read = read_words,
    .score = score_labels,
    .tfidf = shared_tfidf,
    .row = shared_row,
    .novelty = novelty,
    .space = space,
    .embed_as = embed_as,
    .last_direction = last_direction,
    .encode_batch = encode_batch,
    .rank_clusters = rank_clusters,
    .cluster_labels = cluster_labels,
};
