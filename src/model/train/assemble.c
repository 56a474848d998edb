#include "model/train/assemble.h"

/* For progress reports. */
#define MEMBERS_FRACTION 0.8
#define NEURAL_FRACTION 0.995

static bool write_labels(const MlcAssembly *assembly, const MlcSample *sample,
                         MlcImageWriter *writer)
{
    const MlcLabelSpace *space = assembly->space;
    MlcDictionary dictionary = space->dictionary;
    dictionary.support = sample->support;
    dictionary.list_separator = assembly->round.plan->options.label_separator;
    MlcModelHeader *header = MLC_NEW(writer->arena, MlcModelHeader, 1);
    if (!header)
        return false;
    *header = (MlcModelHeader){
        sample->data.row_count, (uint32_t)assembly->round.plan->options.max_chars,
        (uint16_t)assembly->round.plan->options.candidates, space->rows_carry_ancestors};
    return mlc_add_section(writer, "model", 0, header, sizeof(*header)) &&
           mlc_write_schema(writer, &assembly->store->schema) &&
           mlc_write_dictionary(writer, &dictionary) &&
           mlc_write_hierarchy(writer, &space->hierarchy);
}

/* It leaves plan->sample NULL where the model has no feature index. */
static bool plan_feature_index(MlcArena *arena, const MlcAssembly *assembly,
                               const MlcSample *sample, MlcFeatureIndexPlan *plan)
{
    const MlcTrainOptions *options = &assembly->round.plan->options;
    const MlcCalibrated *calibrated = assembly->calibrated;
    if (!options->rescore || (calibrated && !calibrated->calibration))
        return true;
    /* Only the reranker weighs the neighbours' votes. */
    uint32_t neighbours = !calibrated || calibrated->reranker ? (uint32_t)options->neighbours : 0;
    *plan = (MlcFeatureIndexPlan){sample, (uint32_t)options->candidates, neighbours,
                                  .has_centroids = options->centroids,
                                  .names_only_rare = calibrated && calibrated->names_only_rare};
    return mlc_plan_feature_index(arena, assembly->count_levels, plan);
}

static bool write_reranker(const MlcAssembly *assembly, const MlcFeatureIndexPlan *plan,
                           MlcSpan span, MlcImageWriter *writer)
{
    const MlcReranker *reranker = assembly->calibrated ? assembly->calibrated->reranker : NULL;
    return (!reranker || mlc_add_section(writer, "network", 0, reranker, sizeof(*reranker))) &&
           mlc_fit_feature_index(plan, span, writer);
}

static bool write_calibration(const MlcAssembly *assembly, MlcImageWriter *writer)
{
    const MlcCalibration *calibration = assembly->calibrated->calibration;
    if (!mlc_write_learnt_texts(writer, &assembly->learnt))
        return false;
    return !calibration ||
           (mlc_add_section(writer, "probabilities", 0, calibration, sizeof(*calibration)) &&
            mlc_write_familiarity(writer, &assembly->familiarity) &&
            mlc_write_overlap(writer, &assembly->overlap));
}

static bool write_tagging(const MlcPlan *plan, MlcImageWriter *writer)
{
    bool generates_tags = mlc_follows_paper(plan) && plan->generates && plan->member_count == 1;
    return !generates_tags || mlc_add_section(writer, "tags.generated", 0, NULL, 0);
}

static bool draw_sample(MlcArena *arena, const MlcAssembly *assembly, MlcSample *sample)
{
    const MlcPlan *plan = assembly->round.plan;
    bool holds_out = (plan->is_neural || plan->embeds_once) && assembly->fold != MLC_NO_FOLD;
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
    double fraction = members.trains_neural ? NEURAL_FRACTION : MEMBERS_FRACTION;
    fraction = members.plan->options.rescore ? fraction : 1;
    members.span = mlc_subspan(members.span, 0, fraction);
    members.max_seconds *= fraction;
    MlcSpan rest = mlc_subspan(assembly->round.span, fraction, 1);
    if (!draw_sample(&scratch, assembly, &sample) || !write_labels(assembly, &sample, &writer))
        return NULL;
    MlcFeatureIndexPlan index = {0};
    if (!plan_feature_index(&scratch, assembly, &sample, &index))
        return NULL;
    /* Neighbours are found by rare words, which a member may prune. */
    bool shares = index.sample && members.plan->options.neighbours == 0;
    if (!mlc_fit_members(&members, &sample, shares ? &index.shared : NULL, &writer))
        return NULL;
    if ((index.sample && !write_reranker(assembly, &index, rest, &writer)) ||
        !write_tagging(members.plan, &writer))
        return NULL;
    if (assembly->calibrated && !write_calibration(assembly, &writer))
        return NULL;
    return mlc_finish_image(&writer, arena, bytes);
}
