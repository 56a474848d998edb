/* What a training yields. */
#ifndef MLC_MODEL_TRAIN_TRAINED_H
#define MLC_MODEL_TRAIN_TRAINED_H

#include "base/history.h"
#include "model/eval/evaluate.h"
#include "model/options.h"
#include "model/schema.h"

typedef struct MlcTrained {
    const uint8_t *image;
    size_t image_bytes;
    const char *method;
    uint64_t rows;       /* those with labels that were not skipped, whatever their split */
    uint32_t unlabelled; /* the rows without labels that were learnt from */
    uint64_t skipped;    /* all others */
    uint32_t labels;
    const MlcSchema *schema;
    bool runs_transformer;   /* in some prediction, though the method need not */
    const char *measured_on; /* "test", "validation", or NULL where no rows were held out */
    MlcMetrics metrics;      /* empty where measured_on is NULL */
    const MlcHistory *histories[MLC_MAX_MEMBERS]; /* by member */
    uint32_t member_count;
} MlcTrained;

#endif
