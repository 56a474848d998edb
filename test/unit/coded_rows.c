#include "coded_rows.h"

#include "harness.h"
#include "methods/linear/pieces.h"

#define LABELS 5

MlcDataset make_coded_rows(MlcArena *arena, CodedRows kind)
{
    static const char *const names[LABELS] = {"rye", "tyre", "rose", "harp", "kiln"};
    const char *padding = "please look at this again when you have the time, and let the people "
                          "in the front office know what you found there";
    MlcText *texts = NEW(arena, MlcText, kind.count);
    float *weights = NEW(arena, float, kind.count);
    size_t *starts = NEW(arena, size_t, kind.count + 1);
    uint32_t *labels = NEW(arena, uint32_t, kind.count), *support = NEW(arena, uint32_t, LABELS);
    for (uint32_t row = 0; row < kind.count; row++) {
        labels[row] = row * LABELS / kind.count;
        support[labels[row]]++;
        starts[row + 1] = row + 1;
        weights[row] = 1;
        texts[row] = mlc_text(format_text(arena, "%05u%s%s %s", row * 7919 % 100000,
                                          kind.hides_label ? "" : " ", names[labels[row]],
                                          kind.is_long ? padding : ""));
    }
    return (MlcDataset){.row_count = kind.count,
                        .texts = texts,
                        .weights = weights,
                        .labels = {starts, labels, kind.count},
                        .label_count = LABELS,
                        .support = support};
}

bool settle_pieces(MlcArena *arena, const MlcDataset *data, bool *uses_pieces)
{
    MlcLinearOptions options = {0};
    mlc_default_options((MlcOptionGroup){mlc_linear_options, &options});
    return mlc_choose_pieces(arena->ctx, &(MlcFitRequest){.data = data, .options = &options},
                             uses_pieces);
}
