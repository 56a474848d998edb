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
     .help =
         "\"paper\" defaults to the method's published settings, with no reranker or calibration."},
    {TRAIN(validation, NUMBER), .initial = 0.1, .min = 0, .max = 0.5,
     .help = "The fraction of rows held out. 0 turns off reranking, calibration and validation."},
    {TRAIN(validation_rows, INTEGER), .initial = 2000, .min = 0, .max = 200000,
     .help = "Up to 10 folds are held out to reach this many rows. It roughly caps a neural "
             "method's one fold."},
    {TRAIN(rescore, BOOLEAN), .initial = true, .help = "Whether the reranker is used."},
    {TRAIN(candidates, INTEGER), .initial = 20, .min = MLC_MIN_CANDIDATES,
     .max = MLC_MAX_CANDIDATES, .help = "How many of the best labels the reranker scores."},
    {TRAIN(centroids, BOOLEAN), .initial = true,
     .help = "Whether the reranker compares the text with each label's rows."},
    {TRAIN(neighbours, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_NEIGHBOURS,
     .help = "How many similar training rows vote in the reranker."},
    {TRAIN(members, OBJECTS), .help = "Trains an ensemble, with one object for each member."},
    {TRAIN(combine, CHOICE), .initial = MLC_COMBINE_MEAN, .choices = combinations,
     .help = "Whether the members' scores or their ranks are averaged."},
    {TRAIN(teacher, STRING), .help = "A model that labels the unlabelled rows."},
    {TRAIN(max_unlabelled, INTEGER), .initial = 20000, .min = 0, .max = 100000000,
     .help = "The most unlabelled rows used with pretrained or teacher."},
    {TRAIN(seed, INTEGER), .initial = 0, .min = 0, .max = UINT32_MAX, .help = "The random seed."},
    {TRAIN(threads, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_THREADS,
     .help = "The training threads. 0 means one a core, up to the server's limit."},
    {TRAIN(max_seconds, NUMBER), .initial = 0, .min = 0, .max = 1e8,
     .help = "The target training time, once the rows are read. 0 means no limit."},
    {TRAIN(max_chars, INTEGER), .initial = MLC_USUAL_MAX_CHARS, .min = 1, .max = MLC_MAX_CHARS,
     .help = "How many visible characters of a text the model reads."},
    {TRAIN(label_separator, STRING), .help = SEPARATOR_HELP},
    {TRAIN(path_separator, STRING),
     .help = "Reads each label as a path, so that \"/\" puts 'food/bread' under 'food'."},
    {TRAIN(promote, CHOICE), .initial = MLC_PROMOTE_UNLESS_WORSE, .choices = promotions,
     .help = "When the new version becomes the active one."},
    {TRAIN(retrain_after, INTEGER), .initial = 0, .min = 0, .max = 100000,
     .help = "Starts a background rerun after this many new examples. 0 means never."},
    {TRAIN(keep_versions, INTEGER), .initial = 0, .min = 0, .max = INT32_MAX,
     .help = "How many versions are kept, besides those in use. 0 keeps all."},
    {TRAIN(settings, OBJECT), .help = "Server settings for the queries."},
    {0},
};

#define MEMBER(field, kind) MLC_OPTION(MlcMemberOptions, field, kind)
const MlcOption mlc_member_options[] = {
    {MEMBER(method, STRING), .help = "The member's method, by default the model's."},
    {MEMBER(seed, INTEGER), .min = 0, .max = UINT32_MAX,
     .help = "The member's seed, by default the model's plus its place in the list."},
    {0},
};

#define CALL(field, kind) MLC_OPTION(MlcGivenCallOptions, field, kind)
const MlcOption mlc_call_options[] = {
    {CALL(beam, INTEGER), .initial = 0, .min = 0, .max = MLC_MAX_BEAM,
     .help = "The search width. 0 keeps the model's own."},
    {CALL(k, INTEGER), .min = 1, .max = INT32_MAX,
     .help = "The most labels returned, also by mlc_tags."},
    {CALL(tags_only, BOOLEAN), .help = "Limits a ranking to the labels of mlc_tags."},
    {CALL(min_score, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "The lowest score returned. In mlc_tags, it replaces the model's threshold."},
    {CALL(min_precision, NUMBER), .initial = 0, .min = 0, .max = 1,
     .help = "Returns only tags, of which this fraction should be right."},
    {CALL(under, STRINGS), .help = "Only these labels and their descendants may be returned."},
    {CALL(allow, STRINGS), .help = "Only these labels may be returned."},
    {CALL(deny, STRINGS), .help = "These labels are never returned, except inside a path."},
    {CALL(ancestors, CHOICE), .initial = MLC_ANCESTORS_AUTO, .choices = ancestries,
     .help = "Whether labels come with their ancestors: as in training, always or never."},
    {0},
};

#define EVALUATE(field, kind) MLC_OPTION(MlcEvaluateOptions, field, kind)
const MlcOption mlc_evaluate_options[] = {
    {EVALUATE(k, INTEGERS), .min = 1, .max = 1000,
     .help = "The ranks measured, instead of 1, 3 and 5."},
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
