#include "model/options.h"

#include "base/parallel.h"
#include "methods/method.h"

#define SEPARATOR_HELP "Splits each label at this text, so that \",\" reads 'a, b' as two labels."

static const char *const promotions[] = {"always", "never", "if_better", NULL};

#define TRAIN(field, kind) MLC_OPTION(MlcTrainOptions, field, kind)
const MlcOption mlc_train_options[] = {
    {TRAIN(validation, NUMBER), .initial = 0.1, .min = 0, .max = 0.5,
     .help = "The share of rows that is held out to measure the model, which is then trained "
             "again on all rows. 0 turns that off."},
    {TRAIN(seed, INTEGER), .initial = 0, .min = 0, .max = UINT32_MAX,
     .help = "The same rows, in the same order, and the same seed give the same model."},
    {TRAIN(threads, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_THREADS,
     .help = "How many threads train. 0 means one for each core, up to the server's limit."},
    {TRAIN(max_chars, INTEGER), .initial = 20000, .min = 1, .max = MLC_MAX_CHARS,
     .help = "How much of a text is read, in training and in prediction."},
    {TRAIN(label_separator, STRING), .help = SEPARATOR_HELP},
    {TRAIN(promote, CHOICE), .initial = MLC_PROMOTE_ALWAYS, .choices = promotions,
     .help = "Whether the new version becomes the active one. To be better, it must beat that one "
             "on the test rows."},
    {TRAIN(settings, OBJECT), .help = "Server settings, by name, under which the queries run."},
    {0},
};

#define CALL(field, kind) MLC_OPTION(MlcGivenCallOptions, field, kind)
const MlcOption mlc_call_options[] = {
    {CALL(beam, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_BEAM,
     .help = "Replaces the beam that the model was trained with, unless it is 0."},
    {CALL(min_score, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Leaves out results with a lower score."},
    {CALL(allow, STRINGS), .help = "Only these labels may be returned."},
    {CALL(deny, STRINGS), .help = "These labels are never returned."},
    {0},
};

#define EVALUATE(field, kind) MLC_OPTION(MlcEvaluateOptions, field, kind)
const MlcOption mlc_evaluate_options[] = {
    {EVALUATE(k, INTEGERS), .min = 1, .max = 1000,
     .help = "The ranks at which to measure, in place of 1, 3 and 5."},
    {EVALUATE(label_separator, STRING), .help = SEPARATOR_HELP},
    {0},
};
