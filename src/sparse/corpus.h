/*
 * Texts as counts of their features, at four bytes an entry. A training tokenises its rows once,
 * and each fit then takes some of them from here (tfidf_fit.h).
 */
#ifndef MLC_SPARSE_CORPUS_H
#define MLC_SPARSE_CORPUS_H

#include "base/lists.h"
#include "text/features.h"

/* An entry is feature << 8 | count. Once the numbers are used up, new features are left out. */
#define MLC_COUNT_BITS 8
#define MLC_MAX_CORPUS_FEATURES ((uint32_t)1 << (32 - MLC_COUNT_BITS))

typedef struct MlcCorpusSource {
    const MlcText *texts;
    uint32_t count;
    MlcFeatureSpec spec;
    uint32_t min_rows[MLC_FEATURE_KINDS]; /* a feature in fewer texts than this is dropped */
    bool shares_all_words;                /* as in MlcVectorizer */
} MlcCorpusSource;

typedef struct MlcCorpus {
    MlcCorpusSource source;
    MlcList *rows;             /* [texts]: entries, kind after kind unless the text has fields */
    MLC_VECTOR(uint64_t) keys; /* by feature, about from the commonest down */
    MlcIds row_counts;         /* by feature */
} MlcCorpus;

/* The corpus lives in arena, and is the same at any thread count. The texts must outlast it. */
bool mlc_read_corpus(MlcArena *arena, const MlcCorpusSource *source, MlcSpan span,
                     MlcCorpus *corpus);

#endif
