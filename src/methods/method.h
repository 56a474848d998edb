/*
 * What a method must provide. Everything that methods share (splitting, metrics, label names, the
 * image around their sections) is in model/. A new method is a folder and a line in method.c.
 */
#ifndef MLC_METHODS_METHOD_H
#define MLC_METHODS_METHOD_H

#include "base/candidate.h"
#include "base/image.h"
#include "base/lists.h"
#include "base/options.h"
#include "text/tokens.h"

#define MLC_MAX_BEAM 10000

/* The rows to learn from. Every label has a row, but a row may have no label. */
typedef struct MlcDataset {
    uint32_t row_count;
    const MlcText *texts; /* [rows], cut to max_chars */
    const float *weights; /* [rows], above 0, with a geometric mean of 1 */
    MlcLists labels;      /* by row, without repeats */

    uint32_t label_count;
    const uint32_t *support;    /* [labels]: how many rows have it */
    const MlcText *label_texts; /* [labels]: the label, then its names and descriptions */
} MlcDataset;

typedef struct MlcFitRequest {
    const MlcDataset *data;
    const void *options; /* the method's own */
    uint64_t seed;
    MlcSpan span;
} MlcFitRequest;

typedef struct MlcScoreRequest {
    const MlcTokens *tokens;
    uint64_t k;           /* may be more than there are */
    uint32_t beam;        /* 0 for the model's own */
    const bool *eligible; /* [labels], or NULL for all */
} MlcScoreRequest;

/* A method's view of its sections, with its working memory. One thread uses it at a time. */
typedef void MlcView;

typedef struct MlcMethod {
    const char *name;

    const MlcOption *options;
    size_t options_bytes;
    /* Given the parsed options, the JSON that stands between the defaults and the user's. */
    const char *(*preset)(const void *options, uint32_t label_count);

    /* Adds the method's sections, whose bytes live in the writer's arena. */
    bool (*fit)(const MlcFitRequest *request, MlcImageWriter *writer);

    /* Checks all that later calls rely on if the reader is untrusted, and else takes no time. */
    MlcView *(*open)(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count);

    bool (*read)(MlcView *view, MlcText text, MlcTokens *tokens);

    /*
     * Up to k labels with raw log scores, best first, and none where no token is known.
     * The list grows in the arena that opened the view.
     */
    bool (*score)(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels);

    /* Optional: both or neither. Clusters are numbered from 0. */
    bool (*rank_clusters)(MlcView *view, const MlcScoreRequest *request, MlcCandidates *clusters);
    MlcList (*cluster_labels)(const MlcView *view, uint32_t cluster);
} MlcMethod;

/* Ends with NULL. The first is the default. */
extern const MlcMethod *const mlc_methods[];

/* NULL where there is none of that name. */
const MlcMethod *mlc_find_method(const char *name);

#endif
