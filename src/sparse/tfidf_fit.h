/* Learns a vocabulary and its idf from texts, and turns those texts into rows. */
#ifndef MLC_SPARSE_TFIDF_FIT_H
#define MLC_SPARSE_TFIDF_FIT_H

#include "sparse/tfidf.h"

typedef struct MlcTfidfCorpus {
    const MlcText *texts;
    uint32_t count;
    MlcFeatureSpec spec;
    uint32_t min_rows[MLC_FEATURE_KINDS]; /* a feature in fewer texts than this is dropped */
    bool shares_all_words;                /* as in MlcVectorizer */
} MlcTfidfCorpus;

/* tfidf lives in model_arena and matrix in matrix_arena. Neither depends on the thread count. */
bool mlc_fit_tfidf(const MlcTfidfCorpus *corpus, MlcSpan span, MlcArena *model_arena,
                   MlcTfidf *tfidf, MlcArena *matrix_arena, MlcMatrix *matrix);

#endif
