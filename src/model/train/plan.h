/* What is to be trained: the options, resolved down to each member's method and seed. */
#ifndef MLC_MODEL_TRAIN_PLAN_H
#define MLC_MODEL_TRAIN_PLAN_H

#include "methods/method.h"
#include "model/options.h"

typedef struct MlcMemberPlan {
    const MlcMethod *method;
    void *options;
    uint64_t seed;
} MlcMemberPlan;

static inline const char *mlc_pretrained_name(const MlcMemberPlan *member)
{
    return member->method->pretrained ? member->method->pretrained(member->options) : NULL;
}

typedef struct MlcPlan {
    const MlcMethod *method; /* the one asked for, which is that of members that name none */
    MlcTrainOptions options;
    MlcMemberPlan members[MLC_MAX_MEMBERS];
    uint32_t member_count;
    MlcDataSize size;
    bool is_neural, generates; /* true of some member */
    bool embeds_once;          /* some other member has a pretrained model, for all its fits */
    bool needs_every_label;    /* in its first fit, for a neural model that cannot learn one late */
} MlcPlan;

/* The time to encode the rows before the first fit, against that of a linear fit. */
static inline double mlc_encoding_time(const MlcPlan *plan)
{
    return plan->embeds_once ? 20 : 0;
}

static inline bool mlc_follows_paper(const MlcPlan *plan)
{
    return plan->options.preset == MLC_PRESET_PAPER;
}

/*
 * method and options_json may be NULL for the defaults. It also sets the context's thread count.
 * Some defaults depend on size, so the plan is made again once the rows have shown that.
 */
bool mlc_make_plan(MlcArena *arena, const char *method, const char *options_json, MlcDataSize size,
                   MlcPlan *plan);

#endif
