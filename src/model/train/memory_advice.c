/* The constants are at least twice the most that real and generated sets have needed. */
#include "model/train/memory_advice.h"

#include <math.h>
#include <stdio.h>

#include "base/bits.h"

#define MEGABYTE 1048576.0

#define BYTES_PER_ROW 700.0
#define BYTES_PER_LABEL 2500.0
#define BYTES_PER_LABEL_USE 100.0
#define BYTES_PER_HELD_OUT_CANDIDATE 600.0
#define MOST_HELD_OUT_ROWS 50000.0

/* The features grow more slowly than the text, and each thread has its tables of them. */
#define FEATURE_BYTES 600.0
#define FEATURE_EXPONENT 0.77
#define THREAD_FRACTION 0.5
#define BYTES_PER_THREAD (32 * MEGABYTE)

/* A label's weights grow with the root of its text, and are copied twice on their way out. */
#define WEIGHT_BYTES 150.0

/* A network is trained with its gradients and two moments, beside the embeddings of the rows. */
#define NETWORK_COPIES 8.0
#define NETWORK_BYTES (256 * MEGABYTE)
#define EMBEDDING_BYTES_PER_ROW 16384.0

static double weight_factor(const MlcPlan *plan)
{
    double factor = 0;
    for (uint32_t i = 0; i < plan->member_count; i++) {
        const MlcMemberPlan *member = &plan->members[i];
        factor +=
            member->method->weight_factor ? member->method->weight_factor(member->options) : 1;
    }
    return factor;
}

static double bound_for(const MlcContext *ctx, const MlcPlan *plan, MlcInputSize size)
{
    double threads = ctx->threads, members = plan->member_count;
    double held_out =
        fmin(size.rows, fmax(MOST_HELD_OUT_ROWS, (double)plan->options.validation_rows));
    double label_text = size.text_bytes / fmax(size.rows, 1) * size.label_uses;
    double features = FEATURE_BYTES * pow(size.text_bytes, FEATURE_EXPONENT);
    double bound = BYTES_PER_ROW * size.rows + BYTES_PER_LABEL * size.labels +
                   BYTES_PER_LABEL_USE * size.label_uses +
                   BYTES_PER_HELD_OUT_CANDIDATE * (double)plan->options.candidates * held_out +
                   features * (members + THREAD_FRACTION * threads) + BYTES_PER_THREAD * threads +
                   WEIGHT_BYTES * sqrt(label_text * size.labels) * weight_factor(plan);
    if (plan->is_neural || plan->embeds_once)
        bound += NETWORK_COPIES * size.pretrained_bytes + NETWORK_BYTES * members +
                 EMBEDDING_BYTES_PER_ROW * size.rows;
    return bound;
}

bool mlc_advise_on_memory(MlcContext *ctx, const MlcPlan *plan, MlcInputSize size)
{
    MlcError *error = &ctx->error;
    if (error->status != MLC_OVER_MEMORY_LIMIT)
        return false;
    double known = (double)MLC_MAX(ctx->memory_estimate, ctx->host.memory_limit);
    char rows[64] = "";
    if (size.is_partial)
        (void)snprintf(rows, sizeof(rows), " for the first %.0f rows", size.rows);
    size_t length = strlen(error->message);
    (void)snprintf(error->message + length, sizeof(error->message) - length,
                   ", and %.0f MB is enough%s",
                   ceil(fmax(bound_for(ctx, plan, size), 2 * known) / MEGABYTE), rows);
    return false;
}
