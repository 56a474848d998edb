/*
 * src/sparse is XR-Linear (Yu et al., "PECOS: Prediction for Enormous and Correlated Output
 * Spaces"): a tree of linear rankers, so that a prediction scores few of very many labels. The
 * paper's indexing, matching and ranking are the tree, its inner nodes and its leaves.
 *
 * Training turns texts into rows (tfidf_fit.h), embeds each label by its rows or its text
 * (embedding.h), and clusters the labels (cluster.h) into a tree (tree.h). ranker_fit.h chooses
 * each node's rows. A node's children share them, so node_fit.h gathers them once, and solver.h
 * solves 16 children together. The weights are rounded to int8 (quantize.h), and ranker_pack.h lays
 * them out as below. Prediction turns a text into a row (tfidf.h) and searches the tree (search.h).
 * packed.h is apart from this: it holds the reranker's centroids and inverted indexes.
 */
#ifndef MLC_SPARSE_RANKER_H
#define MLC_SPARSE_RANKER_H

#include "sparse/solver.h"
#include "sparse/tree.h"

/*
 * The weights are stored feature by feature, each as a small tree that mirrors the label tree.
 * A feature has a record for each node where it has a weight, and for that node's ancestors. The
 * record holds the feature's row of weights for the node's outputs. An inner node's record goes on
 * with a mask of the children that have records, and a 32-bit link to each of those. So a search
 * follows each feature down the tree with a bit count and no look-up, features drop out as they
 * stop mattering, and the size depends on the weights alone, not on features times nodes.
 *
 * A place is offset << 4 | form, and a link is (distance back) << 4 | form. Forms 0 to 8 are thin
 * rows of that many (output, weight) byte pairs. MLC_DENSE_FORM is a byte for every output.
 *
 * Where rows have a dense part, each output also has a plain row of int8 weights for that.
 */
#define MLC_FORM_BITS 4
#define MLC_FORM_MASK 15U
#define MLC_MAX_THIN_WEIGHTS 8
#define MLC_DENSE_FORM 15U

/* The records start with this many zeros: place 0, for features with no weight anywhere. */
#define MLC_EMPTY_RECORD_BYTES 8

/* Kernels load whole vectors, so MLC_IMAGE_SLACK readable bytes follow each array. */
typedef struct MlcRanker {
    MlcTree tree;
    MlcLoss loss;
    const float *scales;     /* [outputs]: what one unit of a weight is worth */
    const float *intercepts; /* [outputs] */
    const uint64_t *roots;   /* [feature_count]: the place of each feature's root record */
    uint32_t feature_count;
    const uint8_t *records;
    size_t record_bytes;

    uint32_t dense_width;        /* with 0, the next two are NULL */
    const int8_t *dense_weights; /* [outputs, dense_width] */
    const float *dense_scales;   /* [outputs] */
} MlcRanker;

static inline size_t mlc_row_bytes(uint32_t form, uint32_t width)
{
    return form == MLC_DENSE_FORM ? width : 2 * form;
}

static inline size_t mlc_mask_bytes(uint32_t width)
{
    return (width + 7) / 8;
}

/* The place that a link in the record at place leads to. */
static inline uint64_t mlc_follow_link(uint64_t place, uint32_t link)
{
    return (place & ~(uint64_t)MLC_FORM_MASK) - (link & ~MLC_FORM_MASK) + (link & MLC_FORM_MASK);
}

bool mlc_write_ranker(MlcImageWriter *writer, uint32_t index, const MlcRanker *ranker);

/* The caller sets loss, feature_count and dense_width first. */
bool mlc_read_ranker(const MlcImageReader *reader, uint32_t index, uint32_t label_count,
                     MlcRanker *ranker);

#endif
