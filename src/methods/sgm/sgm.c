/* Opens an SGM model and predicts with it. */
#include "methods/sgm/sgm.h"

#include <inttypes.h>

#include "base/top.h"
#include "labels/dictionary.h"
#include "methods/sgm/ranking.h"
#include "methods/sgm/rows.h"
#include "methods/sgm/search.h"

/* For scores, a prefix this far below the best sequence in log probability adds too little. */
#define SCORING_MARGIN 5.0F

/* Children together can exceed their parent's probability. It keeps this fraction. */
#define LEAST_OWN_FRACTION 1e-3F

typedef struct View {
    MlcSgm sgm;
    MlcVocabulary vocabulary;
    uint32_t label_count;
    bool ranks_by_f1;

    MlcGraph graph;
    MlcBeam beam;
    MlcIds words, nodes;
    size_t known_words;

    /* One prediction may ask for scores several times, so the last text's are kept. */
    MLC_VECTOR(float) probs;
    MlcIds scored_words; /* empty while probs holds nothing */
    uint32_t scored_beam;
    bool has_scores; /* the search found a sequence */

    MlcTop top;
    MLC_VECTOR(MlcSequence) sequences;
} View;

static bool shape_is_valid(const MlcSgmShape *shape, uint32_t label_count)
{
    uint32_t most_nodes = shape->constrained ? MLC_MAX_LABELS : label_count;
    return mlc_is_size(shape->word_count, MLC_SGM_MAX_WORDS) && shape->node_count >= label_count &&
           shape->node_count <= most_nodes &&
           mlc_is_size(shape->embedding_size, MLC_SGM_MAX_SIZE) &&
           mlc_is_size(shape->encoder_size, MLC_SGM_MAX_SIZE) &&
           mlc_is_size(shape->decoder_size, MLC_SGM_MAX_SIZE) &&
           mlc_is_size(shape->encoder_layers, MLC_SGM_MAX_LAYERS) &&
           mlc_is_size(shape->decoder_layers, MLC_SGM_MAX_LAYERS) &&
           (shape->global_embedding | shape->mask | shape->constrained) <= 1 &&
           shape->adds_ancestors <= shape->constrained && shape->attention <= MLC_SGM_BILINEAR &&
           shape->precision <= MLC_PRECISION_INT8 &&
           mlc_is_size(shape->max_tokens, MLC_SGM_MAX_TOKENS) &&
           mlc_is_size(shape->max_labels, MLC_SGM_MAX_LABELS) &&
           mlc_is_size(shape->beam, mlc_widest_sgm_beam(shape->node_count));
}

static MlcView *open_sgm(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    const MlcSgmShape *shape = mlc_read_exact(reader, "sgm", 0, sizeof(*shape), 1);
    if (!shape || !(shape_is_valid(shape, label_count) || MLC_DAMAGED(reader->ctx, "sgm")))
        return NULL;
    View *view = MLC_NEW(arena, View, 1);
    if (!view)
        return NULL;
    view->sgm.shape = *shape;
    view->label_count = label_count;
    view->ranks_by_f1 = mlc_has_section(reader, "sgm.expected_f1");
    view->graph = mlc_graph_in(arena);
    view->beam.arena = arena;
    bool opened =
        mlc_read_vocabulary(reader, shape->word_count - 1, &view->vocabulary) &&
        mlc_declare_sgm(arena, &view->sgm) &&
        mlc_read_weights(reader, 0, &view->sgm.weights, shape->precision) &&
        (!shape->constrained || mlc_read_hierarchy(reader, shape->node_count, &view->sgm.nodes));
    return opened ? view : NULL;
}

static bool read_words(MlcView *opened, MlcText text, MlcTokens *tokens)
{
    const View *view = opened;
    return mlc_read_sgm_words(tokens, text, view->sgm.shape.max_tokens);
}

static bool number_words(View *view, const MlcTokens *tokens)
{
    view->words.count = 0;
    return mlc_number_sgm_words(view->graph.arena, &view->vocabulary, tokens, &view->words,
                                &view->known_words);
}

/* Of the words last numbered. Leaves no ended sequence where the model knows none of them. */
static bool search_text(View *view, const MlcScoreRequest *request, uint64_t wanted, float margin,
                        MlcSgmSearch search)
{
    uint64_t width = request->beam ? request->beam : MLC_MAX(view->sgm.shape.beam, wanted);
    uint32_t limit = mlc_widest_sgm_beam(view->sgm.shape.node_count);
    if (MLC_MAX(width, wanted) > limit)
        return MLC_FAIL(view->graph.ctx, MLC_TOO_LARGE,
                        "Ask for fewer sequences or a smaller beam.",
                        "a search of %" PRIu64 " sequences is past this model's limit of %" PRIu32,
                        MLC_MAX(width, wanted), limit);
    view->beam.ended.count = 0;
    wanted = wanted == 0 ? width : view->ranks_by_f1 ? MLC_MAX(wanted, width) : wanted;
    search.words = (MlcList){view->words.items, (uint32_t)view->words.count};
    search.label_count = view->label_count;
    return view->known_words == 0 ||
           (mlc_start_beam(&view->beam, (uint32_t)width, (uint32_t)wanted, margin) &&
            mlc_search_sgm(&view->graph, &view->sgm, &search, &view->beam));
}

/*
 * Leaves each label the probability of a sequence that ends its path there, as a row with that
 * label would. The second half of probs is scratch.
 */
static void discount_parents(const View *view, float *probs, size_t classes)
{
    const MlcHierarchy *nodes = &view->sgm.nodes;
    float *below = probs + classes;
    for (uint32_t node = 0; node < nodes->label_count; node++) {
        MlcList parents = mlc_parents(nodes, node);
        for (uint32_t i = 0; i < parents.count; i++)
            below[parents.ids[i]] += probs[node];
    }
    for (uint32_t label = 0; label < view->label_count; label++)
        probs[label] = fmaxf(probs[label] - below[label], probs[label] * LEAST_OWN_FRACTION);
}

/* The search ignores the filter, so that a label's score does not depend on it. */
static bool find_probs(View *view, const MlcScoreRequest *request)
{
    MlcArena *arena = view->graph.arena;
    MlcIds *words = &view->words, *scored = &view->scored_words;
    size_t classes = (size_t)view->sgm.shape.node_count + 1;
    if (!number_words(view, request->tokens))
        return false;
    if (scored->count > 0 && scored->count == words->count && view->scored_beam == request->beam &&
        memcmp(scored->items, words->items, words->count * sizeof(uint32_t)) == 0)
        return true;
    scored->count = 0;
    if (!MLC_RESERVE(arena, &view->probs, 2 * classes) || !MLC_RESERVE(arena, scored, words->count))
        return false;
    float *probs = memset(view->probs.items, 0, 2 * classes * sizeof(float));
    if (!search_text(view, request, 0, SCORING_MARGIN, (MlcSgmSearch){.label_probs = probs}))
        return false;
    if (view->sgm.shape.adds_ancestors)
        discount_parents(view, probs, classes);
    view->has_scores = view->beam.ended.count > 0;
    view->scored_beam = request->beam;
    for (; scored->count < words->count; scored->count++)
        scored->items[scored->count] = words->items[scored->count];
    return true;
}

static bool score_labels(MlcView *opened, const MlcScoreRequest *request, MlcCandidates *labels)
{
    View *view = opened;
    MlcArena *arena = view->graph.arena;
    labels->count = 0;
    if (!find_probs(view, request))
        return false;
    if (!view->has_scores || request->k == 0)
        return true;
    const float *probs = view->probs.items;
    if (!mlc_top_start(arena, &view->top, MLC_MIN(request->k, view->label_count)))
        return false;
    for (uint32_t label = 0; label < view->label_count; label++) {
        /* fmaxf also turns a NaN, which only forged weights can give, into the lowest score. */
        float log_score = fminf(fmaxf(logf(probs[label]), MLC_LOWEST_LOG_SCORE), 0);
        if (!request->eligible || request->eligible[label])
            mlc_top_offer(&view->top, (MlcCandidate){label, log_score});
    }
    return mlc_top_finish(arena, &view->top, labels);
}

static bool generate(MlcView *opened, const MlcScoreRequest *request, const MlcSequence **sequences,
                     size_t *count)
{
    View *view = opened;
    MlcArena *arena = view->graph.arena;
    MlcBeam *beam = &view->beam;
    *count = 0;
    if (request->k == 0)
        return true;
    const bool *eligible = view->sgm.shape.constrained ? request->passable : request->eligible;
    if (!number_words(view, request->tokens) ||
        !search_text(view, request, request->k, INFINITY, (MlcSgmSearch){.eligible = eligible}) ||
        !MLC_RESERVE(arena, &view->sequences, beam->ended.count) ||
        !MLC_RESERVE(arena, &view->nodes, beam->ended.count * view->sgm.shape.max_labels))
        return false;
    for (size_t i = 0; i < beam->ended.count; i++) {
        uint32_t *nodes = view->nodes.items + i * view->sgm.shape.max_labels;
        MlcList classes;
        if (!mlc_hypothesis_tokens(beam, &beam->ended.items[i], &classes))
            return false;
        memcpy(nodes, classes.ids, (classes.count - 1) * sizeof(uint32_t));
        view->sequences.items[i] = (MlcSequence){.nodes = {nodes, classes.count - 1},
                                                 .log_prob = beam->ended.items[i].log_prob};
    }
    *sequences = view->sequences.items;
    *count = beam->ended.count;
    /* Those past the beam's width stay as they are, so that asking for more moves no other. */
    size_t ranked = MLC_MIN(*count, request->beam ? request->beam : view->sgm.shape.beam);
    return !view->ranks_by_f1 || mlc_rank_by_expected_f1(arena->ctx, view->sequences.items, ranked);
}

static uint32_t count_nodes(const MlcView *opened)
{
    return ((const View *)opened)->sgm.shape.node_count;
}

static bool embed_text(MlcView *opened, const MlcTokens *tokens, const float **values,
                       size_t *width)
{
    View *view = opened;
    *width = 0;
    if (!number_words(view, tokens))
        return false;
    if (view->words.count == 0 && !MLC_PUSH(view->graph.arena, &view->words, MLC_SGM_UNKNOWN_WORD))
        return false;
    const uint32_t starts[] = {0, (uint32_t)view->words.count};
    MlcSgmState state;
    mlc_clear_graph(&view->graph);
    if (!mlc_sgm_encode(&view->graph, &view->sgm, view->words.items, (MlcSequences){starts, 1},
                        &state))
        return false;
    *values = state.context->values;
    *width = state.context->columns;
    return true;
}

const MlcMethod mlc_sgm_method = {
    .name = "sgm",
    .abilities = MLC_IS_NEURAL | MLC_CAN_GENERATE | MLC_CAN_EMBED,
    .options = mlc_sgm_options,
    .options_bytes = sizeof(MlcSgmOptions),
    .preset = mlc_sgm_preset,
    .paper = mlc_sgm_paper,
    .trains_once = true,
    .fit = mlc_fit_sgm,
    .open = open_sgm,
    .read = read_words,
    .score = score_labels,
    .generate = generate,
    .node_count = count_nodes,
    .embed = embed_text,
};
