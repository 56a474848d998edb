#include "model/train/train.h"

#include "base/clock.h"
#include "model/train/folds.h"
#include "model/train/trainer.h"

/* A query may never end, so the rows that do not fit are counted only this far. */
#define MOST_COUNTED_FACTOR 10
#define FEWEST_COUNTED 1e6

static size_t unlabelled_limit(const MlcPlan *plan)
{
    return plan->options.teacher || plan->embeds_once ? (size_t)plan->options.max_unlabelled : 0;
}

MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json)
{
    MlcTrainer *trainer = MLC_NEW(arena, MlcTrainer, 1);
    if (!trainer || !mlc_make_plan(arena, method, options_json, (MlcDataSize){0}, &trainer->plan) ||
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

static bool advise(const MlcTrainer *trainer)
{
    MlcInputSize size = trainer->size;
    const MlcRowStore *store = &trainer->store;
    size.label_uses = MLC_MAX(size.label_uses, (double)store->labels.ids.count);
    /* Input that was only counted may have new labels too. */
    size.labels =
        (double)store->label_set.labels.count * (size.rows + 1) / (trainer->kept_inputs + 1);
    return mlc_advise_on_memory(trainer->arena->ctx, &trainer->plan, size);
}

/* Takes the result of adding some input. A lack of memory is raised once all of it is counted. */
static bool count_input(MlcTrainer *trainer, bool is_added, size_t text_bytes, size_t labels)
{
    MlcContext *ctx = trainer->arena->ctx;
    trainer->size.rows++;
    trainer->kept_inputs += is_added && !trainer->only_counts;
    trainer->size.text_bytes += (double)text_bytes;
    trainer->size.label_uses += (double)labels;
    double most = MLC_MAX(MOST_COUNTED_FACTOR * trainer->kept_inputs, FEWEST_COUNTED);
    trainer->size.is_partial = trainer->only_counts && trainer->size.rows >= most;
    if (trainer->size.is_partial)
        return mlc_trainer_has_room(trainer);
    if (is_added || ctx->error.status != MLC_OVER_MEMORY_LIMIT)
        return is_added;
    mlc_clear_error(ctx);
    trainer->only_counts = true;
    return true;
}

static size_t total_bytes(const MlcText *texts, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += texts[i].length;
    return bytes;
}

static size_t input_bytes(const MlcInput *input)
{
    return input->body.length + total_bytes(input->titles, input->title_count);
}

bool mlc_trainer_add_row(MlcTrainer *trainer, const MlcRow *row)
{
    return count_input(trainer, trainer->only_counts || mlc_store_row(&trainer->store, row),
                       input_bytes(&row->input), row->label_count);
}

bool mlc_trainer_has_room(MlcTrainer *trainer)
{
    return !trainer->only_counts || mlc_fail_over_limit(trainer->arena->ctx) || advise(trainer);
}

bool mlc_trainer_takes_unlabelled(const MlcTrainer *trainer)
{
    return trainer->unlabelled.limit > 0;
}

bool mlc_trainer_add_unlabelled(MlcTrainer *trainer, const MlcRow *row)
{
    /* Only a sample of these is kept. */
    bool is_added = trainer->only_counts || mlc_offer_unlabelled(&trainer->unlabelled, row);
    if (is_added && trainer->offered_unlabelled++ >= trainer->unlabelled.limit)
        return true;
    return count_input(trainer, is_added, input_bytes(&row->input), 1);
}

void mlc_trainer_skip_row(MlcTrainer *trainer)
{
    trainer->store.skipped++;
}

bool mlc_trainer_add_taxon(MlcTrainer *trainer, const MlcTaxon *taxon)
{
    return count_input(trainer, trainer->only_counts || mlc_add_taxon(&trainer->taxonomy, taxon),
                       total_bytes(taxon->names, taxon->name_count) +
                           total_bytes(taxon->descriptions, taxon->description_count),
                       1);
}

bool mlc_trainer_add_example(MlcTrainer *trainer, const MlcExample *example)
{
    return count_input(trainer,
                       trainer->only_counts || mlc_hold_example(&trainer->examples, example),
                       example->body.length, 1);
}

bool mlc_trainer_add_relabelling(MlcTrainer *trainer, MlcRelabelling relabelling)
{
    return trainer->only_counts ||
           mlc_add_relabelling(trainer->arena, &trainer->taxonomy.relabellings, relabelling) ||
           advise(trainer);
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
    trainer->size.pretrained_bytes += (double)start.bytes;
    trainer->members[member].pretrained_hash = start.hash;
    return mlc_find_pretrained(trainer->arena->ctx, &trainer->plan.members[member], start.image,
                               start.bytes, &trainer->members[member].pretrained);
}

void mlc_trainer_set_teacher(MlcTrainer *trainer, MlcTeacher teacher)
{
    trainer->teacher = teacher;
}

static bool train(MlcTrainer *trainer, MlcTrained *trained)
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

bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained)
{
    return mlc_trainer_has_room(trainer) && (train(trainer, trained) || advise(trainer));
}

const MlcRowStore *mlc_trainer_rows(const MlcTrainer *trainer)
{
    return &trainer->store;
}

bool mlc_trainer_predict_out_of_fold(MlcTrainer *trainer, MlcOutOfFold *result)
{
    *result = (MlcOutOfFold){&trainer->store, &trainer->space, &trainer->duplicates, NULL};
    if (!mlc_trainer_has_room(trainer))
        return false;
    return (mlc_trainer_settle(trainer, &(MlcTrained){0}) &&
            mlc_find_near_duplicates(trainer->arena, &trainer->store, &trainer->duplicates) &&
            mlc_predict_out_of_fold(&trainer->plan, trainer->members, result)) ||
           advise(trainer);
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
