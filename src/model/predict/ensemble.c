#include "model/predict/ensemble.h"

#include <math.h>

#include "base/bits.h"
#include "model/header.h"
#include "model/registry.h"

#define SCORE_TRACE 1e-3F

static bool open_member(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count,
                        MlcMember *member)
{
    const char *name = mlc_read_exact(reader, "method", 0, 1, MLC_METHOD_NAME_BYTES);
    if (!name)
        return false;
    if (name[MLC_METHOD_NAME_BYTES - 1] != '\0')
        return MLC_DAMAGED(reader->ctx, "method");
    member->method = mlc_find_method(name);
    if (!member->method)
        return MLC_FAIL(reader->ctx, MLC_UNSUPPORTED, "Install a newer release of mlcseq.",
                        "the model's method \"%s\" is unknown", name);
    member->tokens = mlc_tokens_for(arena, reader);
    member->view = member->method->open(arena, reader, label_count);
    if (member->view)
        member->abilities = mlc_abilities_of(member->method, member->view);
    return member->view != NULL;
}

static bool read_trained_labels(const MlcImageReader *reader, MlcEnsemble *ensemble)
{
    size_t count;
    const uint32_t *trained = mlc_read_array(reader, "label.trained", 0, sizeof(uint32_t), &count);
    if (!trained)
        return false;
    bool is_valid = count >= 1 && count <= ensemble->label_count;
    for (size_t i = 0; reader->untrusted && i < count; i++)
        is_valid &= trained[i] < ensemble->label_count && (i == 0 || trained[i] > trained[i - 1]);
    ensemble->trained = trained;
    ensemble->trained_count = (uint32_t)count;
    return is_valid || MLC_DAMAGED(reader->ctx, "label.trained");
}

static bool read_headings(const MlcImageReader *reader, MlcEnsemble *ensemble)
{
    if (!mlc_has_section(reader, "label.headings"))
        return true;
    ensemble->headings =
        mlc_read_array(reader, "label.headings", 0, sizeof(uint32_t), &ensemble->heading_count);
    if (!ensemble->headings)
        return false;
    bool is_valid = true;
    for (size_t i = 0; reader->untrusted && i < ensemble->heading_count; i++)
        is_valid &= ensemble->headings[i] < ensemble->label_count;
    return is_valid || MLC_DAMAGED(reader->ctx, "label.headings");
}

bool mlc_open_ensemble(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count,
                       MlcEnsemble *ensemble)
{
    const MlcEnsembleHeader *header = mlc_read_exact(reader, "ensemble", 0, sizeof(*header), 1);
    ensemble->label_count = label_count;
    if (!header || !read_trained_labels(reader, ensemble) || !read_headings(reader, ensemble))
        return false;
    if (header->member_count < 1 || header->member_count > MLC_MAX_MEMBERS ||
        header->combine > MLC_COMBINE_RANK)
        return MLC_DAMAGED(reader->ctx, "ensemble");
    ensemble->member_count = header->member_count;
    ensemble->combine = header->combine;
    ensemble->tally.arena = arena;
    MlcImageReader member_reader = *reader;
    for (uint32_t i = 0; i < header->member_count; i++) {
        member_reader.member = i + 1;
        MlcMember *member = &ensemble->members[i];
        if (!open_member(arena, &member_reader, ensemble->trained_count, member))
            return false;
        if (member->method->node_count && member->method->node_count(member->view) >
                                              ensemble->trained_count + ensemble->heading_count)
            return MLC_DAMAGED(reader->ctx, "label.headings");
    }
    return true;
}

bool mlc_ensemble_read(MlcEnsemble *ensemble, MlcText text)
{
    for (uint32_t i = 0; i < ensemble->member_count; i++) {
        MlcMember *member = &ensemble->members[i];
        if (!member->method->read(member->view, text, &member->tokens))
            return false;
    }
    return true;
}

static bool score_with(const MlcMember *member, MlcScoreRequest request, MlcCandidates *labels)
{
    request.tokens = &member->tokens;
    return member->method->score(member->view, &request, labels);
}

/*
 * X-Transformer's rank averaging: of m labels, the one at rank r from 0 earns (m - r) / m. The
 * ranks are among all labels, whatever the filter. A trace of the score orders those past m.
 */
static bool score_by_rank(MlcEnsemble *ensemble, const MlcMember *member, MlcScoreRequest request)
{
    const MlcCandidates *best = &ensemble->best;
    if (!score_with(member, (MlcScoreRequest){.k = MLC_FEWEST_VOTES, .beam = request.beam},
                    &ensemble->best))
        return false;
    for (size_t i = 0, rank = 0; i < ensemble->votes.count; i++) {
        MlcCandidate *vote = &ensemble->votes.items[i];
        while (rank < best->count && mlc_outranks(best->items[rank], *vote))
            rank++;
        float points = 1 - (float)rank / MLC_FEWEST_VOTES;
        float trace = SCORE_TRACE * expf(MLC_MAX(vote->log_score, MLC_LOWEST_LOG_SCORE));
        vote->log_score = logf((1 - SCORE_TRACE) * points + trace);
    }
    return true;
}

static bool combine_members(MlcEnsemble *ensemble, MlcCombine combine, MlcScoreRequest request,
                            MlcCandidates *labels)
{
    uint64_t k = request.k;
    request.k = MLC_MAX(k, MLC_FEWEST_VOTES);
    if (!mlc_tally_start(&ensemble->tally, ensemble->trained_count))
        return false;
    for (uint32_t i = 0; i < ensemble->member_count; i++) {
        if (!score_with(&ensemble->members[i], request, &ensemble->votes))
            return false;
        if ((combine == MLC_COMBINE_RANK &&
             !score_by_rank(ensemble, &ensemble->members[i], request)) ||
            !mlc_tally_add(&ensemble->tally, &ensemble->votes))
            return false;
    }
    return mlc_tally_finish(&ensemble->tally, k, labels);
}

bool mlc_ensemble_score(MlcEnsemble *ensemble, MlcCombine combine, MlcScoreRequest request,
                        MlcCandidates *labels)
{
    if (ensemble->member_count > 1 ? !combine_members(ensemble, combine, request, labels)
                                   : !score_with(&ensemble->members[0], request, labels))
        return false;
    for (size_t i = 0; ensemble->trained_count < ensemble->label_count && i < labels->count; i++)
        labels->items[i].id = ensemble->trained[labels->items[i].id];
    return true;
}
