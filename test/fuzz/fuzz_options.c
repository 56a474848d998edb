/*
 * A byte that chooses a use, and then options: for training with a method, for the calls of a
 * model, or for an evaluation. Options that are accepted are acted on.
 *
 * They are JSON, or else a zero byte and then pairs of bytes, each an option and one of its values.
 * Mutations of the pairs reach the combinations that random JSON would not.
 */
#include "../unit/every_call.h"
#include "../unit/specimens.h"
#include "methods/method.h"
#include "model/registry.h"
#include "model/predict/call_options.h"
#include "uses.h"

#define MAX_PAIRS 12
#define TINY_NETWORK "\"max_tokens\": 4, \"epochs\": 1, \"min_steps\": 0"
#define TINY_TRANSFORMER "\"width\": 32, \"layers\": 1, " TINY_NETWORK

static const struct {
    const char *method, *checkpoint;
    const char *sizes; /* the pairs come after these, and so override them */
} trainings[] = {
    {"linear", NULL, "\"leaf_size\": 2"},
    {"sgm", NULL, "\"embedding_size\": 2, \"encoder_size\": 2, \"decoder_size\": 2, " TINY_NETWORK},
    {"xtransformer", "bert", TINY_TRANSFORMER},
    {"hia_t5", "t5", "\"max_label_tokens\": 8, " TINY_TRANSFORMER},
};
#define TRAININGS MLC_COUNT_OF(trainings)

/* By number among the specimens. Each is called, and evaluated. */
static const size_t callees[] = {0, 2, 3, 4, 7, 9};
#define CALLEES MLC_COUNT_OF(callees)

static Topics topics[TRAININGS];
static MlcText images[CALLEES];

static void add_options_seed(Seeds *seeds, size_t use, MlcText options)
{
    MlcBytes seed = {0};
    REQUIRE(MLC_PUSH(seeds->arena, &seed, (uint8_t)use) &&
            mlc_append_text(seeds->arena, &seed, options));
    add_seed(seeds, (MlcText){(const char *)seed.items, seed.count});
}

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    const MlcText pairs = {"\0\12\1\12\2", 5}; /* the option seed, twice */
    for (size_t i = 0; i < TRAININGS; i++) {
        topics[i] = make_topics(arena, 5, 3, 1);
        topics[i].rows[4].split = MLC_SPLIT_VALIDATION;
        topics[i].method = trainings[i].method;
        add_taxonomy(arena, &topics[i]);
        if (trainings[i].checkpoint)
            add_pretrained(arena, &topics[i], trainings[i].checkpoint);
        add_options_seed(seeds, i, pairs);
        add_options_seed(seeds, i,
                         mlc_text(format_text(arena,
                                              "{%s, \"settings\": {}, \"validation\": 0.2, "
                                              "\"members\": [{\"seed\": 7}], \"promote\": null}",
                                              trainings[i].sizes)));
    }
    for (size_t i = 0; i < CALLEES; i++) {
        images[i] = make_specimen(arena, &specimens[callees[i]]);
        add_options_seed(seeds, TRAININGS + i, pairs);
        add_options_seed(seeds, TRAININGS + i,
                         mlc_text("{\"under\": \"all\", \"deny\": [\"e\\u0301\", \"t0001\"], "
                                  "\"beam\": 2, \"min_score\": 1e-3, \"ancestors\": \"add\"}"));
        add_options_seed(seeds, TRAININGS + CALLEES + i,
                         mlc_text("{\"k\": [1, 10], \"label_separator\": \",\"}"));
    }
    seeds->rounds = 500;
}

static double pick_number(const MlcOption *option, uint8_t pick)
{
    const double values[] = {option->min, option->min + 1,     option->min + 2,
                             option->max, option->max - 1,     option->initial,
                             pick >> 3,   option->initial / 2, option->max * pick / 255};
    double value = fmin(fmax(values[pick % MLC_COUNT_OF(values)], option->min), option->max);
    return option->type == MLC_OPTION_NUMBER ? value : floor(value);
}

static const char *pick_value(MlcArena *arena, const MlcOption *option, uint8_t pick)
{
    static const char *const strings[] = {"\"all\"", "\"t0001\"", "\"0\"",     "\"t\"",
                                          "\"odd\"", "\"f0\"",    "\"unused\""};
    static const char *const members[] = {"[{}]", "[{}, {\"method\": \"linear\"}]"};
    size_t count = 0;
    switch (option->type) {
    case MLC_OPTION_BOOLEAN:
        return pick % 2 ? "true" : "false";
    case MLC_OPTION_OBJECT:
        return "{}";
    case MLC_OPTION_OBJECTS:
        return members[pick % MLC_COUNT_OF(members)];
    case MLC_OPTION_STRING:
    case MLC_OPTION_STRINGS:
        return strings[pick % MLC_COUNT_OF(strings)];
    case MLC_OPTION_CHOICE:
        while (option->choices[++count])
            continue;
        return format_text(arena, "\"%s\"", option->choices[pick % count]);
    default:
        return format_text(arena, "%.17g", pick_number(option, pick));
    }
}

/* The options of two tables are numbered round and round. */
static const MlcOption *pick_option(const MlcOption *const tables[2], uint8_t pick)
{
    const MlcOption *option = tables[0];
    for (int table = 0; pick > 0; pick--) {
        if (!(++option)->name)
            option = tables[table ^= 1];
    }
    return option;
}

static const char *options_of(MlcArena *arena, MlcText input, const MlcOption *const tables[2],
                              const char *first)
{
    if (input.length == 0 || input.bytes[0] != '\0')
        return format_text(arena, "%.*s", (int)input.length, input.bytes);
    const uint8_t *pair = (const uint8_t *)input.bytes + 1;
    const char *members = first;
    for (size_t left = MLC_MIN((input.length - 1) / 2, MAX_PAIRS); left > 0; left--, pair += 2) {
        const MlcOption *option = pick_option(tables, pair[0]);
        members = format_text(arena, "%s, \"%s\": %s", members, option->name,
                              pick_value(arena, option, pair[1]));
    }
    return format_text(arena, "{%s}", members);
}

static bool try_training_options(MlcArena *arena, size_t index, MlcText input)
{
    const MlcOption *tables[] = {mlc_train_options, mlc_find_method(topics[index].method)->options};
    const char *options = options_of(arena, input, tables, trainings[index].sizes);
    Calls calls = {arena->ctx, train_soundly(arena, &topics[index], options),
                   topics[index].rows[0].input.body, .k = 2};
    return calls.model && make_every_call(&calls);
}

static bool try_call_options(MlcArena *arena, MlcModel *model, MlcText input)
{
    const MlcOption *tables[] = {mlc_call_options, mlc_call_options};
    Calls calls = {arena->ctx, model, mlc_text(SPECIMEN_TEXT), .k = 3};
    return mlc_model_parse_options(model, arena, options_of(arena, input, tables, "\"beam\": 0"),
                                   &calls.options) &&
           make_every_call(&calls);
}

static bool try_evaluation_options(MlcArena *arena, MlcModel *model, MlcText input)
{
    const MlcOption *tables[] = {mlc_evaluate_options, mlc_call_options};
    MlcEvaluation *evaluation =
        mlc_evaluation_create(arena, model, options_of(arena, input, tables, "\"k\": 1"));
    return evaluation && mlc_evaluation_add_row(evaluation, &topics[0].rows[0]) &&
           mlc_evaluation_finish(evaluation, &(MlcMetrics){0});
}

bool try_input(MlcArena *arena, MlcText input)
{
    if (input.length == 0)
        return true;
    size_t use = (uint8_t)input.bytes[0] % (TRAININGS + 2 * CALLEES);
    input = (MlcText){input.bytes + 1, input.length - 1};
    if (use < TRAININGS)
        return try_training_options(arena, use, input);
    MlcText image = images[(use - TRAININGS) % CALLEES];
    MlcModel *model = mlc_model_open(arena, image.bytes, image.length);
    REQUIRE(model);
    return use < TRAININGS + CALLEES ? try_call_options(arena, model, input)
                                     : try_evaluation_options(arena, model, input);
}
