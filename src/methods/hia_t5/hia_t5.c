/* Opens a model of the method hia_t5 and predicts with it. */
#include "methods/hia_t5/hia_t5.h"

#include <float.h>
#include <inttypes.h>

#include "base/top.h"
#include "methods/hia_t5/marginals.h"
#include "methods/hia_t5/search.h"
#include "methods/hia_t5/tokenize.h"
#include "nn/ops/operations.h"

/* For scores, a sequence this far below the best in log probability adds too little. */
#define SCORING_MARGIN 5.0F

/* A sequence that a filter steered counts only for the nodes that no other was offered. */
#define STEERED_WEIGHT 1e-30

/* Where one generated sequence ends in the view's lists. */
typedef struct Ends {
    size_t nodes, labels, text;
} Ends;

typedef struct View {
    MlcArena *arena;
    MlcHia hia;
    uint32_t label_count;

    /* One prediction may call several times, so the work on the last text is kept. */
    MlcIds text, given;
    bool is_encoded;
    uint32_t counted_width; /* of the beam behind marginals, or 0 */

    MlcHiaDecoder decoder;
    MlcBeam beam;
    MLC_VECTOR(bool) is_allowed;
    MlcMarginals marginals;
    MlcTop top;

    MlcParsedSequence parsed;
    MlcIds nodes, labels;
    MlcBytes decoded_text;
    MlcSequence sequences[MLC_HIA_MAX_BEAM];
} View;

static bool is_valid(const MlcHia *hia)
{
    const MlcHiaHeader *header = &hia->header;
    const MlcT5Shape *shape = &hia->t5.shape;
    return header->max_tokens >= 1 && header->max_tokens <= MLC_HIA_MAX_TOKENS &&
           header->beam >= 1 && header->beam <= MLC_HIA_MAX_BEAM && mlc_hia_tokenizer_fits(hia) &&
           (shape->outputs ? shape->outputs : shape->vocabulary) ==
               (header->full_softmax ? shape->vocabulary : hia->grammar.header.symbol_count);
}

static MlcView *open_hia(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    const MlcHiaHeader *header = mlc_read_exact(reader, "hia_t5", 0, sizeof(*header), 1);
    View *view = header ? MLC_NEW(arena, View, 1) : NULL;
    if (!view)
        return NULL;
    MlcHia *hia = &view->hia;
    hia->header = *header;
    view->arena = view->beam.arena = view->parsed.arena = arena;
    view->label_count = label_count;
    view->decoder = (MlcHiaDecoder){.hia = hia, .graph = mlc_graph_in(arena)};
    view->marginals = (MlcMarginals){.arena = arena, .grammar = &hia->grammar};
    bool opened = mlc_open_subwords(reader, &hia->subwords) &&
                  mlc_open_t5(arena, reader, &hia->t5) &&
                  mlc_read_grammar(reader, label_count, hia->t5.shape.vocabulary, &hia->grammar) &&
                  (is_valid(hia) || MLC_DAMAGED(reader->ctx, "hia_t5"));
    return opened ? view : NULL;
}

static bool read_subwords(MlcView *opened, MlcText text, MlcTokens *tokens)
{
    const MlcHia *hia = &((const View *)opened)->hia;
    return mlc_read_subwords(&hia->subwords, text, hia->header.max_tokens, tokens);
}

static bool take_text(View *view, const MlcTokens *tokens)
{
    MlcIds *given = &view->given, last = view->text;
    given->count = 0;
    if (!mlc_append_token_ids(view->arena, tokens, given))
        return false;
    if (last.items && last.count == given->count &&
        memcmp(last.items, given->items, last.count * sizeof(uint32_t)) == 0)
        return true;
    view->text = *given;
    *given = last;
    view->is_encoded = false;
    view->counted_width = 0;
    return true;
}

static bool encode_text(View *view)
{
    MlcList text = {view->text.items, (uint32_t)view->text.count};
    view->is_encoded = view->is_encoded || mlc_start_hia_text(&view->decoder, text);
    return view->is_encoded;
}

static bool encode_batch(MlcView *opened, const MlcText *texts, size_t count)
{
    View *view = opened;
    view->is_encoded = false;
    view->counted_width = 0;
    return mlc_encode_hia_batch(&view->decoder, texts, count);
}

static bool choose_width(const View *view, const MlcScoreRequest *request, uint64_t wanted,
                         uint32_t *width)
{
    uint64_t asked = request->beam ? request->beam : MLC_MAX(view->hia.header.beam, wanted);
    *width = (uint32_t)asked;
    return MLC_MAX(asked, wanted) <= MLC_HIA_MAX_BEAM ||
           MLC_FAIL(view->arena->ctx, MLC_TOO_LARGE, "Ask for fewer sequences or a smaller beam.",
                    "a search of %" PRIu64
                    " sequences is past the limit of %d for the method hia_t5",
                    MLC_MAX(asked, wanted), MLC_HIA_MAX_BEAM);
}

static bool is_eligible(const MlcTargetNode *node, const bool *eligible)
{
    return node->is_label && (!eligible || eligible[node->data_node]);
}

/* Allows the eligible nodes and their ancestors, but for those that marginals already know. */
static bool allow_nodes(View *view, const bool *eligible, const MlcMarginals *marginals)
{
    const MlcGrammar *grammar = &view->hia.grammar;
    if (!MLC_RESERVE(view->arena, &view->is_allowed, grammar->header.node_count))
        return false;
    for (uint32_t node = 0; node < grammar->header.node_count; node++)
        view->is_allowed.items[node] = is_eligible(&grammar->nodes[node], eligible) &&
                                       !(marginals && marginals->nodes.items[node].weight > 0);
    mlc_allow_ancestors(grammar, view->is_allowed.items);
    return true;
}

/* Adds what a search finds to the nodes' probabilities. */
static bool count_search(View *view, MlcHiaSearch search, uint32_t width, double weight)
{
    MLC_SCRATCH(scratch, view->arena->ctx);
    const MlcHypotheses *ended = &view->beam.ended;
    if (!mlc_start_hia_search(&scratch, &search) ||
        !mlc_start_beam(&view->beam, width, width, SCORING_MARGIN) ||
        !mlc_run_hia_search(&search, &view->beam))
        return false;
    for (size_t i = 0; i < ended->count; i++) {
        if (!mlc_list_side_branches(&search.tree, mlc_prefix_of(&search, &ended->items[i]),
                                    &search.wanted))
            return false;
    }
    bool counted = mlc_weigh_branches(&search, false);
    for (size_t i = 0; counted && i < ended->count; i++)
        counted = mlc_count_sequence(
            &view->marginals, mlc_prefix_of(&search, &ended->items[i]),
            weight * exp(fmax(ended->items[i].log_prob - ended->items[0].log_prob, -50)));
    return counted;
}

static bool count_text(View *view, uint32_t width)
{
    if (view->counted_width == width)
        return true;
    view->counted_width = 0;
    if (!encode_text(view) || !mlc_start_marginals(&view->marginals) ||
        !count_search(view, (MlcHiaSearch){.decoder = &view->decoder}, width, 1))
        return false;
    view->counted_width = width;
    return true;
}

/* Where the search was offered too few of a filter's labels, another is steered to the rest. */
static bool count_filtered(View *view, const MlcScoreRequest *request)
{
    const MlcGrammar *grammar = &view->hia.grammar;
    uint64_t offered = 0, all = 0;
    for (uint32_t node = 0; node < grammar->header.node_count; node++) {
        bool counts = is_eligible(&grammar->nodes[node], request->eligible);
        all += counts;
        offered += counts && view->marginals.nodes.items[node].weight > 0;
    }
    if (offered >= MLC_MIN(request->k, all))
        return true;
    view->counted_width = 0;
    return allow_nodes(view, request->eligible, &view->marginals) &&
           count_search(view,
                        (MlcHiaSearch){&view->decoder, view->is_allowed.items, .goes_deep = true},
                        1, STEERED_WEIGHT);
}

static bool score_labels(MlcView *opened, const MlcScoreRequest *request, MlcCandidates *labels)
{
    View *view = opened;
    const MlcGrammar *grammar = &view->hia.grammar;
    uint32_t width;
    labels->count = 0;
    if (!choose_width(view, request, 0, &width) || !take_text(view, request->tokens))
        return false;
    if (request->k == 0 || !mlc_has_known_word(&view->hia.subwords, request->tokens))
        return true;
    if (!count_text(view, width) || (request->eligible && !count_filtered(view, request)) ||
        !mlc_top_start(view->arena, &view->top, MLC_MIN(request->k, view->label_count)))
        return false;
    mlc_finish_marginals(&view->marginals);
    for (uint32_t node = 0; node < grammar->header.node_count; node++) {
        double log_score = fmax(log(view->marginals.nodes.items[node].prob), MLC_LOWEST_LOG_SCORE);
        if (is_eligible(&grammar->nodes[node], request->eligible))
            mlc_top_offer(&view->top,
                          (MlcCandidate){grammar->nodes[node].data_node, (float)log_score});
    }
    return mlc_top_finish(view->arena, &view->top, labels);
}

static bool append_sequence(View *view, MlcList tokens, Ends *ends)
{
    const MlcGrammar *grammar = &view->hia.grammar;
    if (!mlc_parse_sequence(grammar, tokens, &view->parsed) ||
        !mlc_detokenize_hia(view->arena, &view->hia, tokens, &view->decoded_text))
        return false;
    for (size_t i = 0; i < view->parsed.nodes.count; i++) {
        const MlcTargetNode *node = &grammar->nodes[view->parsed.nodes.items[i]];
        if (!MLC_PUSH(view->arena, &view->nodes, node->data_node) ||
            (node->is_label && !MLC_PUSH(view->arena, &view->labels, node->data_node)))
            return false;
    }
    *ends = (Ends){view->nodes.count, view->labels.count, view->decoded_text.count};
    return true;
}

static bool generate_unconstrained(View *view, Ends *ends)
{
    MlcList tokens;
    bool generated = mlc_search_hia_unconstrained(&view->decoder, &view->beam);
    for (size_t i = 0; generated && i < view->beam.ended.count; i++)
        generated = mlc_hypothesis_tokens(&view->beam, &view->beam.ended.items[i], &tokens) &&
                    append_sequence(view, tokens, &ends[i]);
    return generated;
}

static bool generate_paths(View *view, const bool *eligible, Ends *ends)
{
    MLC_SCRATCH(scratch, view->arena->ctx);
    uint32_t tokens[MLC_MAX_SEQUENCE];
    if (eligible && !allow_nodes(view, eligible, NULL))
        return false;
    MlcHiaSearch search = {.decoder = &view->decoder,
                           .is_allowed = eligible ? view->is_allowed.items : NULL};
    bool generated =
        mlc_start_hia_search(&scratch, &search) && mlc_run_hia_search(&search, &view->beam);
    for (size_t i = 0; generated && i < view->beam.ended.count; i++) {
        const MlcPrefix *end = mlc_prefix_of(&search, &view->beam.ended.items[i]);
        for (const MlcPrefix *prefix = end; prefix->parent; prefix = prefix->parent)
            tokens[prefix->length - 1] = view->hia.grammar.tokens[prefix->symbol];
        generated = append_sequence(view, (MlcList){tokens, end->length}, &ends[i]);
    }
    return generated;
}

static bool generate(MlcView *opened, const MlcScoreRequest *request, const MlcSequence **sequences,
                     size_t *count)
{
    View *view = opened;
    Ends ends[1 + MLC_HIA_MAX_BEAM] = {{0}};
    uint32_t width;
    *count = view->nodes.count = view->labels.count = view->decoded_text.count = 0;
    if (!choose_width(view, request, request->k, &width) || !take_text(view, request->tokens))
        return false;
    if (request->k == 0 || !mlc_has_known_word(&view->hia.subwords, request->tokens))
        return true;
    if (!MLC_RESERVE(view->arena, &view->nodes, 1) || !MLC_RESERVE(view->arena, &view->labels, 1) ||
        !MLC_RESERVE(view->arena, &view->decoded_text, 1) || !encode_text(view) ||
        !mlc_start_beam(&view->beam, width, (uint32_t)request->k, INFINITY) ||
        !(view->hia.header.constrained ? generate_paths(view, request->eligible, ends + 1)
                                       : generate_unconstrained(view, ends + 1)))
        return false;
    for (; *count < view->beam.ended.count; ++*count) {
        Ends from = ends[*count], to = ends[*count + 1];
        view->sequences[*count] = (MlcSequence){
            .nodes = {view->nodes.items + from.nodes, (uint32_t)(to.nodes - from.nodes)},
            .labels = {view->labels.items + from.labels, (uint32_t)(to.labels - from.labels)},
            .text = {(const char *)view->decoded_text.items + from.text, to.text - from.text},
            .log_prob = view->beam.ended.items[*count].log_prob,
        };
    }
    *sequences = view->sequences;
    return true;
}

static uint32_t count_nodes(const MlcView *opened)
{
    return ((const View *)opened)->hia.grammar.header.data_node_count;
}

static bool embed_text(MlcView *opened, const MlcTokens *tokens, const float **values,
                       size_t *width)
{
    View *view = opened;
    MlcHiaDecoder *decoder = &view->decoder;
    if (!take_text(view, tokens) || !encode_text(view))
        return false;
    mlc_rewind(&decoder->graph, decoder->after_memory);
    MlcTensor *mean = mlc_mean_rows(&decoder->graph, decoder->encoded, decoder->memory.texts);
    if (!mean)
        return false;
    *values = mean->values;
    *width = mean->columns;
    return mlc_all_within(*values, *width, -FLT_MAX, FLT_MAX) ||
           MLC_DAMAGED(view->arena->ctx, "weights");
}

static const char *pretrained_name(const void *options)
{
    return ((const MlcHiaOptions *)options)->pretrained;
}

const MlcMethod mlc_hia_method = {
    .name = "hia_t5",
    .abilities = MLC_IS_NEURAL | MLC_RUNS_TRANSFORMER | MLC_CAN_GENERATE | MLC_CAN_EMBED,
    .options = mlc_hia_options,
    .options_bytes = sizeof(MlcHiaOptions),
    .preset = mlc_hia_preset,
    .paper = mlc_hia_paper,
    .pretrained = pretrained_name,
    .trains_once = true,
    .fit = mlc_fit_hia,
    .open = open_hia,
    .read = read_subwords,
    .score = score_labels,
    .generate = generate,
    .node_count = count_nodes,
    .embed = embed_text,
    .encode_batch = encode_batch,
};
