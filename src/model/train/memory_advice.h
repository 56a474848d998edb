/*
 * Training is refused only when an allocation passes the limit. What it needs in all is not known
 * then, so the error gives a generous bound: following it must not end in the same error.
 */
#ifndef MLC_MODEL_TRAIN_MEMORY_ADVICE_H
#define MLC_MODEL_TRAIN_MEMORY_ADVICE_H

#include "model/train/plan.h"

typedef struct MlcInputSize {
    double rows, text_bytes;
    double labels, label_uses;
    double pretrained_bytes; /* of the models that the members start from */
    bool is_partial;         /* there are more rows */
} MlcInputSize;

/* If the context's error is about the memory limit, adds the bound to it. Returns false. */
bool mlc_advise_on_memory(MlcContext *ctx, const MlcPlan *plan, MlcInputSize size);

#endif
