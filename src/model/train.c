#include "model/train.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "model/header.h"
#include "model/row_store.h"

/* Fewer held-out rows than the first say too little, and more than the second add little. */
#define FEWEST_VALIDATION_ROWS 20
#define MOST_VALIDATION_ROWS 20000

/* For progress reports: the time to measure a fit, against that of the fit. */
#define MEASURING_SHARE 0.05

struct MlcTrainer {
    MlcArena *arena;
    const MlcMethod *method;
    MlcTrainOptions options;
    void *method_options;
    MlcRowStore store;
};

static bool choose_method(MlcTrainer *trainer, const char *name)
{
    trainer->method = name ? mlc_find_method(name) : mlc_methods[0];
    if (trainer->method)
        return true;
    MlcNearest nearest = {.given = mlc_text(name)};
    for (const MlcMethod *const *method = mlc_methods; *method; method++)
        mlc_consider_name(&nearest, (*method)->name);
    char hint[64];
    (void)snprintf(hint, sizeof(hint), "Did you mean \"%s\"?", nearest.name);
    return MLC_FAIL(trainer->arena->run, MLC_BAD_OPTION, hint, "unknown method \"%.*s\"",
                    MLC_QUOTE(nearest.given));
}

/* The user's options are read twice: first to choose the preset, then to override it. */
static bool read_options(MlcTrainer *trainer, const char *json)
{
    MlcArena *arena = trainer->arena;
    trainer->method_options = mlc_alloc(arena, 1, trainer->method->options_bytes);
    if (!trainer->method_options)
        return false;
    MlcOptionGroup groups[] = {{mlc_train_options, &trainer->options},
                               {trainer->method->options, trainer->method_options}};
    size_t count = MLC_COUNT_OF(groups);
    mlc_default_options(groups[0]);
    mlc_default_options(groups[1]);
    return mlc_parse_options(arena, json, groups, count) &&
           mlc_parse_options(arena, trainer->method->preset(trainer->method_options), groups,
                             count) &&
           mlc_parse_options(arena, json, groups, count);
}

static bool choose_threads(MlcRun *run, int wanted)
{
    int limit = run->host.thread_limit > 0 ? MLC_MIN(run->host.thread_limit, MLC_MAX_THREADS)
                                           : MLC_MAX_THREADS;
    if (wanted > limit)
        return MLC_FAIL(run, MLC_OVER_THREAD_LIMIT, "Ask for fewer, or raise the limit.",
                        "option \"threads\" asks for %d, but the limit is %d", wanted, limit);
    int cores = mlc_cpu_count();
    run->threads = wanted ? wanted : MLC_MIN(cores, limit);
    return true;
}

MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json)
{
    MlcTrainer *trainer = MLC_NEW(arena, MlcTrainer, 1);
    if (!trainer)
        return NULL;
    trainer->arena = arena;
    bool ready = choose_method(trainer, method) && read_options(trainer, options_json) &&
                 choose_threads(arena->run, (int)trainer->options.threads) &&
                 mlc_init_row_store(arena, &trainer->options, &trainer->store);
    return ready ? trainer : NULL;
}

const MlcTrainOptions *mlc_trainer_options(const MlcTrainer *trainer)
{
    return &trainer->options;
}

bool mlc_trainer_add_row(MlcTrainer *trainer, const MlcRow *row)
{
    return mlc_store_row(&trainer->store, row);
}

void mlc_trainer_skip_row(MlcTrainer *trainer)
{
    trainer->store.skipped++;
}

bool mlc_trainer_describe_label(MlcTrainer *trainer, MlcText label, MlcText text)
{
    return mlc_store_description(&trainer->store, label, text);
}

static bool has_labelled_row(const MlcRowStore *store, MlcSplit last_split)
{
    MlcLists labels = mlc_built_lists(&store->labels);
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split <= last_split && mlc_list(&labels, i).count > 0)
            return true;
    }
    return false;
}

/* Chooses by the text's hash, so that copies of a text are never on both sides. */
static bool hold_out_rows(MlcTrainer *trainer)
{
    MlcRowStore *store = &trainer->store;
    double rows = store->split_counts[MLC_SPLIT_TRAIN];
    double share = MLC_MIN(trainer->options.validation, MOST_VALIDATION_ROWS / rows);
    if (share * rows < FEWEST_VALIDATION_ROWS)
        return true;
    for (size_t i = 0; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        if (!mlc_poll_at(trainer->arena->run, i))
            return false;
        uint64_t hash = mlc_hash_bytes(row->text.bytes, row->text.length);
        if ((double)mlc_derive_seed((uint64_t)trainer->options.seed, hash) < share * 0x1p64) {
            row->split = MLC_SPLIT_VALIDATION;
            store->split_counts[MLC_SPLIT_TRAIN]--;
            store->split_counts[MLC_SPLIT_VALIDATION]++;
        }
    }
    return true;
}

static bool write_model(const MlcTrainer *trainer, const MlcDataset *data,
                        const MlcDictionary *dictionary, MlcSpan span, MlcImageWriter *writer)
{
    MlcModelHeader *header = MLC_NEW(writer->arena, MlcModelHeader, 1);
    char *name = MLC_NEW(writer->arena, char, MLC_METHOD_NAME_BYTES);
    if (!header || !name)
        return false;
    *header = (MlcModelHeader){data->row_count, (uint32_t)trainer->options.max_chars, 1};
    (void)snprintf(name, MLC_METHOD_NAME_BYTES, "%s", trainer->method->name);
    if (!mlc_add_section(writer, "model", 0, header, sizeof(*header)) ||
        !mlc_write_dictionary(writer, dictionary))
        return false;

    writer->member = MLC_FIRST_MEMBER;
    MlcFitRequest request = {data, trainer->method_options, (uint64_t)trainer->options.seed, span};
    return mlc_add_section(writer, "method", 0, name, MLC_METHOD_NAME_BYTES) &&
           trainer->method->fit(&request, writer);
}

/* Learns from every split up to last_split. Sets the image, which lives in arena, and the labels.
 */
static bool fit(const MlcTrainer *trainer, MlcSplit last_split, MlcSpan span, MlcArena *arena,
                MlcTrained *trained)
{
    MLC_SCRATCH(scratch, arena->run);
    MlcDataset data;
    MlcDictionary dictionary;
    MlcImageWriter writer = {.arena = &scratch};
    bool is_final = last_split == MLC_SPLIT_VALIDATION;
    if (!mlc_draw_dataset(&scratch, &trainer->store, last_split, &data, &dictionary) ||
        (is_final && !mlc_report_case_twins(arena->run, &dictionary)) ||
        !write_model(trainer, &data, &dictionary, span, &writer))
        return false;
    trained->labels = dictionary.count;
    trained->image = mlc_finish_image(&writer, arena, &trained->image_bytes);
    return trained->image != NULL;
}

static bool measure_row(const MlcRowStore *store, size_t index, MlcText *label_buffer,
                        MlcEvaluation *evaluation)
{
    MlcLists labels = mlc_built_lists(&store->labels);
    MlcList list = mlc_list(&labels, index);
    for (uint32_t i = 0; i < list.count; i++)
        label_buffer[i] = store->label_set.labels.items[list.ids[i]];
    MlcRow row = {
        .body = store->rows.items[index].text, .labels = label_buffer, .label_count = list.count};
    return mlc_evaluation_add_row(evaluation, &row);
}

/* Measures trained's image on the rows of one split. */
static bool measure(const MlcTrainer *trainer, MlcSplit split, MlcSpan span, MlcTrained *trained)
{
    MlcRun *run = trainer->arena->run;
    MLC_SCRATCH(scratch, run);
    const MlcRowStore *store = &trainer->store;
    MlcModel *model = mlc_model_open(&scratch, trained->image, trained->image_bytes);
    MlcEvaluation *evaluation = model ? mlc_evaluation_create(&scratch, model, NULL) : NULL;
    MlcText *label_buffer = MLC_NEW(&scratch, MlcText, MLC_MAX_LABELS_PER_ROW);
    if (!evaluation || !label_buffer)
        return false;
    mlc_begin_phase(run, "measuring the model", span, store->split_counts[split]);
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split != split)
            continue;
        if (!mlc_poll(run) || !measure_row(store, i, label_buffer, evaluation))
            return false;
        mlc_advance(run, 1);
    }

    MlcMetrics metrics;
    if (!mlc_evaluation_finish(evaluation, &metrics) ||
        !MLC_RESERVE(trainer->arena, &trained->metrics, metrics.count))
        return false;
    memcpy(trained->metrics.items, metrics.items, metrics.count * sizeof(MlcMetric));
    trained->metrics.count = metrics.count;
    trained->measured_on = split == MLC_SPLIT_TEST ? "test" : "validation";
    return true;
}

/* A trial model without the validation rows, which is measured on them and thrown away. */
static bool validate(const MlcTrainer *trainer, MlcSpan span, MlcTrained *trained)
{
    MLC_SCRATCH(scratch, trainer->arena->run);
    return fit(trainer, MLC_SPLIT_TRAIN, mlc_subspan(span, 0, 1 - MEASURING_SHARE), &scratch,
               trained) &&
           measure(trainer, MLC_SPLIT_VALIDATION, mlc_subspan(span, 1 - MEASURING_SHARE, 1),
                   trained);
}

uint32_t mlc_trainer_test_rows(const MlcTrainer *trainer)
{
    return trainer->store.split_counts[MLC_SPLIT_TEST];
}

bool mlc_trainer_test(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                      MlcMetrics *metrics)
{
    MlcTrained other = {.image = verified_image, .image_bytes = bytes};
    bool measured = mlc_trainer_test_rows(trainer) == 0 ||
                    measure(trainer, MLC_SPLIT_TEST, (MlcSpan){1, 1}, &other);
    *metrics = other.metrics;
    return measured;
}

bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRun *run = trainer->arena->run;
    const MlcRowStore *store = &trainer->store;
    *trained = (MlcTrained){
        .method = trainer->method->name, .rows = store->rows.count, .skipped = store->skipped};
    uint64_t read = trained->rows + trained->skipped;
    if (!has_labelled_row(store, MLC_SPLIT_VALIDATION))
        return MLC_FAIL(
            run, MLC_BAD_DATA,
            "Training needs a row, outside the test split, that has a word and a label. "
            "Rows with NULL text, NULL labels, no word or weight 0 are skipped.",
            "nothing to train on: %" PRIu64 " %s read, %" PRIu64 " skipped", read,
            read == 1 ? "row" : "rows", trained->skipped);

    /* Test rows measure the final model itself, which makes a trial model needless. */
    if (store->split_counts[MLC_SPLIT_TEST] > 0)
        return fit(trainer, MLC_SPLIT_VALIDATION, (MlcSpan){0, 1 - MEASURING_SHARE}, trainer->arena,
                   trained) &&
               measure(trainer, MLC_SPLIT_TEST, (MlcSpan){1 - MEASURING_SHARE, 1}, trained);

    if (store->split_counts[MLC_SPLIT_VALIDATION] == 0 && !hold_out_rows(trainer))
        return false;
    bool validates = trainer->options.validation > 0 &&
                     store->split_counts[MLC_SPLIT_VALIDATION] > 0 &&
                     has_labelled_row(store, MLC_SPLIT_TRAIN);
    return (!validates || validate(trainer, (MlcSpan){0, 0.5}, trained)) &&
           fit(trainer, MLC_SPLIT_VALIDATION, (MlcSpan){validates ? 0.5 : 0, 1}, trainer->arena,
               trained);
}
