/* Semantic label indexing: embeds the labels, and clusters them. */
#ifndef MLC_METHODS_XTRANSFORMER_INDEXING_H
#define MLC_METHODS_XTRANSFORMER_INDEXING_H

#include "methods/xtransformer/options.h"

/* Lays out the clusters, before anything is known of the labels but their number. */
bool mlc_shape_xt_tree(MlcArena *arena, const MlcXtOptions *options, uint32_t label_count,
                       MlcTree *tree);

/*
 * Sets tree->labels. directions has a row for each text of the corpus. It is not read where the
 * labels are embedded by TF-IDF.
 */
bool mlc_index_labels(MlcArena *arena, const MlcFitRequest *request, MlcDense directions,
                      MlcSpan span, MlcTree *tree);

/* For each row and then each held-out row, the clusters of its labels, without repeats. */
bool mlc_list_clusters(MlcArena *arena, const MlcFitRequest *request, const MlcTree *tree,
                       MlcLists *clusters);

#endif
