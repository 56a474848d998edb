#include "model/train/members.h"

#include <stdio.h>

#include "model/predict/model.h"
#include "model/predict/open_model.h"
#include "model/train/fingerprint.h"

/* The time of any other fit, where training a neural model takes 1. */
#define QUICK_TIME 0.03

static double time_of(const MlcRound *round, uint32_t member)
{
    return round->trains_neural && round->plan->members[member].method->trains_once ? 1
                                                                                    : QUICK_TIME;
}

/* The member's part of the round, from 0 to 1. */
static MlcSpan turn_of(const MlcRound *round, uint32_t member)
{
    double before = 0, total = 0;
    for (uint32_t i = 0; i < round->plan->member_count; i++) {
        before += i < member ? time_of(round, i) : 0;
        total += time_of(round, i);
    }
    return (MlcSpan){before / total, (before + time_of(round, member)) / total};
}

bool mlc_write_method(MlcImageWriter *writer, const MlcMethod *method)
{
    char *name = MLC_NEW(writer->arena, char, MLC_METHOD_NAME_BYTES);
    if (!name)
        return false;
    (void)snprintf(name, MLC_METHOD_NAME_BYTES, "%s", method->name);
    return mlc_add_section(writer, "method", 0, name, MLC_METHOD_NAME_BYTES);
}

bool mlc_find_pretrained(MlcContext *ctx, const MlcMemberPlan *member, const void *image,
                         size_t bytes, MlcImageReader *reader)
{
    MLC_SCRATCH(scratch, ctx);
    const MlcModel *model = mlc_model_open(&scratch, image, bytes);
    if (!model || !mlc_open_image(ctx, image, bytes, false, reader))
        return false;
    for (uint32_t i = 0; i < model->ensemble.member_count; i++) {
        const MlcMember *found = &model->ensemble.members[i];
        reader->member = i + 1;
        /* Only a member that runs its transformer has had those sections verified. */
        if (mlc_is_pretrained(model) ||
            (found->method == member->method && (found->abilities & MLC_RUNS_TRANSFORMER)))
            return true;
    }
    if (model->ensemble.members[0].method == member->method)
        return MLC_FAIL(ctx, MLC_BAD_OPTION,
                        "Name a model that was given to mlc_import_pretrained.",
                        "the model \"%.100s\" has no encoder", mlc_pretrained_name(member));
    return MLC_FAIL(ctx, MLC_BAD_OPTION, "Name a pretrained model, or a model of the same method.",
                    "the method %s cannot start from a model of the method %s",
                    member->method->name, mlc_model_method(model));
}

static bool fit_member(const MlcRound *round, uint32_t index, const MlcSample *sample,
                       MlcSharedRows *shared, MlcImageWriter *writer)
{
    const MlcMemberPlan *member = &round->plan->members[index];
    MlcMemberState *state = &round->states[index];
    MlcSpan turn = turn_of(round, index);
    state->budget.max_seconds = round->max_seconds * (turn.to - turn.from);
    state->budget.later_rows = round->later_rows;
    MlcFitRequest request = {.data = &sample->data,
                             .options = member->options,
                             .seed = member->seed,
                             .span = mlc_subspan(round->span, turn.from, turn.to),
                             .budget = &state->budget,
                             .history = &state->history,
                             .warm_start = &state->warm_start,
                             .shared = shared};
    if (mlc_pretrained_name(member) && !state->pretrained.bytes)
        return MLC_FAIL(writer->arena->ctx, MLC_BAD_OPTION, NULL,
                        "the pretrained model was not supplied");
    request.held_out = sample->held_out;
    request.pretrained = state->pretrained.bytes ? &state->pretrained : NULL;
    if (member->method->trains_once) {
        if (request.held_out && request.pretrained &&
            mlc_has_section(request.pretrained, member->method->name))
            mlc_notice(
                writer->arena->ctx,
                "Keep the rows, the seed and the validation fraction that it was trained with.",
                "if \"%.*s\" was tuned on rows that are now held out, scores will be too sure",
                MLC_QUOTE(mlc_text(mlc_pretrained_name(member))));
        request.fingerprint = state->pretrained_hash;
        if (!mlc_fingerprint(writer->arena->ctx, member->method, &request, &request.fingerprint))
            return false;
    }
    writer->member = index + 1;
    return mlc_write_method(writer, member->method) && member->method->fit(&request, writer);
}

/* Each member estimates only its own fit, but in the end all are held, and copied to one image. */
static bool expect_all_members(MlcContext *ctx, const MlcRound *round)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < round->plan->member_count; i++) {
        const MlcMemberPlan *member = &round->plan->members[i];
        if (member->method->least_bytes && round->states[i].pretrained.bytes)
            bytes += member->method->least_bytes(member->options, &round->states[i].pretrained);
    }
    return mlc_require_memory(ctx, 2 * bytes);
}

void mlc_begin_fits(const MlcPlan *plan, MlcMemberState *states, MlcArena *warm_starts,
                    MlcArena *arena)
{
    for (uint32_t i = 0; i < plan->member_count; i++) {
        states[i].warm_start = (MlcWarmStart){.arena = warm_starts};
        states[i].history.arena = arena;
    }
}

void mlc_end_fits(const MlcPlan *plan, MlcMemberState *states)
{
    for (uint32_t i = 0; i < plan->member_count; i++)
        states[i].warm_start = (MlcWarmStart){0};
}

bool mlc_fit_members(const MlcRound *round, const MlcSample *sample, MlcSharedRows *shared,
                     MlcImageWriter *writer)
{
    const MlcDataset *data = &sample->data;
    MlcEnsembleHeader *header = MLC_NEW(writer->arena, MlcEnsembleHeader, 1);
    if (!header || !mlc_add_section(writer, "ensemble", 0, header, sizeof(*header)) ||
        !mlc_add_section(writer, "label.trained", 0, sample->trained,
                         data->label_count * sizeof(uint32_t)))
        return false;
    *header = (MlcEnsembleHeader){round->plan->member_count, round->plan->options.combine};
    if (data->nodes.label_count > data->label_count &&
        !mlc_add_section(writer, "label.headings", 0, sample->trained + data->label_count,
                         (data->nodes.label_count - data->label_count) * sizeof(uint32_t)))
        return false;
    if (round->trains_neural && header->member_count > 1 &&
        !expect_all_members(writer->arena->ctx, round))
        return false;
    for (uint32_t i = 0; i < header->member_count; i++) {
        if (!fit_member(round, i, sample, i == 0 ? shared : NULL, writer))
            return false;
    }
    writer->member = MLC_SHARED_SECTIONS;
    return true;
}
