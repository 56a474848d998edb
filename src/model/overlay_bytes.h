/*
 * Examples and relabellings as the bytes that the host stores and exports. Whatever is read is
 * untrusted, and the result points into it.
 *
 *   labels        each label, and a zero byte
 *   relabellings  for each, as three labels: "r" for a rename or else "m", the label, the new one
 *   export        fields, each a 32-bit length and its bytes: the relabellings, and then for each
 *                 example its body, its labels, its encoding and its time
 */
#ifndef MLC_MODEL_OVERLAY_BYTES_H
#define MLC_MODEL_OVERLAY_BYTES_H

#include "labels/relabel.h"
#include "model/example.h"

#define MLC_MAX_EXAMPLE_BYTES 1000000

/* An example as it is stored. */
typedef struct MlcPackedExample {
    MlcText body, labels, encoding;
    int64_t learnt_at; /* in the host's units */
} MlcPackedExample;

bool mlc_pack_labels(MlcArena *arena, const MlcText *labels, size_t count, MlcText *packed);
bool mlc_unpack_example(MlcArena *arena, const MlcPackedExample *packed, int64_t number,
                        MlcExample *example);

bool mlc_pack_relabellings(MlcArena *arena, MlcRelabellings relabellings, MlcText *packed);
bool mlc_unpack_relabellings(MlcArena *arena, MlcText packed, MlcRelabellings *relabellings);

/* Both lists as one in which no name is both former and current. Where they differ, newer wins. */
bool mlc_join_relabellings(MlcArena *arena, MlcRelabellings newer, MlcRelabellings older,
                           MlcRelabellings *joined);

/* An export is one call of the first, and then any number of the second. */
bool mlc_export_relabellings(MlcArena *arena, MlcBytes *export, MlcText packed);
bool mlc_export_example(MlcArena *arena, MlcBytes *export, const MlcPackedExample *example);

/* Each takes its part from the start of export. Examples follow until nothing is left. */
bool mlc_import_relabellings(MlcArena *arena, MlcText *export, MlcRelabellings *relabellings);
bool mlc_import_example(MlcContext *ctx, MlcText *export, MlcPackedExample *example);

#endif
