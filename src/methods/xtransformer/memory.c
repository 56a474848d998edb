#include "methods/xtransformer/memory.h"

#include "methods/xtransformer/loss.h"
#include "methods/xtransformer/options.h"

/* A row's duals, targets and place in the order, for one of the solver's threads. */
#define SOLVER_BYTES_PER_ROW 100

/* A graph grows by slabs, and needs some room beyond its tensors. */
#define GRAPH_SLACK 1.25

static double graph_bytes(const MlcFitRequest *request, const MlcXtMatcher *matcher,
                          const MlcXtCorpus *corpus, uint32_t tuned_layers, int threads)
{
    const MlcXtOptions *options = request->options;
    const MlcEncoderShape *shape = &matcher->text.encoder->shape;
    double all_tokens = (double)corpus->tokens.texts.starts[corpus->tokens.texts.count];
    double tokens = fmin(MLC_MAX(MLC_XT_MICRO_BATCH_TOKENS, corpus->longest), all_tokens);
    double bytes = tokens * (double)mlc_graph_bytes_per_token(shape, 0, corpus->longest);
    if (tuned_layers == 0)
        return GRAPH_SLACK * bytes;
    double taped =
        fmin(tokens, ceil((double)options->training.batch_size / threads) * corpus->longest);
    bytes = fmax(bytes,
                 taped * (double)mlc_graph_bytes_per_token(shape, tuned_layers, corpus->longest));
    uint32_t labels = options->label_text_weight > 0 ? request->data->label_count : 0;
    double outputs = MLC_MIN(labels, MLC_XT_SOFTMAX_LABELS) + (double)matcher->head.matrix.rows;
    double rows = fmin(2 * tokens * corpus->tokens.texts.count / all_tokens, corpus->row_count);
    double sampled =
        labels > MLC_XT_SOFTMAX_LABELS ? (double)MLC_XT_SOFTMAX_LABELS * shape->width : 0;
    return GRAPH_SLACK * (bytes + (2 * rows * outputs + sampled) * sizeof(float));
}

MlcXtMemory mlc_estimate_xt_memory(const MlcFitRequest *request, const MlcXtMatcher *matcher,
                                   const MlcXtCorpus *corpus, const MlcWeights *tuned,
                                   uint32_t tuned_layers, int threads)
{
    const MlcXtOptions *options = request->options;
    const MlcDataset *data = request->data;
    double width = matcher->text.width, rows = corpus->row_count;
    double embeddings = corpus->tokens.texts.count * width * sizeof(float);
    double stored = (double)mlc_weights_bytes(&matcher->text.encoder->weights, options->precision) +
                    (double)mlc_weights_bytes(&matcher->head_weights, MLC_PRECISION_F32);
    double graph = graph_bytes(request, matcher, corpus, tuned_layers, threads);
    double solver = SOLVER_BYTES_PER_ROW * rows * threads;
    double sparse = (double)mlc_estimate_linear_memory(data, &options->features, 1, threads) *
                    rows / data->row_count;

    /* Indexing and the head's fit each copy the embeddings. Storing copies the weights twice. */
    double indexing = embeddings + data->label_count * width * sizeof(float) + solver +
                      (options->label_embedding == MLC_XT_PIFA ? sparse : 0);
    double rounded = options->precision != matcher->text.encoder->shape.precision ? stored : 0;
    double tuning = rounded + (double)mlc_training_bytes(tuned, threads, (size_t)graph);
    double storing = rounded + (double)mlc_weights_bytes(tuned, MLC_PRECISION_F32) + stored +
                     fmax(stored, graph * threads);

    /* More negatives give more weights than the linear method has. The image copies the matcher. */
    double matches =
        2 * rows * fmin((double)options->beam, matcher->head.matrix.rows) * sizeof(uint32_t);
    double rankers = 2 * (sparse + data->label_count * width);
    double ranking = stored + rankers + fmax(embeddings + matches + solver, stored);
    return (MlcXtMemory){(size_t)(embeddings + fmax(indexing, fmax(tuning, storing))),
                         (size_t)(embeddings + ranking)};
}
