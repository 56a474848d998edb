/* Every text that some fit of a linear model learns from, tokenised once for all of them. */
#ifndef MLC_METHODS_LINEAR_TRAINING_TEXTS_H
#define MLC_METHODS_LINEAR_TRAINING_TEXTS_H

#include "methods/linear/name_rows.h"
#include "methods/linear/options.h"

/* Start it zeroed. The corpus has the rows by id, the lines, the unlabelled texts, and any
 * label texts by id. */
typedef struct MlcTrainingTexts {
    MlcArena *arena; /* of the corpus */
    MlcNameLines lines;
    MlcCorpus corpus;
    bool has_label_texts; /* the caller sets it */
} MlcTrainingTexts;

/* One fit's part of those. */
typedef struct MlcFitTexts {
    MlcDataset data;      /* the request's, and the rows made of names */
    const MlcText *texts; /* those, and then the unlabelled */
    MlcList places;       /* of the texts in the corpus */
} MlcFitTexts;

/* all lives in the request's warm start, and own in arena. */
bool mlc_list_fit_texts(MlcArena *arena, const MlcFitRequest *request,
                        const MlcLinearOptions *options, MlcTrainingTexts *all, MlcFitTexts *own);

/* Then makes sure of the corpus. */
bool mlc_read_training_texts(const MlcFitRequest *request, const MlcLinearOptions *options,
                             MlcSpan span, MlcTrainingTexts *all);

#endif
