#include "model/train/assemble.h"

/* For progress reports. */
#define MEMBERS_SHARE 0.8
#define NETWORKS_SHARE 0.995

static bool write_labels(const MlcAssembly *assembly, const MlcSample *sample,
                         MlcImageWriter *writer)
{
    const MlcLabelSpace *space = assembly->space;
    MlcDictionary dictionary = space->dictionary;
    dictionary.support = sample->support;
    MlcModelHeader *header = MLC_NEW(writer->arena, MlcModelHeader, 1);
    if (!header)
        return false;
    *header = (MlcModelHeader){
        sample->data.row_count, (uint32_t)assembly->round.plan->options.max_chars,
        (uint16_t)assembly->round.plan->options.candidates, space->rows_carry_ancestors};
    return mlc_add_section(writer, "model", 0, header, sizeof(*header)) &&
           mlc_write_dictionary(writer, &dictionary) &&
           mlc_write_hierarchy(writer, &space->hierarchy);
}

static bool write_rescoring(const MlcAssembly *assembly, const MlcSample *sample, MlcSpan span,
                            MlcImageWriter *writer)
{
    const MlcTrainOptions *options = &assembly->round.plan->options;
    const MlcCalibrated *tuned = assembly->tuned;
    if (!options->rescore || (tuned && !tuned->calibration))
        return true;
    /* Only the network weighs the neighbours' votes. */
    uint32_t neighbours = !tuned || tuned->reranker ? (uint32_t)options->neighbours : 0;
    return (!tuned || !tuned->reranker ||
            mlc_add_section(writer, "network", 0, tuned->reranker, sizeof(MlcReranker))) &&
           mlc_fit_feature_index(sample, assembly->count_levels, (uint32_t)options->candidates,
                                 neighbours, span, writer);
}

static bool write_calibration(const MlcAssembly *assembly, MlcImageWriter *writer)
{
    const MlcCalibration *calibration = assembly->tuned ? assembly->tuned->calibration : NULL;
    return !calibration ||
           (mlc_add_section(writer, "probabilities", 0, calibration, sizeof(*calibration)) &&
            mlc_write_familiarity(writer, &assembly->familiarity));
}

static bool write_tagging(const MlcPlan *plan, MlcImageWriter *writer)
{
    bool generates_tags = mlc_follows_paper(plan) && plan->generates && plan->member_count == 1;
    return !generates_tags || mlc_add_section(writer, "tags.generated", 0, NULL, 0);
}

static bool draw_sample(MlcArena *arena, const MlcAssembly *assembly, MlcSample *sample)
{
    const MlcPlan *plan = assembly->round.plan;
    bool holds_out = plan->is_neural && assembly->fold != MLC_NO_FOLD;
    return mlc_draw_sample(arena, assembly->store, assembly->space, assembly->fold, holds_out,
                           sample) &&
           (!plan->generates || mlc_add_nodes(arena, sample));
}

const uint8_t *mlc_assemble(MlcArena *arena, const MlcAssembly *assembly, size_t *bytes)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcSample sample;
    MlcImageWriter writer = {.arena = &scratch};
    MlcRound members = assembly->round;
    double share = members.trains_networks ? NETWORKS_SHARE : MEMBERS_SHARE;
    share = members.plan->options.rescore ? share : 1;
    members.span = mlc_subspan(members.span, 0, share);
    members.max_seconds *= share;
    bool written =
        draw_sample(&scratch, assembly, &sample) && write_labels(assembly, &sample, &writer) &&
        mlc_fit_members(&members, &sample, &writer) &&
        write_rescoring(assembly, &sample, mlc_subspan(assembly->round.span, share, 1), &writer) &&
        write_calibration(assembly, &writer) && write_tagging(members.plan, &writer) &&
        (!assembly->tuned || mlc_write_learnt_texts(&writer, &assembly->learnt));
    return written ? mlc_finish_image(&writer, arena, bytes) : NULL;
}
