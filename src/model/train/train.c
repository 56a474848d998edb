#include "model/train/train.h"

#include "base/clock.h"
#include "model/train/folds.h"
#include "model/train/trainer.h"

static size_t unlabelled_limit(const MlcPlan *plan)
{
    return plan->options.teacher || plan->embeds_once ? (size_t)plan->options.max_unlabelled : 0;
}

MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json)
{
    MlcTrainer *trainer = MLC_NEW(arena, MlcTrainer, 1);
    if (!trainer || !mlc_make_plan(arena, method, options_json, 0, &trainer->plan) ||
        !mlc_init_row_store(arena, &trainer->plan.options, &trainer->store))
        return NULL;
    trainer->arena = arena;
    trainer->fitting = (MlcSpan){0, 1};
    if (options_json) {
        size_t json_bytes = strlen(options_json) + 1;
        trainer->options_json = mlc_alloc(arena, json_bytes, 1);
        if (!trainer->options_json)
            return NULL;
        memcpy(trainer->options_json, options_json, json_bytes);
    }
    trainer->taxonomy = (MlcTaxonomy){.store = &trainer->store,
                                      .path_separator = trainer->plan.options.path_separator,
                                      .names_have_meaning = trainer->plan.embeds_once};
    trainer->examples.store = &trainer->store;
    trainer->unlabelled = (MlcUnlabelled){.store = &trainer->store,
                                          .limit = unlabelled_limit(&trainer->plan),
                                          .seed = (uint64_t)trainer->plan.options.seed};
    return trainer;
}

const MlcTrainOptions *mlc_trainer_options(const MlcTrainer *trainer)
{
    return &trainer->plan.options;
}

bool mlc_trainer_add_row(MlcTrainer *trainer, const MlcRow *row)
{
    return mlc_store_row(&trainer->store, row);
}

bool mlc_trainer_takes_unlabelled(const MlcTrainer *trainer)
{
    return trainer->unlabelled.limit > 0;
}

bool mlc_trainer_add_unlabelled(MlcTrainer *trainer, const MlcRow *row)
{
    return mlc_offer_unlabelled(&trainer->unlabelled, row);
}

void mlc_trainer_skip_row(MlcTrainer *trainer)
{
    trainer->store.skipped++;
}

bool mlc_trainer_add_taxon(MlcTrainer *trainer, const MlcTaxon *taxon)
{
    return mlc_add_taxon(&trainer->taxonomy, taxon);
}

bool mlc_trainer_add_example(MlcTrainer *trainer, const MlcExample *example)
{
    return mlc_hold_example(&trainer->examples, example);
}

bool mlc_trainer_add_relabelling(MlcTrainer *trainer, MlcRelabelling relabelling)
{
    return mlc_add_relabelling(trainer->arena, &trainer->taxonomy.relabellings, relabelling);
}

void mlc_trainer_read_labels_as_paths(MlcTrainer *trainer, const char *separator)
{
    if (!trainer->taxonomy.path_separator)
        trainer->taxonomy.path_separator = separator;
}

bool mlc_trainer_is_neural(const MlcTrainer *trainer)
{
    return trainer->plan.is_neural;
}

uint32_t mlc_trainer_member_count(const MlcTrainer *trainer)
{
    return trainer->plan.member_count;
}

void mlc_trainer_save_to(MlcTrainer *trainer, uint32_t member, const char *path,
                         double interval_seconds)
{
    trainer->members[member].budget.checkpoint_path = path;
    trainer->members[member].budget.checkpoint_interval = interval_seconds;
}

const char *mlc_trainer_pretrained_name(const MlcTrainer *trainer, uint32_t member)
{
    return mlc_pretrained_name(&trainer->plan.members[member]);
}

bool mlc_trainer_start_from(MlcTrainer *trainer, uint32_t member, MlcStartingPoint start)
{
    trainer->members[member].pretrained_hash = start.hash;
    return mlc_find_pretrained(trainer->arena->ctx, &trainer->plan.members[member], start.image,
                               start.bytes, &trainer->members[member].pretrained);
}

void mlc_trainer_set_teacher(MlcTrainer *trainer, MlcTeacher teacher)
{
    trainer->teacher = teacher;
}

bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRowStore *store = &trainer->store;
    trainer->started = mlc_now();
    if (!mlc_trainer_settle(trainer, trained))
        return false;

    uint8_t folds;
    if (!mlc_find_near_duplicates(trainer->arena, store, &trainer->duplicates) ||
        !mlc_choose_folds(store, &trainer->duplicates, &trainer->plan, &folds) ||
        !mlc_find_count_levels(trainer->arena, store, folds, &trainer->count_levels))
        return false;

    MlcCalibrated calibrated = {.is_flattered = !mlc_measure_apart_from_teacher(store, folds)};
    return mlc_trainer_fit(trainer, folds, &calibrated, trained) &&
           mlc_trainer_report(trainer, &calibrated, trained);
}

const MlcRowStore *mlc_trainer_rows(const MlcTrainer *trainer)
{
    return &trainer->store;
}

bool mlc_trainer_predict_out_of_fold(MlcTrainer *trainer, MlcOutOfFold *result)
{
    *result = (MlcOutOfFold){&trainer->store, &trainer->space, &trainer->duplicates, NULL};
    return mlc_trainer_settle(trainer, &(MlcTrained){0}) &&
           mlc_find_near_duplicates(trainer->arena, &trainer->store, &trainer->duplicates) &&
           mlc_predict_out_of_fold(&trainer->plan, trainer->members, result);
}

uint32_t mlc_trainer_test_rows(const MlcTrainer *trainer)
{
    return trainer->store.split_counts[MLC_SPLIT_TEST];
}

bool mlc_trainer_test(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                      MlcMetrics *metrics)
{
    return mlc_trainer_measure(trainer, verified_image, bytes, metrics);
}
