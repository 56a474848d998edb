#include "model/options.h"

#include "base/parallel.h"
#include "methods/method.h"

#define SEPARATOR_HELP "Splits each label at this text, so that \",\" reads 'a, b' as two labels."

static const char *const promotions[] = {"always", "never", "if_better", "unless_worse", NULL};

static const char *const presets[] = {"default", "paper", NULL};
static const char *const combinations[] = {"mean", "rank", NULL};
static const char *const ancestries[] = {"auto", "add", "none", NULL};

#define TRAIN(field, kind) MLC_OPTION(MlcTrainOptions, field, kind)
const MlcOption mlc_train_options[] = {
    {TRAIN(preset, CHOICE), .initial = MLC_PRESET_DEFAULT, .choices = presets,
     .help = "With \"paper\", the method has its published settings and no later stage: no "
             "rescoring and no calibration. Options that you give still count."},
    {TRAIN(validation, NUMBER), .initial = 0.1, .min = 0, .max = 0.5,
     .help = "The share of rows that is held out to fit the rescoring stage, calibrate, choose "
             "cut-offs and measure. All but a neural network is then trained again on all rows. 0 "
             "turns all that off."},
    {TRAIN(validation_rows, INTEGER), .initial = 2000, .min = 0, .max = 200000,
     .help =
         "While fewer rows than this have been held out, another share is, at the price of "
         "another fit, up to 10 in all. A neural method holds out one share, of at most about this "
         "many rows."},
    {TRAIN(rescore, BOOLEAN), .initial = true,
     .help = "Whether a second stage weighs label names and other evidence."},
    {TRAIN(candidates, INTEGER), .initial = 20, .min = MLC_MIN_CANDIDATES,
     .max = MLC_MAX_CANDIDATES,
     .help = "How many of the first stage's labels that stage weighs. The evidence grows with it."},
    {TRAIN(neighbours, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_NEIGHBOURS,
     .help = "How many of the most similar training rows vote in that stage."},
    {TRAIN(members, OBJECTS),
     .help = "Trains an ensemble. Each object holds one member's method, seed and method options."},
    {TRAIN(combine, CHOICE), .initial = MLC_COMBINE_MEAN, .choices = combinations,
     .help = "Whether the members' scores or their ranks are averaged."},
    {TRAIN(seed, INTEGER), .initial = 0, .min = 0, .max = UINT32_MAX,
     .help = "The same rows, in the same order, and the same seed give the same model."},
    {TRAIN(threads, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_THREADS,
     .help = "How many threads train. 0 means one for each core, up to the server's limit."},
    {TRAIN(max_seconds, NUMBER), .initial = 0, .min = 0, .max = 1e8,
     .help = "The time that training aims to end in, once the rows are read. It does less to get "
             "there, and always gives a model. 0 means no limit."},
    {TRAIN(max_chars, INTEGER), .initial = MLC_USUAL_MAX_CHARS, .min = 1, .max = MLC_MAX_CHARS,
     .help = "How much of a text is read, in training and in prediction."},
    {TRAIN(label_separator, STRING), .help = SEPARATOR_HELP},
    {TRAIN(path_separator, STRING),
     .help = "Reads each label as a path, so that \"/\" puts 'food/bread' under 'food'."},
    {TRAIN(promote, CHOICE), .initial = MLC_PROMOTE_UNLESS_WORSE, .choices = promotions,
     .help = "Whether the new version becomes the active one. To be better, it must beat that one "
             "on the test rows. A rerun is worse if it scores clearly lower, or has lost most of "
             "its rows or labels."},
    {TRAIN(settings, OBJECT), .help = "Server settings, by name, under which the queries run."},
    {0},
};

#define MEMBER(field, kind) MLC_OPTION(MlcMemberOptions, field, kind)
const MlcOption mlc_member_options[] = {
    {MEMBER(method, STRING), .help = "The member's method, in place of the model's."},
    {MEMBER(seed, INTEGER), .min = 0, .max = UINT32_MAX,
     .help = "In place of the model's seed plus the member's place in the list."},
    {0},
};

#define CALL(field, kind) MLC_OPTION(MlcGivenCallOptions, field, kind)
const MlcOption mlc_call_options[] = {
    {CALL(beam, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_BEAM,
     .help = "Replaces the beam that the model was trained with, unless it is 0."},
    {CALL(k, INTEGER), .min = 1, .max = INT32_MAX, .help = "The most labels that a call gives."},
    {CALL(tags_only, BOOLEAN), .help = "Keeps a ranking to the labels that mlc_tags would give."},
    {CALL(min_score, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Leaves out results with a lower score. For tags, it replaces the model's cut-off."},
    {CALL(min_precision, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Gives only tags, and raises their cut-off until this share of them is right."},
    {CALL(under, STRINGS), .help = "Only these labels and their descendants may be returned."},
    {CALL(allow, STRINGS), .help = "Only these labels may be returned."},
    {CALL(deny, STRINGS),
     .help = "These labels are never returned. A path may still pass through them."},
    {CALL(ancestors, CHOICE), .initial = MLC_ANCESTORS_AUTO, .choices = ancestries,
     .help = "Whether labels come with their ancestors: as in the training rows, always, or with "
             "no label above another."},
    {0},
};

#define EVALUATE(field, kind) MLC_OPTION(MlcEvaluateOptions, field, kind)
const MlcOption mlc_evaluate_options[] = {
    {EVALUATE(k, INTEGERS), .min = 1, .max = 1000,
     .help = "The ranks at which to measure, in place of 1, 3 and 5."},
    {EVALUATE(label_separator, STRING), .help = SEPARATOR_HELP},
    {0},
};

size_t mlc_most_chars_read(const MlcTrainOptions *options)
{
    bool compares =
        options->promote == MLC_PROMOTE_IF_BETTER || options->promote == MLC_PROMOTE_UNLESS_WORSE;
    return compares ? MLC_MAX_CHARS : (size_t)options->max_chars;
}
