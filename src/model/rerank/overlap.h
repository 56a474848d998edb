/*
 * How much of a text a label's own rows and names hold. TF-IDF drops the words that it does not
 * know, so to a model of a few rows "Cats and dogs" is just "and", which may be in one row alone.
 * Such a model has too few rows to learn that the word is common, or to calibrate the mistake away.
 * So there a label is likely only as far as it overlaps with the text.
 *
 * In any language the common words are the short ones, and a word weighs by its length.
 */
#ifndef MLC_MODEL_RERANK_OVERLAP_H
#define MLC_MODEL_RERANK_OVERLAP_H

#include "base/candidate.h"
#include "base/image.h"
#include "model/data/label_space.h"
#include "model/data/row_store.h"

/* The sections "overlap" and "overlap.words". */
typedef struct MlcOverlap {
    const float *trust;     /* from 0 to 1: how far the rows are enough to do without this */
    const uint64_t *blocks; /* a blocked Bloom filter of each label's words */
    size_t block_count;     /* a power of two, or 0 where they are quite enough */
} MlcOverlap;

/* The result lives in arena. */
bool mlc_fit_overlap(MlcArena *arena, MlcRowStore *store, const MlcLabelSpace *space,
                     MlcOverlap *overlap);

bool mlc_write_overlap(MlcImageWriter *writer, const MlcOverlap *overlap);
bool mlc_read_overlap(const MlcImageReader *reader, MlcOverlap *overlap);

/* Lowers the labels that overlap little with these words. They come, and stay, best first. */
void mlc_weigh_in_overlap(const MlcOverlap *overlap, const MlcTokens *words, MlcCandidates *labels);

#endif
