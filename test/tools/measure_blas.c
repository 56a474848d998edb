/*
 * Prints what OpenBLAS gains over our own GEMM, in one thread's CPU time: on the three products of
 * a linear layer, by which nn/kernels/blas.c sets its threshold, and on a step of fine-tuning.
 * The two take turns, and each figure is the best of several, so a busy machine matters little.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "nn/kernels/blas.h"
#include "nn/models/encoder.h"
#include "nn/ops/losses.h"
#include "nn/ops/operations.h"
#include "nn/train/optimiser.h"

#define TURNS 5
#define TEXTS 8
#define TEXT_TOKENS 64

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void require(const MlcContext *ctx, bool holds)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s\n", ctx->error.message);
    exit(1); /* NOLINT(concurrency-mt-unsafe): there is one thread */
}

static float *random_values(MlcArena *arena, size_t count)
{
    float *values = MLC_NEW(arena, float, count);
    require(arena->ctx, values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(mlc_mix(i) % 1000) / 1000;
    return values;
}

/*
 * The forward product and both backward ones, whatever the threshold. The library is loaded anew,
 * as for a training, because it runs faster in buffers that larger products have used.
 */
static void measure_layer(MlcContext *ctx, size_t rows, size_t inputs, size_t outputs)
{
    MLC_SCRATCH(scratch, ctx);
    size_t count = MLC_MAX(rows, outputs) * MLC_MAX(inputs, outputs);
    float *x = random_values(&scratch, count), *w = random_values(&scratch, count);
    float *result = random_values(&scratch, count);
    const MlcGemm products[] = {
        {rows, outputs, inputs, mlc_row_major(x, inputs), mlc_transposed(w, inputs), result,
         outputs, false},
        {rows, inputs, outputs, mlc_row_major(x, outputs), mlc_row_major(w, inputs), result, inputs,
         false},
        {outputs, inputs, rows, mlc_transposed(x, outputs), mlc_row_major(w, inputs), result,
         inputs, true},
    };
    double operations = 6.0 * (double)(rows * inputs * outputs), best[] = {INFINITY, INFINITY};
    int repeats = 1 + (int)(2e8 / operations);
    MlcBlas *blas = mlc_open_blas(&scratch);
    require(ctx, blas);
    blas->least_size = 1;
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        double before = cpu_seconds();
        for (int i = 0; i < 3 * repeats; i++)
            mlc_gemm(ctx, turn % 2 ? blas : NULL, &products[i % 3]);
        best[turn % 2] = fmin(best[turn % 2], (cpu_seconds() - before) / repeats);
    }
    mlc_close_blas(blas);
    printf("%5zu x %4zu x %4zu %8.1f %8.1f %6.2f\n", rows, inputs, outputs,
           operations / best[0] / 1e9, operations / best[1] / 1e9, best[0] / best[1]);
}

/* Two layers forwards and backwards, and AdamW: xtransformer's step once the rest is cached. */
static void measure_step(MlcContext *ctx, const MlcBlas *blas, uint32_t width)
{
    MLC_SCRATCH(scratch, ctx);
    MlcEncoder encoder;
    MlcWeights tuned = {.arena = &scratch};
    MlcOptimiser optimiser;
    MlcEncoderShape shape = mlc_fresh_shape(TEXT_TOKENS, TEXT_TOKENS, width, 2);
    shape.heads = 12;
    shape.inner_width = 4 * width;
    require(ctx, mlc_declare_encoder(&scratch, shape, &encoder) &&
                     mlc_initialise_weights(&encoder.weights, 1) &&
                     mlc_list_tuned(&encoder, 3, &tuned) &&
                     mlc_start_optimiser(&scratch, &tuned, 1, &optimiser));
    encoder.dropout = 0.1F;

    uint32_t ids[TEXTS * TEXT_TOKENS], starts[TEXTS + 1] = {0}, targets[TEXTS] = {0};
    for (uint32_t i = 0; i < MLC_COUNT_OF(ids); i++) {
        ids[i] = i % TEXT_TOKENS;
        starts[i / TEXT_TOKENS + 1] = i + 1;
    }
    MlcSequences texts = {starts, TEXTS};
    const float *scales = random_values(&scratch, TEXTS);
    MlcGraph graph = mlc_graph_in(&scratch);
    graph.gradients = optimiser.shards;
    double best[] = {INFINITY, INFINITY}, norm;
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        double before = cpu_seconds();
        mlc_clear_graph(&graph);
        graph.records = true;
        graph.blas = turn % 2 ? blas : NULL;
        MlcTensor *x = mlc_embed_tokens(&graph, &encoder, ids, texts);
        x = mlc_run_layers(&graph, &encoder, x, texts, 0, shape.layers);
        MlcTensor *pooled = mlc_mean_rows(&graph, x, texts);
        require(ctx, mlc_add_cross_entropy(&graph, pooled, targets, scales) &&
                         mlc_backward(&graph) &&
                         mlc_optimise(&optimiser, (MlcUpdate){.rate = 1e-6F}, &norm));
        best[turn % 2] = fmin(best[turn % 2], cpu_seconds() - before);
    }
    printf("%19u %8.1f %8.1f %6.2f\n", width, best[0] * 1e3, best[1] * 1e3, best[0] / best[1]);
}

/* With any argument, our own kernels are the portable ones, as on a CPU without AVX2. */
int main(int argument_count, char **arguments)
{
    (void)arguments;
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.thread_limit = 1, .portable_kernels = argument_count > 1});
    MLC_SCRATCH(scratch, &ctx);
    MlcBlas *blas = mlc_open_blas(&scratch);
    require(&ctx, blas);
    char *(*describe)(void) = dlsym(blas->library, "openblas_get_config");
    printf("%s\n\nms of a step of %d tokens\n", describe(), TEXTS * TEXT_TOKENS);
    printf("%19s %8s %8s %6s\n", "width", "ours", "OpenBLAS", "gain");
    measure_step(&ctx, blas, 384); /* MiniLM */
    measure_step(&ctx, blas, 768); /* BERT-base */
    mlc_close_blas(blas);

    printf("\nGFLOPS of a layer, by rows x inputs x outputs\n");
    for (size_t width = 64; width <= 512; width = width < 256 ? 2 * width : width + 128) {
        for (size_t rows = 32; rows <= 512; rows *= 4) {
            measure_layer(&ctx, rows, width, width);
            measure_layer(&ctx, rows, width, 4 * width);
        }
    }
    return 0;
}
