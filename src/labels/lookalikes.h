/* Labels that stay apart although a person may have meant them as one, and notices about them. */
#ifndef MLC_LABELS_LOOKALIKES_H
#define MLC_LABELS_LOOKALIKES_H

#include "labels/dictionary.h"

/*
 * Labels share it if they differ only in case, accents, width, the spaces around punctuation, a
 * final full stop, or as 1 and 1.0.
 */
uint64_t mlc_lookalike_key(MlcText label);

typedef struct MlcDifference {
    char cause[160]; /* such as "case and accents" */
    char hint[512];  /* how a query can merge them */
} MlcDifference;

/* For two labels with one key. */
MlcDifference mlc_describe_difference(MlcText a, MlcText b);

/* Raises a notice for each way in which labels of the dictionary look alike. */
bool mlc_report_lookalikes(MlcContext *ctx, const MlcDictionary *dictionary);

#endif
