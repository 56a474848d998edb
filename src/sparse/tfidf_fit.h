/* Learns a vocabulary and its idf from some texts of a corpus, and turns those texts into rows. */
#ifndef MLC_SPARSE_TFIDF_FIT_H
#define MLC_SPARSE_TFIDF_FIT_H

#include "sparse/corpus.h"
#include "sparse/tfidf.h"

typedef struct MlcTfidfRequest {
    const MlcCorpus *corpus;
    MlcList texts; /* distinct places in the corpus. The result is as if it had no others */

    /* Texts that are not learnt from. Their words join the vocabulary, and they get rows too. */
    MlcList further;

    /* For supervised term weighting (term_weights.h), the labels of the first texts. Or NULL. */
    const MlcLists *labels;
    uint32_t label_count;

    bool seals_matrix; /* the caller will not write to its entries: see mlc_seal */
} MlcTfidfRequest;

typedef struct MlcTfidfFit {
    MlcTfidf tfidf;
    const uint64_t *keys; /* by feature; in the matrices' arena */
    MlcMatrix matrix, further;
} MlcTfidfFit;

/* The tfidf lives in model_arena, and the rest in matrix_arena. */
bool mlc_fit_tfidf(const MlcTfidfRequest *request, MlcArena *model_arena, MlcArena *matrix_arena,
                   MlcTfidfFit *fit);

/* The same for texts that are fitted only once. */
bool mlc_fit_tfidf_to_texts(const MlcCorpusSource *source, MlcSpan span, MlcArena *model_arena,
                            MlcArena *matrix_arena, MlcTfidfFit *fit);

#endif
