/* The state of a training, and the steps that share it. Only this folder includes it. */
#ifndef MLC_MODEL_TRAIN_TRAINER_H
#define MLC_MODEL_TRAIN_TRAINER_H

#include "model/data/examples.h"
#include "model/data/taxonomy.h"
#include "model/data/unlabelled.h"
#include "model/train/assemble.h"
#include "model/train/field_rows.h"
#include "model/train/memory_advice.h"
#include "model/train/teacher.h"
#include "model/train/trained.h"

/* For progress reports and max_seconds: the time of each step, where the first fit takes 1. */
typedef struct MlcStepTimes {
    double encoding; /* on top of the first fit */
    double holding_out, calibrating, final_fit, testing;
} MlcStepTimes;

typedef struct MlcTrainer {
    MlcArena *arena;
    char *options_json;
    MlcPlan plan;
    double kept_inputs;
    MlcInputSize size;
    size_t offered_unlabelled;
    bool only_counts; /* the rows have filled the memory, so they are counted for the error */
    MlcRowStore store;
    MlcUnlabelled unlabelled;
    MlcPendingExamples examples;
    MlcFieldRows fields;
    MlcTaxonomy taxonomy;
    MlcLabelSpace space;
    bool has_only_names; /* no given row has a label to learn */
    MlcNearDuplicates duplicates;
    MlcCountLevels count_levels;
    uint32_t measured_rows; /* the test rows that are new to the model */

    MlcMemberState members[MLC_MAX_MEMBERS];

    MlcTeacher teacher; /* its image may be NULL */

    MlcSpan fitting; /* the progress that follows the teacher's */
    MlcStepTimes step_times;
    double time_done, time_total;
    double started;    /* by mlc_now */
    bool skipped_rows; /* some that were to be held out, for lack of time */
} MlcTrainer;

/* Step 1 of train.h: settle.c. */
bool mlc_trainer_settle(MlcTrainer *trainer, MlcTrained *trained);

/* Steps 3 to 5, up to the image: fits.c. */
bool mlc_trainer_fit(MlcTrainer *trainer, uint8_t folds, MlcCalibrated *calibrated,
                     MlcTrained *trained);

/* The progress of the next step, which takes one of the step times: fits.c. */
MlcSpan mlc_trainer_next_span(MlcTrainer *trainer, double time);

/* Any image, on the test rows that mlc_trainer_report found to be new: report.c. */
bool mlc_trainer_measure(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                         MlcMetrics *metrics);

/* Measures the new image, and says what limits it: report.c. */
bool mlc_trainer_report(MlcTrainer *trainer, const MlcCalibrated *calibrated, MlcTrained *trained);

#endif
