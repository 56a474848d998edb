#include "methods/hia_t5/audit.h"

#include "methods/hia_t5/search.h"

typedef struct Audit {
    MlcHiaLessons lessons;
    MlcHiaDecoder decoder;
    MlcBeam beam;
    MlcReading reading;
    double off_path, attention, names, invalid;
} Audit;

static bool measure_attention(Audit *audit, uint32_t row)
{
    audit->attention += (double)mlc_list(&audit->lessons.letters, row).count *
                        audit->lessons.hia->t5.shape.decoder_layers;
    mlc_clear_graph(&audit->decoder.graph);
    return mlc_add_hia_loss(&audit->lessons, &audit->decoder.graph,
                            &(MlcPortion){.rows = &row, .count = 1});
}

static bool count_invalid_paths(Audit *audit, uint32_t row)
{
    MlcList tokens;
    if (!mlc_start_hia_text(&audit->decoder, mlc_list(&audit->lessons.texts, row)) ||
        !mlc_start_beam(&audit->beam, 1, 1, INFINITY) ||
        !mlc_search_hia_freely(&audit->decoder, &audit->beam) ||
        !mlc_spell_hypothesis(&audit->beam, audit->beam.ended.items, &tokens) ||
        !mlc_read_sequence(&audit->lessons.hia->outline, tokens, &audit->reading))
        return false;
    audit->names += audit->reading.names;
    audit->invalid += audit->reading.invalid;
    return true;
}

bool mlc_audit_hia(MlcContext *ctx, const MlcHiaLessons *lessons, MlcRange rows, size_t most,
                   MlcSpan span, MlcHistory *history)
{
    MLC_SCRATCH(scratch, ctx);
    Audit audit = {.lessons = *lessons,
                   .decoder = {.hia = lessons->hia, .graph = mlc_graph_in(&scratch)},
                   .beam = {.arena = &scratch},
                   .reading = {.arena = &scratch}};
    audit.lessons.off_path = &audit.off_path;
    size_t all = rows.to - rows.from, count = MLC_MIN(all, most);
    mlc_begin_phase(ctx, "auditing the network", span, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)(rows.from + i * all / count);
        if (!measure_attention(&audit, row) ||
            !(lessons->hia->header.constrained || count_invalid_paths(&audit, row)))
            return false;
        mlc_advance(ctx, 1);
    }
    return MLC_PUSH(history->arena, &history->figures,
                    (MlcFigure){"attention_on_path", 1 - audit.off_path / audit.attention}) &&
           MLC_PUSH(history->arena, &history->figures,
                    (MlcFigure){"invalid_paths", audit.names ? audit.invalid / audit.names : NAN});
}
