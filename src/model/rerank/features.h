/*
 * What the reranker knows about a label besides the first stage's score: how like the text
 * is to the label's rows, how much of the label's name the text holds, and how similar training
 * rows were labelled. It reads the text for itself, unless the first member shares its row, so it
 * serves every method.
 */
#ifndef MLC_MODEL_RERANK_FEATURES_H
#define MLC_MODEL_RERANK_FEATURES_H

#include "model/data/sample.h"
#include "model/rerank/count_levels.h"
#include "sparse/packed.h"
#include "sparse/tfidf.h"
#include "text/names.h"

/* The inputs of the reranker. Stored rerankers depend on their order and meaning. */
typedef enum MlcRerankFeature {
    MLC_RERANK_RANKED, /* 1 if the first stage named the label */
    MLC_RERANK_MARGIN, /* minus the cube root of its penalty, which for a hinge is like a margin */
    MLC_RERANK_SCORE,
    MLC_RERANK_BEHIND_BEST,
    MLC_RERANK_RANK,
    MLC_RERANK_SCORE_TOTAL,
    MLC_RERANK_SUPPORT, /* see model/rerank/count_levels.h */
    MLC_RERANK_UNSEEN,  /* 1 if the label has no row */
    MLC_RERANK_HAS_CHILDREN,
    MLC_RERANK_CENTROID,
    MLC_RERANK_CENTROID_RATIO, /* this and the other ratios: against the best candidate's */
    MLC_RERANK_TEXT,
    MLC_RERANK_TEXT_RATIO,
    MLC_RERANK_NAME_WHOLE,
    MLC_RERANK_NAME_STEM,
    MLC_RERANK_NAME_ENDING,
    MLC_RERANK_NAME_COMPLETE,
    MLC_RERANK_NAME_IN_FIRST_LINE,
    MLC_RERANK_NAME_WEIGHT,
    MLC_RERANK_NAME_PHRASE,
    MLC_RERANK_NAME_WORDS,
    MLC_RERANK_NAME_FIRST_WORD,
    MLC_RERANK_NAME_LAST_WORD,
    MLC_RERANK_NAME_EARLY,
    MLC_RERANK_NAME_AT_START,
    MLC_RERANK_NAME_RIVALS, /* how many other candidates' names match completely */
    MLC_RERANK_TEXT_LENGTH,
    MLC_RERANK_VOTE_FRACTION, /* these three come from neighbours, or else from cooccurrence.h */
    MLC_RERANK_NEAREST_VOTER,
    MLC_RERANK_NEAREST_ROW,
    MLC_RERANK_SIBLINGS, /* the first stage's scores for the label's parents and siblings */
    MLC_RERANK_CHILDREN,
    MLC_RERANK_FEATURES
} MlcRerankFeature;

typedef struct MlcFeatureRow {
    float of[MLC_RERANK_FEATURES];
} MlcFeatureRow;

/* A label with children and no rows. */
static inline bool mlc_is_heading(const MlcFeatureRow *features)
{
    return features->of[MLC_RERANK_UNSEEN] * features->of[MLC_RERANK_HAS_CHILDREN] > 0;
}

/* A guess from the exponent's bits, and one step of Halley's method. value is at least 0. */
static inline float mlc_cube_root(float value)
{
    value += 1e-9F;
    uint32_t bits = mlc_load32(&value) / 3 + 0x2A514067U;
    float root;
    memcpy(&root, &bits, sizeof(root));
    float cube = root * root * root;
    return root * (cube + 2 * value) / (2 * cube + value);
}

/* The section "evidence". */
typedef struct MlcFeatureIndexHeader {
    uint32_t neighbours; /* with 0, no row is stored */
    uint32_t row_count;
} MlcFeatureIndexHeader;

/* The most entries in a label's centroid, and in a column of an inverted index. */
#define MLC_MAX_INDEX_ENTRIES 4096

/*
 * The section "evidence.text_features" has one of these for each 32 features. Few features are in a
 * label's text, and only those have a list in "evidence.texts".
 */
typedef struct MlcFeatureGroup {
    uint32_t members; /* a bit for each */
    uint32_t before;  /* how many members the earlier groups have */
} MlcFeatureGroup;

/* Fewer rows may all lack the words of their label's name. */
#define MLC_RARE_LABEL_ROWS 3

typedef struct MlcFeatureIndexPlan {
    const MlcSample *sample;
    uint32_t candidates, neighbours;
    bool has_centroids;
    bool names_only_rare; /* the other labels' names and texts are left out */

    /* mlc_plan_feature_index sets the rest. The first member may then fill in shared. */
    const uint32_t *counts;
    const uint8_t *has_children;
    MlcSharedRows shared;
} MlcFeatureIndexPlan;

/* arena is the writer's. */
bool mlc_plan_feature_index(MlcArena *arena, const MlcCountLevels *levels,
                            MlcFeatureIndexPlan *plan);
bool mlc_fit_feature_index(const MlcFeatureIndexPlan *plan, MlcSpan span, MlcImageWriter *writer);

/* Candidates with their features. */
typedef struct MlcShortlist {
    /*
     * The first stage's best, then those that the feature index suggests, and then further ones
     * that a long or filtered ranking asks for. The last are no rivals, so they change no other
     * score.
     */
    MlcCandidates candidates;
    size_t ranked_count, usual_count; /* where the first two kinds end */
    bool may_go_deeper;               /* the first stage gave all that it was asked for */
    MLC_VECTOR(MlcFeatureRow) features;
} MlcShortlist;

/* Whether the label keeps its names under names_only_rare. A heading does not. */
bool mlc_is_rare_label(const MlcFeatureRow *features);

/* Makes a shortlist with no further candidates what it would be under names_only_rare. */
void mlc_keep_only_rare_names(MlcShortlist *shortlist);

typedef struct MlcFeatureIndex MlcFeatureIndex;

/* What the index needs of its model. */
typedef struct MlcIndexOwner {
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    uint32_t candidates;
    const MlcMethod *method; /* of the first member, which may share its rows */
    MlcView *view;
} MlcIndexOwner;

MlcFeatureIndex *mlc_open_feature_index(MlcArena *arena, const MlcImageReader *reader,
                                        MlcIndexOwner owner);

/*
 * Given the first stage's best in the shortlist, adds the suggested and the further candidates, and
 * sets all the features. words are the text's, from mlc_read_words. The shortlist grows in the
 * index's arena.
 */
bool mlc_gather_features(MlcFeatureIndex *index, MlcText text, const MlcTokens *words,
                         const MlcCandidates *further, MlcShortlist *shortlist);

#endif
