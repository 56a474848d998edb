/* Opens an xtransformer model and predicts with it. */
#include "methods/xtransformer/xtransformer.h"

#include <float.h>

#include "base/hash.h"
#include "methods/linear/kept_rows.h"
#include "methods/xtransformer/options.h"
#include "sparse/dense.h"
#include "sparse/search.h"
#include "text/words.h"

typedef struct Xtransformer {
    const MlcXtHeader *header;
    MlcXtMatcher matcher;
    const float *centre;
    MlcTfidf tfidf;
    MlcRanker ranker;
    MlcKeptRows voters; /* zeroed without the option vote */

    MlcTokens words; /* of the text that was last read, whose subwords the caller holds */
    MlcEmbeddingCache pooled, means; /* the second serves embed under another pooling */
    MlcClusterPicker picker;
    MlcVectorizer vectorizer;
    MlcSearcher searcher;
    float *direction;
} Xtransformer;

static bool header_is_valid(const MlcXtHeader *header, const MlcEncoderShape *shape)
{
    const float weights[] = {header->embedding_weight, header->matcher_weight};
    return header->max_tokens <= MLC_MIN(MLC_XT_MAX_TOKENS, mlc_longest_sequence(shape)) &&
           header->beam >= 1 && header->beam <= MLC_MAX_BEAM &&
           header->pooling < MLC_POOLING_COUNT &&
           mlc_all_within(weights, MLC_COUNT_OF(weights), 0, MLC_XT_MAX_WEIGHT);
}

static bool read_sections(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count,
                          Xtransformer *xt)
{
    size_t width;
    xt->header = mlc_read_exact(reader, "xtransformer", 0, sizeof(MlcXtHeader), 1);
    xt->centre = mlc_read_array(reader, "xtransformer.centre", 0, sizeof(float), &width);
    if (!xt->header || !xt->centre || !mlc_read_tfidf(reader, &xt->tfidf))
        return false;
    xt->ranker.feature_count = xt->tfidf.feature_count;
    xt->ranker.dense_width = (uint32_t)width;
    if (!mlc_read_ranker(reader, 0, label_count, &xt->ranker) ||
        !mlc_open_xt_matcher(arena, reader, mlc_cluster_count(&xt->ranker.tree), &xt->matcher))
        return false;
    const MlcEncoderShape *shape = &xt->matcher.text.encoder->shape;
    if (width != shape->width ||
        (reader->untrusted && !mlc_all_within(xt->centre, width, -FLT_MAX, FLT_MAX)))
        return MLC_DAMAGED(reader->ctx, "xtransformer.centre");
    if (mlc_has_section(reader, "xtransformer.vote") &&
        !mlc_read_kept_rows(arena, reader, MLC_ENCODER_EMBEDDING, shape->width, label_count,
                            &xt->voters))
        return false;
    return header_is_valid(xt->header, shape) || MLC_DAMAGED(reader->ctx, "xtransformer");
}

static MlcView *open_xtransformer(MlcArena *arena, const MlcImageReader *reader,
                                  uint32_t label_count)
{
    Xtransformer *xt = MLC_NEW(arena, Xtransformer, 1);
    if (!xt || !read_sections(arena, reader, label_count, xt))
        return NULL;
    xt->words.arena = xt->vectorizer.arena = xt->searcher.arena = arena;
    xt->matcher.text.max_tokens = xt->header->max_tokens;
    xt->pooled.text = xt->means.text = xt->matcher.text;
    xt->pooled.graph = xt->means.graph = xt->picker.graph = mlc_graph_in(arena);
    xt->pooled.text.pooling = xt->header->pooling;
    xt->means.text.pooling = MLC_POOL_MEAN;
    xt->direction = MLC_NEW(arena, float, xt->ranker.dense_width);
    return xt->direction ? xt : NULL;
}

static bool read_text(MlcView *view, MlcText text, MlcTokens *tokens)
{
    Xtransformer *xt = view;
    xt->words.unfolded = tokens->unfolded;
    xt->picker.best.count = 0;
    return mlc_read_words(&xt->words, text) &&
           mlc_read_subwords(&xt->matcher.text.subwords, text, xt->header->max_tokens, tokens);
}

static bool encode_batch(MlcView *view, const MlcText *texts, size_t count)
{
    return mlc_cache_batch(&((Xtransformer *)view)->pooled, texts, count);
}

/* Whether the encoder knows a part of some word, and not only punctuation. */
static bool knows_a_word(const Xtransformer *xt, const MlcTokens *subwords)
{
    const MlcToken *words = xt->words.list.items;
    for (size_t i = 0, word = 0; i < subwords->list.count; i++) {
        const MlcToken *token = &subwords->list.items[i];
        if (token->id == xt->matcher.text.subwords.unknown_id ||
            mlc_is_special_subword(&xt->matcher.text.subwords, (uint32_t)token->id))
            continue;
        while (word < xt->words.list.count && words[word].end <= token->start)
            word++;
        if (word < xt->words.list.count && words[word].start < token->end)
            return true;
    }
    return false;
}

/* Sets both parts of the query, and ranks every cluster, or none where nothing is known. */
static bool match(Xtransformer *xt, const MlcTokens *subwords, MlcSparseRow *query)
{
    xt->picker.best.count = 0;
    if (!mlc_vectorize(&xt->vectorizer, &xt->tfidf, &xt->words, query))
        return false;
    if (query->count == 0 && !knows_a_word(xt, subwords))
        return true;
    const float *embedding = mlc_cached_embedding(&xt->pooled, subwords);
    if (!embedding)
        return false;
    uint32_t width = xt->ranker.dense_width;
    mlc_direction_from(xt->centre, embedding, width, xt->direction);
    mlc_join_parts(*query, xt->direction, width, xt->header->embedding_weight);
    return mlc_pick_clusters(&xt->picker, &xt->matcher.head, embedding,
                             mlc_cluster_count(&xt->ranker.tree));
}

static bool score_labels(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels)
{
    Xtransformer *xt = view;
    MlcSparseRow query;
    if (!match(xt, request->tokens, &query))
        return false;
    MlcCandidates *clusters = &xt->picker.best;
    for (size_t i = 0; i < clusters->count; i++)
        clusters->items[i].log_score *= xt->header->matcher_weight;
    MlcSearchRequest search = {.k = request->k,
                               .beam = request->beam ? request->beam : xt->header->beam,
                               .eligible = request->eligible,
                               .dense = xt->direction};
    if (!mlc_search_clusters(&xt->searcher, &xt->ranker, query,
                             (MlcRanking){clusters->items, clusters->count}, &search, labels))
        return false;
    if (xt->voters.count == 0 || labels->count == 0)
        return true;
    if (!mlc_find_nearest_rows(&xt->voters, xt->direction))
        return false;
    mlc_vote_on_labels(&xt->voters, &xt->ranker, labels);
    return true;
}

static bool rank_clusters(MlcView *view, const MlcScoreRequest *request, MlcCandidates *clusters)
{
    Xtransformer *xt = view;
    const MlcTree *tree = &xt->ranker.tree;
    MlcSparseRow query;
    clusters->count = 0;
    if (!match(xt, request->tokens, &query))
        return false;
    for (size_t i = 0; i < xt->picker.best.count && clusters->count < request->k; i++) {
        MlcCandidate cluster = xt->picker.best.items[i];
        bool is_eligible =
            !request->eligible ||
            mlc_has_eligible_label(tree, mlc_first_leaf(tree) + cluster.id, request->eligible);
        if (is_eligible && !MLC_PUSH(xt->searcher.arena, clusters, cluster))
            return false;
    }
    return true;
}

static MlcList cluster_labels(const MlcView *view, uint32_t cluster)
{
    return mlc_cluster_members(&((const Xtransformer *)view)->ranker.tree, cluster);
}

static bool embed(MlcView *view, const MlcTokens *tokens, const float **values, size_t *width)
{
    Xtransformer *xt = view;
    bool pools_means = xt->pooled.text.pooling == MLC_POOL_MEAN;
    *values = mlc_cached_embedding(pools_means ? &xt->pooled : &xt->means, tokens);
    *width = xt->ranker.dense_width;
    return *values != NULL;
}

/* Tuning moves the centre, so that tells one encoder from another. */
static MlcEmbeddingSpace space(const MlcView *view, MlcEmbeddingKind kind)
{
    const Xtransformer *xt = view;
    uint32_t width = kind == MLC_ENCODER_EMBEDDING ? xt->ranker.dense_width : 0;
    return (MlcEmbeddingSpace){width, xt->centre,
                               mlc_hash_bytes(xt->centre, width * sizeof(float))};
}

static bool embed_as(MlcView *view, const MlcTokens *tokens, MlcEmbeddingKind kind,
                     float *embedding)
{
    Xtransformer *xt = view;
    const float *cached = mlc_cached_embedding(&xt->pooled, tokens);
    (void)kind;
    return cached && memcpy(embedding, cached, xt->ranker.dense_width * sizeof(*embedding));
}

static const float *last_direction(const MlcView *view, MlcEmbeddingKind *kind)
{
    const Xtransformer *xt = view;
    *kind = MLC_ENCODER_EMBEDDING;
    return xt->picker.best.count > 0 ? xt->direction : NULL;
}

static const char *pretrained_name(const void *options)
{
    return ((const MlcXtOptions *)options)->pretrained;
}

static size_t least_bytes(const void *options, const MlcImageReader *pretrained)
{
    size_t bytes = 0;
    (void)mlc_read_array(pretrained, "weights", 0, 1, &bytes);
    bool is_int8 = ((const MlcXtOptions *)options)->precision == MLC_PRECISION_INT8;
    return is_int8 ? bytes / sizeof(float) : bytes;
}

const MlcMethod mlc_xtransformer_method = {
    .name = "xtransformer",
    .abilities = MLC_IS_NEURAL | MLC_RUNS_TRANSFORMER | MLC_READS_PAST_TOKENS |
                 MLC_CAN_RANK_CLUSTERS | MLC_CAN_EMBED | MLC_HAS_DIRECTIONS,
    .options = mlc_xt_options,
    .options_bytes = sizeof(MlcXtOptions),
    .preset = mlc_xt_preset,
    .paper = mlc_xt_paper,
    .pretrained = pretrained_name,
    .least_bytes = least_bytes,
    .trains_once = true,
    .learns_labels_late = true,
    .fit = mlc_fit_xtransformer,
    .open = open_xtransformer,
    .read = read_text,
    .score = score_labels,
    .space = space,
    .embed_as = embed_as,
    .last_direction = last_direction,
    .rank_clusters = rank_clusters,
    .cluster_labels = cluster_labels,
    .embed = embed,
    .encode_batch = encode_batch,
};
