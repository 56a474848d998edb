/* Stored sparse rows with values from 0 to 1, at 4 bytes an entry: id << 8 | value in 255ths. */
#ifndef MLC_SPARSE_PACKED_H
#define MLC_SPARSE_PACKED_H

#include "base/image.h"
#include "base/lists.h"
#include "base/top.h"
#include "sparse/matrix.h"

/* Entries with a higher id are left out. */
#define MLC_PACKED_IDS ((uint32_t)1 << 24)
#define MLC_PACKED_ONE 255

/* The rows of a matrix. */
bool mlc_pack_rows(MlcArena *arena, const MlcMatrix *matrix, MlcLists *rows);

/* Its columns, as an inverted index. Like a section, it can be read past its end. Each keeps only
 * its most_entries largest values. */
bool mlc_pack_columns(MlcArena *arena, const MlcMatrix *matrix, uint32_t most_entries,
                      MlcLists *columns);

/* The cosine of a packed row and a row that is spread out as a byte for each column. */
float mlc_packed_dot(MlcList row, const uint8_t *spread);

static inline uint8_t mlc_pack_value(float value)
{
    return (uint8_t)(MLC_MIN(value, 1) * MLC_PACKED_ONE + 0.5F);
}

/* Working memory for searches of one inverted index. Start it as (MlcMatcher){.arena = ...}. */
typedef struct MlcMatcher {
    MlcArena *arena;
    MLC_VECTOR(float) cosines; /* by id: those of the last search */
    MlcIds matched;
    MLC_VECTOR(float) factors;
    MlcTop top;
    MlcCandidates best; /* log_score holds the cosine itself */
} MlcMatcher;

/* Finds the k ids, of those below id_count, whose rows are most like the query. k is at least 1. */
bool mlc_match(MlcMatcher *matcher, const MlcLists *columns, uint32_t id_count, MlcSparseRow query,
               size_t k);

#endif
