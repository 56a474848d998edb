#include "model/example.h"

#include <inttypes.h>

#include "base/bits.h"
#include "base/hash.h"
#include "labels/reader.h"

bool mlc_check_example(MlcContext *ctx, const MlcExample *example)
{
    bool is_valid = example->number >= 0 && example->number < MLC_EXAMPLE_NUMBERS &&
                    example->label_count <= MLC_MAX_LABELS_PER_ROW;
    for (size_t i = 0; is_valid && i < example->label_count; i++) {
        MlcText label = example->labels[i];
        is_valid =
            label.length > 0 && label.length <= MLC_MAX_LABEL_BYTES && mlc_is_valid_text(label);
    }
    /* A grantee may get this error, so it does not quote the text. */
    return is_valid || MLC_FAIL(ctx, MLC_BAD_IMAGE, "Restore the model from a backup.",
                                "example %" PRId64 " of the model is damaged", example->number);
}

uint64_t mlc_example_hash(uint64_t key, const MlcExample *example)
{
    uint64_t labels = 0;
    for (size_t i = 0; i < example->label_count; i++)
        labels += mlc_hash_bytes(example->labels[i].bytes, example->labels[i].length);
    return key ^ mlc_mix(labels);
}
