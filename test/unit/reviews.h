/* Runs a review and a search for suspects on made-up rows, whose ids are their numbers. */
#ifndef MLC_TEST_REVIEWS_H
#define MLC_TEST_REVIEWS_H

#include "model/review/review.h"
#include "model/review/suspects.h"
#include "topics.h"

typedef struct Findings {
    const MlcReviewRow *picks;
    const MlcSuspect *suspects;
    size_t count;
} Findings;

/* Each is false where the core fails. The review takes the topics' rows and unlabelled rows. */
bool try_review(MlcArena *arena, MlcModel *model, const Topics *topics, const char *options,
                Findings *findings);
bool try_suspects(MlcArena *arena, const MlcModel *model, const Topics *topics, const char *options,
                  Findings *findings);

#endif
