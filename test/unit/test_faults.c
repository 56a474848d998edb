/* A refusal at every place in the core that allocates, and an interrupt at the polls on the way. */
#include <unistd.h>

#include "allocation_sites.h"
#include "coded_rows.h"
#include "every_call.h"
#include "faults.h"
#include "model/train/import.h"
#include "model/eval/truth.h"
#include "overlays.h"
#include "reviews.h"
#include "objects.h"
#include "specimens.h"
#include "methods/hia_t5/tokenize.h"
#include "model/predict/call_options.h"
#include "model/predict/classify.h"
#include "sparse/node_fit.h"
#include "tiny_pretrained.h"
#include "tiny_tokenizers.h"
#include "model/predict/overlay_input.h"

/* A fork takes time in proportion to the memory in use, freed or not. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=2";
}

typedef struct Training {
    Topics topics;
    const char *options;
} Training;

static bool run_training(MlcArena *arena, const void *context)
{
    const Training *training = context;
    MlcTrained trained;
    return try_training(arena, &training->topics, training->options, &trained) &&
           mlc_model_verify(arena->ctx, trained.image, trained.image_bytes);
}

static void training_may_fail_anywhere(void **state)
{
    for (const Specimen *each = specimens; each < specimens + SPECIMENS; each++) {
        MLC_SCRATCH(scratch, ((MlcArena *)*state)->ctx);
        if (each->options)
            try_every_fault(run_training, &(Training){topics_for(&scratch, each), each->options});
    }
}

/* Whatever a failed call has left in the model, the next calls answer as a new model does. */
static void assert_recovers(MlcArena *arena, MlcText image, Calls *calls)
{
    MlcError error = arena->ctx->error;
    mlc_clear_error(arena->ctx);
    Calls fresh = *calls;
    fresh.model = mlc_model_open(arena, image.bytes, image.length);
    assert_ok(arena->ctx, fresh.model && make_every_call(&fresh) && make_every_call(calls));
    assert_int_equal(calls->print, fresh.print);
    arena->ctx->error = error;
}

static bool run_calls(MlcArena *arena, const void *context)
{
    static const char *const filters[] = {
        NULL, "{\"deny\": \"e\u0301\", \"under\": \"all\", \"ancestors\": \"none\"}",
        "{\"allow\": [\"t0001\", \"t0004\", \"unused\", \"odd\"], \"ancestors\": \"add\"}"};
    const MlcText *image = context;
    Calls calls = {arena->ctx, mlc_model_open(arena, image->bytes, image->length),
                   mlc_text(SPECIMEN_TEXT), .k = 30};
    if (!calls.model)
        return false;
    size_t count = mlc_model_label_count(calls.model) > 0 ? MLC_COUNT_OF(filters) : 1;
    for (size_t i = 0; i < count; i++) {
        calls.explains = i == 0;
        if (!mlc_model_parse_options(calls.model, arena, filters[i], &calls.options))
            return false;
        if (!make_every_call(&calls)) {
            calls.explains = false;
            assert_recovers(arena, *image, &calls);
            return false;
        }
    }
    calls.body = mlc_text("");
    return make_every_call(&calls);
}

static bool run_evaluation(MlcArena *arena, const void *context)
{
    const MlcText *image = context, labels[] = {mlc_text("t0002"), mlc_text("unknown")};
    MlcText title = mlc_text("title");
    MlcRow row = {{mlc_text(SPECIMEN_TEXT), &title, 1}, labels, 2, .weight = 1};
    MlcModel *model = mlc_model_open(arena, image->bytes, image->length);
    MlcEvaluation *evaluation = model ? mlc_evaluation_create(arena, model, "{\"k\": 2}") : NULL;
    return evaluation && mlc_evaluation_add_row(evaluation, &row) &&
           mlc_evaluation_finish(evaluation, &(MlcMetrics){0}) &&
           mlc_evaluation_labels(evaluation, &(MlcLabelResults){0});
}

static void a_call_may_fail_anywhere_and_the_model_still_works(void **state)
{
    for (const Specimen *each = specimens; each < specimens + SPECIMENS; each++) {
        MLC_SCRATCH(scratch, ((MlcArena *)*state)->ctx);
        MlcText image = make_specimen(&scratch, each);
        try_every_fault(run_calls, &image);
        if (each->options)
            try_every_fault(run_evaluation, &image);
    }
}

/* More labels than candidates, more words than the neighbours are found by, and held-out rows. */
static bool run_wide_model(MlcArena *arena, const void *context)
{
    const Training *training = context;
    MlcTrained trained;
    if (!try_training(arena, &training->topics, training->options, &trained))
        return false;
    char body[512] = "";
    for (size_t i = 0, at = 0; i < 16; i++)
        at += (size_t)snprintf(body + at, sizeof(body) - at, "t%04zu %zux0 %zux1 ", i, i, i);
    MlcModel *model = mlc_model_open(arena, trained.image, trained.image_bytes);
    return model &&
           make_every_call(&(Calls){arena->ctx, model, mlc_text(body), .k = 30, .options.beam = 1,
                                    .options.ancestors = MLC_ANCESTORS_ADD});
}

static void a_wide_model_may_fail_anywhere(void **state)
{
    Training training = {.topics = make_topics(*state, 420, 24, 1)};
    add_taxonomy(*state, &training.topics);
    for (int rescores = 0; rescores < 2; rescores++) {
        training.options = format_text(
            *state,
            "{\"effort\": \"fast\", \"leaf_size\": 3, \"branching\": 2, \"candidates\": 8, "
            "\"validation\": 0.5, \"neighbours\": 1, \"rescore\": %s}",
            rescores ? "true" : "false");
        try_every_fault(run_wide_model, &training);
    }
}

static bool run_single_labels(MlcArena *arena, const void *context)
{
    const Training *training = context;
    MlcTrained trained;
    if (!try_training(arena, &training->topics, training->options, &trained))
        return false;
    Calls calls = {arena->ctx, mlc_model_open(arena, trained.image, trained.image_bytes),
                   training->topics.rows[0].input.body, .k = 30,
                   .options = {.ancestors = MLC_ANCESTORS_ADD, .min_score = 0.01}};
    if (!calls.model || !make_every_call(&calls))
        return false;
    calls.options = (MlcCallOptions){.ancestors = MLC_ANCESTORS_NONE};
    return make_every_call(&calls);
}

/* One label a row, more labels than candidates, and a text with two answers. */
static void single_labels_may_fail_anywhere(void **state)
{
    Training training = {make_topics(*state, 14, 12, 1), "{\"candidates\": 8, \"validation\": 0}"};
    add_taxonomy(*state, &training.topics);
    for (uint32_t i = 0; i < training.topics.row_count; i++)
        training.topics.rows[i].label_count = 1;
    training.topics.rows[13].input.body = training.topics.rows[0].input.body;
    try_every_fault(run_single_labels, &training);
}

static bool run_overlay(MlcArena *arena, const void *context)
{
    const MlcText *image = context;
    Calls calls = {arena->ctx, mlc_model_open(arena, image->bytes, image->length),
                   mlc_text(SPECIMEN_TEXT), .k = 30};
    return calls.model && change_model(arena, calls.model, SPECIMEN_TEXT) &&
           make_every_call(&calls);
}

static void examples_and_relabellings_may_fail_anywhere(void **state)
{
    /* One has paths, and the other both kinds of embedding. */
    const Specimen *const chosen[] = {&specimens[1], &specimens[16]};
    for (size_t i = 0; i < MLC_COUNT_OF(chosen); i++) {
        MlcText image = make_specimen(*state, chosen[i]);
        try_every_fault(run_overlay, &image);
    }
    Training training = {make_small_topics(*state), "{\"validation\": 0}"};
    MlcText label = mlc_text("f0");
    training.topics.examples = &(MlcExample){1, mlc_text("zebra"), &label, 1, {0}};
    training.topics.example_count = 1;
    training.topics.relabellings =
        (MlcRelabellings){&(MlcRelabelling){label, mlc_text("t0001"), false}, 1};
    try_every_fault(run_training, &training);
}

static bool run_reviews(MlcArena *arena, const void *context)
{
    const Topics *topics = context;
    MlcModel *model = mlc_model_open(arena, topics->teacher.bytes, topics->teacher.length);
    return model && try_review(arena, model, topics, "{\"max_unlabelled\": 4}", &(Findings){0}) &&
           try_suspects(arena, model, topics, "{\"threads\": 1}", &(Findings){0});
}

/* Two rows have one text and other labels. */
static void reviews_may_fail_anywhere(void **state)
{
    Topics topics = make_topics(*state, 12, 4, 1);
    add_taxonomy(*state, &topics);
    topics.rows[1].input = topics.rows[0].input;
    MlcTrained trained = train(*state, &topics, "{\"validation\": 0}");
    topics.teacher = (MlcText){(const char *)trained.image, trained.image_bytes};
    topics.unlabelled_count = 8;
    topics.unlabelled = make_topics(*state, topics.unlabelled_count, 4, 2).rows;
    try_every_fault(run_reviews, &topics);
}

static void a_student_may_fail_anywhere(void **state)
{
    Topics others = make_topics(*state, 40, 5, 2);
    MlcTrained teacher = train(*state, &others, "{\"validation\": 0}");
    Training training = {make_small_topics(*state),
                         "{\"teacher\": \"t\", \"max_unlabelled\": 20, \"threads\": 1}"};
    training.topics.teacher = (MlcText){(const char *)teacher.image, teacher.image_bytes};
    training.topics.unlabelled = others.rows;
    training.topics.unlabelled_count = others.row_count;
    try_every_fault(run_training, &training);
}

/* It takes a hundred rows for any to be held out. */
static void choosing_a_dense_weight_may_fail_anywhere(void **state)
{
    Training training = {
        make_topics(*state, 100, 2, 1),
        "{\"pretrained\": \"tiny\", \"effort\": \"fast\", \"max_tokens\": 4, \"pair_weight\": 0, "
        "\"prefix_weight\": 0, \"max_passes\": 2, \"validation\": 0, \"threads\": 1}"};
    add_pretrained(*state, &training.topics, "bert");
    try_every_fault(run_training, &training);
}

static void labelling_rows_with_one_label_may_fail_anywhere(void **state)
{
    Training training = {make_topics(*state, 4, 2, 1),
                         "{\"pretrained\": \"tiny\", \"effort\": \"best\", \"max_tokens\": 4, "
                         "\"rescore\": false, \"validation\": 0, \"threads\": 1}"};
    for (uint32_t i = 0; i < training.topics.row_count; i++)
        training.topics.rows[i].label_count = 1;
    training.topics.unlabelled_count = 2;
    training.topics.unlabelled = make_topics(*state, 2, 2, 2).rows;
    add_pretrained(*state, &training.topics, "bert");
    try_every_fault(run_training, &training);
}

static void learning_from_names_may_fail_anywhere(void **state)
{
    Training training = {.options = "{\"threads\": 1}"};
    /* It is long enough for its edges to be compared with other rows'. */
    const MlcText description = mlc_text("how to knead the dough and bake a loaf of rye at home");
    training.topics.taxa = &(MlcTaxon){mlc_text("7"), {0}, .descriptions = &description, 1};
    training.topics.taxon_count = 1;
    try_every_fault(run_training, &training);
}

static bool run_object_calls(MlcArena *arena, const void *context)
{
    const MlcText *image = context, *object = image + 1;
    Calls calls = {arena->ctx, mlc_model_open(arena, image->bytes, image->length), .k = 30,
                   .explains = true};
    return calls.model && mlc_example_key(arena->ctx, *object, &(uint64_t){0}) &&
           mlc_model_input_text(calls.model, &(MlcInput){.body = *object}, &calls.body) &&
           make_every_call(&calls);
}

/* Enough rows to weigh the fields, with a teacher of plain texts and an example. */
static void fields_may_fail_anywhere(void **state)
{
    MlcText plain = make_specimen(*state, &specimens[1]);
    MlcText object = make_object(*state, SAMPLE_ENTRIES);
    Training training = {
        make_object_topics(*state, 36, 3),
        "{\"threads\": 1, \"effort\": \"fast\", \"validation\": 0, \"teacher\": \"t\"}"};
    training.topics.teacher = plain;
    training.topics.unlabelled = &training.topics.rows[--training.topics.row_count];
    training.topics.unlabelled_count = training.topics.example_count = 1;
    training.topics.examples =
        &(MlcExample){1, object, training.topics.rows[0].labels, .label_count = 1};
    try_every_fault(run_training, &training);
    try_every_fault(run_object_calls, (MlcText[]){make_specimen(*state, &specimens[17]), object});
    try_every_fault(run_object_calls, (MlcText[]){plain, object});
}

static bool run_classifier(MlcArena *arena, const void *context)
{
    const MlcText *image = context, labels[] = {mlc_text("rye_loaf"), mlc_text("the chain")};
    MlcModel *model = mlc_model_open(arena, image->bytes, image->length);
    return model && mlc_model_classify(model, mlc_text(SPECIMEN_TEXT), labels, MLC_COUNT_OF(labels),
                                       &(MlcNearestLabel){0});
}

static void classifying_may_fail_anywhere(void **state)
{
    MlcText image = make_specimen(*state, &(Specimen){.checkpoint = "distilbert"});
    try_every_fault(run_classifier, &image);
}

static void a_job_may_fail_as_it_saves_or_resumes(void **state)
{
    char path[] = "/tmp/mlcseq-faults-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    Training training = {make_small_topics(*state), "{\"members\": [" TINY_SGM "]}"};
    training.topics.checkpoint_path = path;

    try_every_fault(run_training, &training);
    try_every_fault(run_training, &training);
    assert_int_equal(unlink(path), 0);
}

static bool read_truth(MlcArena *arena, const MlcModel *model, const Topics *topics)
{
    MlcTruth *truth = mlc_truth_create(arena, model, NULL);
    size_t waiting = 0;
    for (uint32_t i = 0; truth && i < topics->row_count; i++) {
        MlcRow row = topics->rows[i];
        bool must_wait;
        if (!mlc_truth_read(truth, &row, &must_wait))
            return false;
        waiting += must_wait;
    }
    bool read = truth && mlc_truth_finish(truth);
    for (; read && waiting > 0; waiting--)
        read = mlc_truth_resume(truth, &(MlcRow){0}, &(bool){false});
    return read;
}

static bool run_untidy_labels(MlcArena *arena, const void *context)
{
    const Training *training = context;
    MlcTrained trained;
    if (!try_training(arena, &training->topics, training->options, &trained))
        return false;
    MlcModel *model = mlc_model_open(arena, trained.image, trained.image_bytes);
    return model && read_truth(arena, model, &training->topics) &&
           mlc_model_parse_options(model, arena, "{\"deny\": [1, \"['A b c']\"]}",
                                   &(MlcCallOptions){0});
}

/* A junction join, of short texts and long labels that need tidying. */
static void untidy_labels_may_fail_anywhere(void **state)
{
    const MlcText labels[] = {mlc_text("a  b c"), mlc_text("d e\u200B f")};
    MlcTaxon taxon = {labels[0], mlc_text("top"), labels, 1, labels, 1, .name = labels[1]};
    MlcRow rows[4];
    for (size_t i = 0; i < MLC_COUNT_OF(rows); i++)
        rows[i] = (MlcRow){.input.body = mlc_text(i < 2 ? "x" : "y"),
                           .labels = &labels[i % 2],
                           .label_count = 1,
                           .weight = 1,
                           .label_form = MLC_LABELS_STRING};
    Topics topics = {rows, MLC_COUNT_OF(rows), .taxa = &taxon, .taxon_count = 1};
    try_every_fault(run_untidy_labels, &(Training){topics, NULL});
}

static bool run_trainer_creation(MlcArena *arena, const void *options)
{
    return mlc_trainer_create(arena, NULL, options) != NULL;
}

static void a_long_option_may_be_refused_memory(void **state)
{
    try_every_fault(run_trainer_creation,
                    format_text(*state, "{\"label_separator\": \"%600000s\"}", ","));
}

static bool run_import(MlcArena *arena, const void *folder)
{
    size_t bytes;
    return mlc_pretrained_image(arena, folder, &bytes) != NULL;
}

static void an_import_may_fail_anywhere(void **state)
{
    const char *const *lists[] = {tiny_model_types, tiny_t5_types,
                                  (const char *[]){TINY_SENTENCE_TYPE, NULL}};
    for (size_t list = 0; list < MLC_COUNT_OF(lists); list++) {
        for (size_t i = 0; lists[list][i]; i++) {
            TinyPretrained tiny = {lists[list][i], .storage = "F16", .is_sharded = i == 1,
                                   .leave_out = i == 2 ? "pooler" : NULL};
            MlcFolder folder = make_tiny_pretrained(*state, tiny);
            try_every_fault(run_import, &folder);
        }
    }
}

static bool run_tokenizer(MlcArena *arena, const void *context)
{
    MlcText image,
        text = mlc_text("The  reader's ``Caf\u00E9'' <mask> in<eat> \uFB01 q\u0301\u0323\xFF");
    MlcSubwords subwords;
    MlcTokens tokens = {.arena = arena};
    MlcIds ids = {0};
    return compile_tokenizer(arena, &(MlcFolder){"tiny", context, 1}, &image) &&
           open_tokenizer(arena->ctx, image, &subwords) &&
           mlc_read_subwords(&subwords, text, 64, &tokens) &&
           mlc_append_token_ids(arena, &tokens, &ids) &&
           mlc_decode_subwords(&subwords, ids.items, ids.count, arena, &(MlcBytes){0});
}

static void a_tokenizer_may_fail_anywhere(void **state)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcText json = read_tokenizer_file(*state, tiny_tokenizer_names[kind]);
        try_every_fault(run_tokenizer, &(MlcMemoryFile){"tokenizer.json", json});
    }
    try_every_fault(run_tokenizer,
                    &(MlcMemoryFile){"vocab.txt", mlc_text("[UNK]\n[CLS]\n[SEP]\nthe\n##e\n")});
}

static bool run_markup(MlcArena *arena, const void *context)
{
    MlcText title = mlc_text("see data:image/png;base64,AAAA");
    MlcInput input = {mlc_text("<p>caf&eacute; < tea</p>"), &title, 1};
    MlcText text;
    return mlc_input_text(arena, &input, 100, false, &(MlcBytes){0}, &text);
}

static void reading_markup_may_fail_anywhere(void **state)
{
    try_every_fault(run_markup, NULL);
}

static bool run_piece_choice(MlcArena *arena, const void *data)
{
    bool uses_pieces;
    return settle_pieces(arena, data, &uses_pieces);
}

static void choosing_pieces_may_fail_anywhere(void **state)
{
    MlcDataset data = make_coded_rows(*state, (CodedRows){.count = 2000});
    try_every_fault(run_piece_choice, &data);
}

/* With enough held-out rows to judge the names, and labels that share rows. */
static void a_pruned_model_may_fail_anywhere(void **state)
{
    Training training = {
        make_topics(*state, 1700, 6, 1),
        "{\"threads\": 1, \"prune\": true, \"pieces\": \"never\", \"neighbours\": 0, "
        "\"term_weighting\": \"supervised\", \"validation\": 0.5, \"validation_rows\": 0, "
        "\"max_passes\": 1}"};
    char ideographs[3 * 200 + 1];
    for (size_t i = 0; i < 200; i++)
        memcpy(ideographs + 3 * i, "\u4E2D", 4);
    training.topics.rows[0].input.body = mlc_text(ideographs);
    try_every_fault(run_training, &training);
}

static bool run_node_fit(MlcArena *arena, const void *problem)
{
    MlcNodeFitter *fitter =
        mlc_node_fitter_create(arena, ((const MlcNodeProblem *)problem)->matrix);
    float scale, intercept;
    return fitter && mlc_fit_node(fitter, problem, arena, &(MlcNodeWeights){0},
                                  &(MlcOutputWeights){.scales = &scale, .intercepts = &intercept});
}

static void a_node_in_windows_may_fail_anywhere(void **state)
{
    enum {
        SIDE = 1500
    };
    MlcEntry *entries = NEW(*state, MlcEntry, SIDE);
    MlcSparseRow *rows = NEW(*state, MlcSparseRow, SIDE);
    float *weights = NEW(*state, float, SIDE);
    uint32_t *ids = NEW(*state, uint32_t, SIDE);
    for (uint32_t i = 0; i < SIDE; i++) {
        entries[i] = (MlcEntry){ids[i] = i, 0.02F};
        rows[i] = (MlcSparseRow){entries, SIDE};
        weights[i] = 1;
    }
    MlcNodeProblem problem = {&(MlcMatrix){rows, SIDE, SIDE, {0}},
                              weights,
                              {ids, SIDE},
                              .positives = &(MlcLists){(size_t[]){0, 1}, ids, 1},
                              .width = 1,
                              .solver.max_passes = 1,
                              .cost = 1};
    try_every_fault(run_node_fit, &problem);
}

extern AllocationSite __start_allocation_sites[], __stop_allocation_sites[];

/* A header's line has a site in each file that uses it, and one of those is enough. */
static bool line_was_refused(const AllocationSite *site)
{
    if (site->was_refused || !strstr(site->file, ".h"))
        return site->was_refused;
    for (const AllocationSite *twin = __start_allocation_sites; twin < __stop_allocation_sites;
         twin++) {
        if (twin->was_refused && twin->line == site->line && strcmp(twin->file, site->file) == 0)
            return true;
    }
    return false;
}

/* Functions with a site that no work can reach. */
static const AllocationSite unreachable[] = {
    /* A row without a word is skipped before that. */
    {.file = "src/methods/sgm/fit.c", .function = "number_rows"},
    /* No method freezes a layer above one that it trains. */
    {.file = "src/nn/ops/layers.c", .function = "rows_of_matrix"},
};

static bool is_unreachable(const AllocationSite *site)
{
    for (size_t i = 0; i < MLC_COUNT_OF(unreachable); i++) {
        if (strcmp(site->file, unreachable[i].file) == 0 &&
            strcmp(site->function, unreachable[i].function) == 0)
            return true;
    }
    return false;
}

static void every_site_was_refused(void **state)
{
    size_t count = 0, refused = 0, missed = 0;
    for (const AllocationSite *site = __start_allocation_sites; site < __stop_allocation_sites;
         site++, count++) {
        refused += line_was_refused(site);
        if (line_was_refused(site) || is_unreachable(site))
            continue;
        print_error("%s:%d: no test reaches this, in %s\n", site->file, site->line, site->function);
        missed++;
    }
    print_message("%zu of %zu sites were refused, in %zu faults\n", refused, count, faults_tried());
    assert_that(count > 0 && missed == 0, "add work that reaches the others to %s", __FILE__);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(training_may_fail_anywhere),
        TEST(a_call_may_fail_anywhere_and_the_model_still_works),
        TEST(a_wide_model_may_fail_anywhere),
        TEST(single_labels_may_fail_anywhere),
        TEST(examples_and_relabellings_may_fail_anywhere),
        TEST(reviews_may_fail_anywhere),
        TEST(a_student_may_fail_anywhere),
        TEST(learning_from_names_may_fail_anywhere),
        TEST(choosing_a_dense_weight_may_fail_anywhere),
        TEST(labelling_rows_with_one_label_may_fail_anywhere),
        TEST(fields_may_fail_anywhere),
        TEST(classifying_may_fail_anywhere),
        TEST(a_job_may_fail_as_it_saves_or_resumes),
        TEST(untidy_labels_may_fail_anywhere),
        TEST(a_long_option_may_be_refused_memory),
        TEST(an_import_may_fail_anywhere),
        TEST(a_tokenizer_may_fail_anywhere),
        TEST(reading_markup_may_fail_anywhere),
        TEST(choosing_pieces_may_fail_anywhere),
        TEST(a_pruned_model_may_fail_anywhere),
        TEST(a_node_in_windows_may_fail_anywhere),
        TEST(every_site_was_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
