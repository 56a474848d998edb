/*
 * The second half of a prediction: the hierarchy, the filter and the cut-off.
 *
 * A deeper search may find labels that a shallow one missed. So that the first labels never depend
 * on k, every call searches to the same depths in turn, and each depth only adds to the answer.
 */
#ifndef MLC_MODEL_PREDICT_PREDICT_H
#define MLC_MODEL_PREDICT_PREDICT_H

#include "model/predict/call_options.h"
#include "model/rerank/cut_offs.h"

/*
 * At most k labels. Any k is fine: memory follows the model's size, not k. With tags_only or
 * min_precision, they are the first of the tags.
 */
bool mlc_model_predict(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                       MlcRanking *labels);

/* As many labels as fit, possibly none: those that reach min_score, or else the model's cut-off. */
bool mlc_model_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                    MlcRanking *labels);

bool mlc_model_rank_clusters(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options, MlcRanking *clusters);

/* A ranked cluster's eligible labels, commonest first. It leaves the ranking valid. */
bool mlc_model_cluster_labels(MlcModel *model, uint32_t cluster, const MlcCallOptions *options,
                              MlcList *labels);

typedef struct MlcGoal {
    uint64_t k;
    double min_score;
    bool is_for_paths; /* the labels are then those at which paths end */
} MlcGoal;

/* With a larger k, the ranking only grows longer. */
bool mlc_rank_labels(MlcModel *model, MlcText body, MlcGoal goal, const MlcCallOptions *options,
                     MlcRanking *ranking);

/* The lowest score of a tag. cut_offs is NULL for raw scores. */
double mlc_tag_cut_off(const MlcCutOffs *cut_offs, const MlcCallOptions *options);

#endif
