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
     .help = "\"paper\" uses the method's published settings, with no reranker or calibration. "
             "Options that you give still apply."},
    {TRAIN(validation, NUMBER), .initial = 0.1, .min = 0, .max = 0.5,
     .help = "The fraction of rows held out to train the reranker, calibrate and measure. 0 turns "
             "those steps off."},
    {TRAIN(validation_rows, INTEGER), .initial = 2000, .min = 0, .max = 200000,
     .help = "More folds are held out, up to 10, until they total this many rows. A neural method "
             "holds out one fold of at most about this size."},
    {TRAIN(rescore, BOOLEAN), .initial = true, .help = "Whether the reranker is used."},
    {TRAIN(candidates, INTEGER), .initial = 20, .min = MLC_MIN_CANDIDATES,
     .max = MLC_MAX_CANDIDATES, .help = "How many of the best labels the reranker scores."},
    {TRAIN(centroids, BOOLEAN), .initial = true,
     .help = "Whether the reranker compares the text with each label's rows."},
    {TRAIN(neighbours, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_NEIGHBOURS,
     .help = "How many of the most similar training rows vote in the reranker."},
    {TRAIN(members, OBJECTS), .help = "Trains an ensemble, with one object for each member."},
    {TRAIN(combine, CHOICE), .initial = MLC_COMBINE_MEAN, .choices = combinations,
     .help = "Whether the members' scores or their ranks are averaged."},
    {TRAIN(teacher, STRING), .help = "A trained model that labels the rows with NULL labels."},
    {TRAIN(max_unlabelled, INTEGER), .initial = 20000, .min = 0, .max = 100000000,
     .help = "With pretrained or teacher, the most rows with NULL labels that are learnt from."},
    {TRAIN(seed, INTEGER), .initial = 0, .min = 0, .max = UINT32_MAX,
     .help = "The seed of the random numbers."},
    {TRAIN(threads, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_THREADS,
     .help =
         "The number of training threads. 0 means one for each core, up to the server's limit."},
    {TRAIN(max_seconds, NUMBER), .initial = 0, .min = 0, .max = 1e8,
     .help = "The time that training aims to finish in, once the rows are read. 0 means no limit."},
    {TRAIN(max_chars, INTEGER), .initial = MLC_USUAL_MAX_CHARS, .min = 1, .max = MLC_MAX_CHARS,
     .help = "How many visible characters of a text are read, in training and prediction."},
    {TRAIN(label_separator, STRING), .help = SEPARATOR_HELP},
    {TRAIN(path_separator, STRING),
     .help = "Reads each label as a path, so that \"/\" puts 'food/bread' under 'food'."},
    {TRAIN(promote, CHOICE), .initial = MLC_PROMOTE_UNLESS_WORSE, .choices = promotions,
     .help = "When the new version becomes the active one."},
    {TRAIN(retrain_after, INTEGER), .initial = 0, .min = 0, .max = 100000,
     .help = "Starts a background rerun after this many new examples. 0 means never."},
    {TRAIN(keep_versions, INTEGER), .initial = 0, .min = 0, .max = INT32_MAX,
     .help =
         "Drops all but this many of the newest versions, unless they are in use. 0 keeps all."},
    {TRAIN(settings, OBJECT), .help = "Server settings, by name, under which the queries run."},
    {0},
};

#define MEMBER(field, kind) MLC_OPTION(MlcMemberOptions, field, kind)
const MlcOption mlc_member_options[] = {
    {MEMBER(method, STRING), .help = "The member's method, if it differs from the model's."},
    {MEMBER(seed, INTEGER), .min = 0, .max = UINT32_MAX,
     .help =
         "The member's seed. The default is the model's seed plus the member's place in the list."},
    {0},
};

#define CALL(field, kind) MLC_OPTION(MlcGivenCallOptions, field, kind)
const MlcOption mlc_call_options[] = {
    {CALL(beam, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_BEAM,
     .help = "The width of the search. 0 keeps the model's own."},
    {CALL(k, INTEGER), .min = 1, .max = INT32_MAX,
     .help = "The most labels that a call returns, which also caps mlc_tags."},
    {CALL(tags_only, BOOLEAN), .help = "Limits a ranking to the labels that mlc_tags would give."},
    {CALL(min_score, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help =
         "Leaves out results with a lower score. In mlc_tags, it replaces the model's threshold."},
    {CALL(min_precision, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Returns only tags, with a threshold at which this fraction of them is right."},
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

const MlcOption mlc_classify_options[] = {
    {MLC_OPTION(MlcClassifyOptions, min_score, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Returns NULL if the nearest label has a lower cosine similarity."},
    {0},
};

size_t mlc_most_chars_read(const MlcTrainOptions *options)
{
    bool compares =
        options->promote == MLC_PROMOTE_IF_BETTER || options->promote == MLC_PROMOTE_UNLESS_WORSE;
    return compares ? MLC_MAX_CHARS : (size_t)options->max_chars;
}
