/* Turns what the caller added into the rows, labels and plan that the fits use. */
#include "model/train/trainer.h"

#include <inttypes.h>

#include "model/predict/abilities.h"

/* The teacher's part of the progress, by whether it is slower than its student. */
#define SLOW_TEACHER_FRACTION 0.7
#define QUICK_TEACHER_FRACTION 0.02

/* The rows that names give are stored after the given ones. */
static bool has_only_names(const MlcRowStore *store)
{
    for (size_t row = 0; row < store->rows.count; row++) {
        if (store->rows.items[row].split != MLC_SPLIT_TEST &&
            mlc_stored_labels(store, row).count > 0)
            return store->rows.items[row].origin == MLC_FROM_NAME;
    }
    return false;
}

static bool check_for_labels(const MlcTrainer *trainer, uint64_t rows_read)
{
    const MlcRowStore *store = &trainer->store;
    bool has_no_rows = store->rows.count == store->split_counts[MLC_SPLIT_TEST];
    if ((trainer->taxonomy.has_labels && (has_no_rows || trainer->taxonomy.rests_on_names)) ||
        mlc_learns_a_label(store, MLC_NO_FOLD))
        return true;
    const char *hint =
        trainer->plan.options.teacher
            ? "The teacher gave no row a label. It needs rows with NULL labels that it would tag."
            : "Training needs a row, outside the test split, that has a word and a label. "
              "Rows with NULL text, NULL labels, no word or weight 0 are skipped.";
    return MLC_FAIL(trainer->arena->ctx, MLC_BAD_DATA, hint,
                    "nothing to train on: %" PRIu64 " %s read, %" PRIu64 " skipped", rows_read,
                    rows_read == 1 ? "row" : "rows", store->skipped);
}

static bool consult_teacher(MlcTrainer *trainer)
{
    MLC_SCRATCH(scratch, trainer->arena->ctx);
    if (!trainer->teacher.image)
        return MLC_FAIL(scratch.ctx, MLC_BAD_OPTION, NULL, "the teacher was not supplied");
    if (trainer->store.unlabelled_count == 0) {
        if (trainer->unlabelled.limit > 0)
            mlc_notice(scratch.ctx, "Have the query return further texts, with NULL labels.",
                       "the teacher is not used, since there are no unlabelled rows");
        return true;
    }
    const MlcModel *teacher =
        mlc_model_open(&scratch, trainer->teacher.image, trainer->teacher.bytes);
    if (!teacher || !mlc_model_check_labels(teacher, scratch.ctx))
        return false;
    bool is_slowest = mlc_model_is_neural(teacher) && !trainer->plan.is_neural;
    trainer->fitting.from = is_slowest ? SLOW_TEACHER_FRACTION : QUICK_TEACHER_FRACTION;
    return mlc_teach(&trainer->store, &trainer->teacher, (MlcSpan){0, trainer->fitting.from});
}

bool mlc_trainer_settle(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRowStore *store = &trainer->store;
    uint64_t read = store->rows.count + store->skipped;
    *trained = (MlcTrained){.method = trainer->plan.method->name, .rows = store->rows.count};
    if (!mlc_settle_rows(&trainer->taxonomy))
        return false;
    uint64_t skipped = store->skipped;
    trainer->fields = (MlcFieldRows){store, &trainer->unlabelled, &trainer->examples,
                                     .options = &trainer->plan.options};
    if (!mlc_settle_fields(&trainer->fields))
        return false;
    size_t joined = store->rows.count;
    trained->rows -= store->skipped - skipped;
    trained->schema = &store->schema;
    trainer->taxonomy.rests_on_names = trainer->taxonomy.has_labels &&
                                       !trainer->plan.options.teacher &&
                                       !mlc_learns_a_label(store, MLC_NO_FOLD);
    size_t empty_rows = joined - store->split_counts[MLC_SPLIT_TEST];
    if (trainer->taxonomy.rests_on_names && empty_rows > 0)
        mlc_notice(trainer->arena->ctx, "Give NULL, not '{}', to rows that are only unlabelled.",
                   "no row has a label, and %zu of them teach that none fits", empty_rows);
    if (!mlc_store_examples(&trainer->examples) || !mlc_finish_unlabelled(&trainer->unlabelled))
        return false;
    trained->rows += store->rows.count - joined;
    if (trainer->plan.options.teacher && !consult_teacher(trainer))
        return false;
    if (!mlc_finish_field_rows(&trainer->fields))
        return false;
    trained->unlabelled = store->unlabelled_count + store->derived_count;
    trained->skipped = store->skipped;
    if (!check_for_labels(trainer, read) || !mlc_settle_labels(&trainer->taxonomy, &trainer->space))
        return false;
    /* Those that had only retired labels. */
    trained->rows -= MLC_MIN(trained->rows, store->skipped - trained->skipped);
    trained->skipped = store->skipped;
    trained->labels = trainer->space.dictionary.count;
    /* Rows that are made of names say as little as few rows do. */
    trainer->has_only_names = has_only_names(store);
    size_t rows =
        trainer->has_only_names ? 0 : store->rows.count - store->split_counts[MLC_SPLIT_TEST];
    MlcDataSize size = {(uint32_t)rows, trainer->space.learnt_count, store->schema.count > 0, 0};
    for (size_t row = 0; row < store->rows.count; row++) {
        const MlcStoredRow *stored = &store->rows.items[row];
        size.text_bytes += mlc_is_learnt(stored, MLC_NO_FOLD) ? stored->text.length : 0;
    }
    if (!mlc_make_plan(trainer->arena, trained->method, trainer->options_json, size,
                       &trainer->plan))
        return false;
    /* With names for rows, the reranker would count their words twice, against their meaning. */
    if ((trainer->taxonomy.rests_on_names || trainer->has_only_names) && trainer->plan.embeds_once)
        trainer->plan.options.rescore = false;
    return true;
}
