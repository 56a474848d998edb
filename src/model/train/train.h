/*
 * Training, for any method. The caller adds rows and a taxonomy, and mlc_trainer_finish then:
 *
 * 1. has any teacher label the unlabelled rows (teacher.h), settles the labels, and resolves the
 *    options for each member (plan.h);
 * 2. assigns rows to folds, keeping near-duplicates together (folds.h);
 * 3. fits a model without each fold (assemble.h), and keeps its shortlists for that fold's rows
 *    (holdout.h);
 * 4. fits the reranker, the calibration and the cut-offs on those shortlists (calibrate.h);
 * 5. fits again on all rows, joins that with the results of 4 into one image, and measures it.
 *
 * A fold model is an ordinary image, so held-out rows take the same path as a user's texts.
 *
 * A neural member is too slow to train once for each fold. Its plan has one fold, which also stops
 * its training early, and step 5 reuses its weights and fits only its other parts again.
 *
 * Everything lives in the arena given to mlc_trainer_create.
 */
#ifndef MLC_MODEL_TRAIN_TRAIN_H
#define MLC_MODEL_TRAIN_TRAIN_H

#include "model/data/taxonomy.h"
#include "model/example.h"
#include "model/options.h"
#include "model/train/teacher.h"
#include "model/train/out_of_fold.h"
#include "model/train/trained.h"

typedef struct MlcTrainer MlcTrainer;

/* method and options_json may be NULL for the defaults. */
MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json);
const MlcTrainOptions *mlc_trainer_options(const MlcTrainer *trainer);

/* Copies what it needs. */
bool mlc_trainer_add_row(MlcTrainer *trainer, const MlcRow *row);

/* Whether it has a use for rows without labels. If so, it copies a sample of those it is given. */
bool mlc_trainer_takes_unlabelled(const MlcTrainer *trainer);
bool mlc_trainer_add_unlabelled(MlcTrainer *trainer, const MlcRow *row);

/* Counts a row that had no text or no label list. */
void mlc_trainer_skip_row(MlcTrainer *trainer);

/* Copies what it needs. */
bool mlc_trainer_add_taxon(MlcTrainer *trainer, const MlcTaxon *taxon);

/* Each copies what it needs. See model/data/examples.h and labels/relabel.h. */
bool mlc_trainer_add_example(MlcTrainer *trainer, const MlcExample *example);
bool mlc_trainer_add_relabelling(MlcTrainer *trainer, MlcRelabelling relabelling);

/* For labels of a type that is a path. The option path_separator wins. The string must last. */
void mlc_trainer_read_labels_as_paths(MlcTrainer *trainer, const char *separator);

/*
 * Input that does not fit in memory is only counted, so that the error can say what all of it
 * needs. This raises that error, as do the calls that train.
 */
bool mlc_trainer_has_room(MlcTrainer *trainer);

/* Whether it trains a neural model. */
bool mlc_trainer_is_neural(const MlcTrainer *trainer);
uint32_t mlc_trainer_member_count(const MlcTrainer *trainer);

/* Has the member's neural model saved to a file, and resumed from it. The path must last. */
void mlc_trainer_save_to(MlcTrainer *trainer, uint32_t member, const char *path,
                         double interval_seconds);

/* The model, trained or imported, that the member asks for, or NULL. The caller must then supply
 * it. */
const char *mlc_trainer_pretrained_name(const MlcTrainer *trainer, uint32_t member);

typedef struct MlcStartingPoint {
    const void *image; /* verified, and in place until training ends */
    size_t bytes;
    uint64_t hash; /* differs between images */
} MlcStartingPoint;

bool mlc_trainer_start_from(MlcTrainer *trainer, uint32_t member, MlcStartingPoint start);

/* The model that the option teacher names. */
void mlc_trainer_set_teacher(MlcTrainer *trainer, MlcTeacher teacher);

/* The long step. Like mlc_trainer_test, it starts threads, which have all ended when it returns. */
bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained);

/* Those that it has kept so far. */
const MlcRowStore *mlc_trainer_rows(const MlcTrainer *trainer);

/* In place of mlc_trainer_finish, where there are no test rows and no member is neural. */
bool mlc_trainer_predict_out_of_fold(MlcTrainer *trainer, MlcOutOfFold *result);

/*
 * The test rows can measure any model, such as the version that the new one would replace.
 * It gets the relabellings first. The metrics live in the trainer's arena. They are empty where
 * there are no test rows.
 */
uint32_t mlc_trainer_test_rows(const MlcTrainer *trainer);
bool mlc_trainer_test(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                      MlcMetrics *metrics);

#endif
