/* Paths from a root, which go on for as long as one child holds most of its parent's probability.
 */
#ifndef MLC_MODEL_PREDICT_PATHS_H
#define MLC_MODEL_PREDICT_PATHS_H

#include "model/predict/call_options.h"

typedef struct MlcPath {
    MlcList labels; /* from a root down */
    double score;
} MlcPath;

/* At most k paths, best first. */
bool mlc_model_paths(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                     const MlcPath **paths, size_t *count);

#endif
