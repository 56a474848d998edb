#include "methods/hia_t5/audit.h"

#include "methods/hia_t5/search.h"

typedef struct Audit {
    MlcHiaLossData loss_data;
    MlcHiaDecoder decoder;
    MlcBeam beam;
    MlcParsedSequence parsed;
    double off_path, attention, names, invalid;
} Audit;

static bool measure_attention(Audit *audit, uint32_t row)
{
    audit->attention += (double)mlc_list(&audit->loss_data.symbols, row).count *
                        audit->loss_data.hia->t5.shape.decoder_layers;
    mlc_clear_graph(&audit->decoder.graph);
    return mlc_add_hia_loss(&audit->loss_data, &audit->decoder.graph,
                            &(MlcMicroBatch){.rows = &row, .count = 1});
}

static bool count_invalid_paths(Audit *audit, uint32_t row)
{
    MlcList tokens;
    if (!mlc_start_hia_text(&audit->decoder, mlc_list(&audit->loss_data.texts, row)) ||
        !mlc_start_beam(&audit->beam, 1, 1, INFINITY) ||
        !mlc_search_hia_unconstrained(&audit->decoder, &audit->beam) ||
        !mlc_hypothesis_tokens(&audit->beam, audit->beam.ended.items, &tokens) ||
        !mlc_parse_sequence(&audit->loss_data.hia->grammar, tokens, &audit->parsed))
        return false;
    audit->names += audit->parsed.names;
    audit->invalid += audit->parsed.invalid;
    return true;
}

bool mlc_audit_hia(MlcContext *ctx, const MlcHiaLossData *loss_data, MlcRange rows, size_t most,
                   MlcSpan span, MlcHistory *history)
{
    MLC_SCRATCH(scratch, ctx);
    Audit audit = {.loss_data = *loss_data,
                   .decoder = {.hia = loss_data->hia, .graph = mlc_graph_in(&scratch)},
                   .beam = {.arena = &scratch},
                   .parsed = {.arena = &scratch}};
    audit.loss_data.off_path = &audit.off_path;
    size_t all = rows.to - rows.from, count = MLC_MIN(all, most);
    mlc_begin_phase(ctx, "auditing the network", span, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)(rows.from + i * all / count);
        if (!measure_attention(&audit, row) ||
            !(loss_data->hia->header.constrained || count_invalid_paths(&audit, row)))
            return false;
        mlc_advance(ctx, 1);
    }
    return MLC_PUSH(history->arena, &history->figures,
                    (MlcFigure){"attention_on_path", 1 - audit.off_path / audit.attention}) &&
           MLC_PUSH(history->arena, &history->figures,
                    (MlcFigure){"invalid_paths", audit.names ? audit.invalid / audit.names : NAN});
}
