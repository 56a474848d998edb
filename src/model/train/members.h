/* Fits the members of the first stage. */
#ifndef MLC_MODEL_TRAIN_MEMBERS_H
#define MLC_MODEL_TRAIN_MEMBERS_H

#include "model/data/sample.h"
#include "model/train/plan.h"

/* What belongs to one member through all the fits of a training. */
typedef struct MlcMemberState {
    MlcBudget budget;
    MlcHistory history;
    MlcWarmStart warm_start;
    MlcImageReader pretrained; /* no bytes for none */
    uint64_t pretrained_hash;
} MlcMemberState;

/* One fit of every member. */
typedef struct MlcRound {
    const MlcPlan *plan;
    MlcMemberState *states; /* by member */
    bool trains_neural;     /* the plan is neural, and this is its first fit */
    MlcSpan span;
    double max_seconds; /* 0 for no limit */
    double later_rows;  /* as in MlcBudget */
} MlcRound;

/* Around all the fits. The warm starts live in warm_starts, and the histories in arena. */
void mlc_begin_fits(const MlcPlan *plan, MlcMemberState *states, MlcArena *warm_starts,
                    MlcArena *arena);
void mlc_end_fits(const MlcPlan *plan, MlcMemberState *states);

/* shared is for the first member, and may be NULL. */
bool mlc_fit_members(const MlcRound *round, const MlcSample *sample, MlcSharedRows *shared,
                     MlcImageWriter *writer);

/* Sets reader to the member of a verified image that the planned one is to start from. */
bool mlc_find_pretrained(MlcContext *ctx, const MlcMemberPlan *member, const void *image,
                         size_t bytes, MlcImageReader *reader);

/* Names the method of the writer's member. */
bool mlc_write_method(MlcImageWriter *writer, const MlcMethod *method);

#endif
