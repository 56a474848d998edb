#include "sparse/matrix.h"

bool mlc_copy_rows(MlcContext *ctx, const MlcMatrix *matrix, MlcList rows, MlcEntry *entries)
{
    for (uint32_t at = 0; at < rows.count; at++) {
        if (!mlc_poll_at(ctx, at))
            return false;
        mlc_prefetch_rows(matrix, rows.ids + at, rows.count - at);
        MlcSparseRow row = matrix->rows[rows.ids[at]];
        if (row.count > 0)
            memcpy(entries, row.entries, row.count * sizeof(MlcEntry));
        entries += row.count;
    }
    memset(entries, 0, MLC_LOOK_AHEAD * sizeof(MlcEntry));
    return true;
}
