#include "methods/linear/options.h"

#include "methods/linear/dense_part.h"

#define OPTION(field, kind) MLC_OPTION(MlcLinearOptions, field, kind)

/* In the order of their enums. */
static const char *const efforts[] = {"fast", "balanced", "best", NULL};
static const char *const piece_uses[] = {"auto", "always", "never", NULL};
static const char *const weightings[] = {"auto", "idf", "supervised", NULL};
static const char *const embeddings[] = {"pifa", "text", "blend", NULL};
static const char *const losses[] = {"squared_hinge", "logistic", NULL};

const MlcOption mlc_linear_options[] = {
    {OPTION(effort, CHOICE), .initial = MLC_EFFORT_BALANCED, .choices = efforts,
     .help = "Trades time for accuracy, through other options' defaults."},

    {OPTION(pretrained, STRING), .help = "The name of a pretrained sentence encoder."},
    {OPTION(max_tokens, INTEGER), .initial = 128, .min = 4, .max = MLC_LINEAR_MAX_TOKENS,
     .help = "The most tokens that the pretrained model reads."},
    {OPTION(precision, CHOICE), .initial = MLC_PRECISION_INT8, .choices = mlc_precision_names,
     .help = "How the encoder's weights are stored."},
    {OPTION(embedding_weight, NUMBER), .min = 0, .max = MLC_MAX_EMBEDDING_WEIGHT,
     .help = "The weight of the encoder's embedding, where TF-IDF has 1. With 0, held-out rows "
             "choose."},
    {OPTION(vector_weight, NUMBER), .min = 0, .max = MLC_MAX_EMBEDDING_WEIGHT,
     .help = "The same for the summed word vectors."},
    {OPTION(unlabelled_weight, NUMBER), .initial = 0.5, .min = 0.001, .max = 10,
     .help = "How many labelled rows an unlabelled one counts as, at most."},
    {OPTION(cascade_margin, NUMBER), .initial = 0.1, .min = 0, .max = 10,
     .help = "The balanced effort skips the encoder if every label is this far from the boundary."},

    MLC_FEATURE_OPTIONS(MlcLinearOptions),
    {OPTION(name_weight, NUMBER), .initial = 1, .min = 0, .max = 100,
     .help = "How many rows each name, alias and description counts as, unless most rows have "
             "several labels."},
    {OPTION(pieces, CHOICE), .initial = MLC_PIECES_AUTO, .choices = piece_uses,
     .help = "Whether slower n-grams of 3 to 5 characters replace prefixes, to match typos and "
             "compounds."},
    {MLC_FEATURE_OPTION(MlcLinearOptions, piece_weight, NUMBER, 1.25), .min = 0, .max = 10,
     .help = "The weight of character n-grams, where words have 1."},
    {OPTION(prune, BOOLEAN), .help = "Drops features without a weight, including some rare words. "
                                     "It is on from 2,000 rows, and never with pretrained."},
    {OPTION(term_weighting, CHOICE), .initial = MLC_WEIGH_AUTO, .choices = weightings,
     .help = "\"supervised\" also weighs a feature by what it says about the labels. \"auto\" "
             "chooses it for a pruned model without pieces, if texts average over 100 bytes or "
             "labels number over 1,024."},

    {OPTION(label_embedding, CHOICE), .initial = MLC_EMBED_PIFA, .choices = embeddings,
     .help = "What labels are clustered by: their rows' text, their own text, or both."},
    {OPTION(alpha, NUMBER), .initial = 0.5, .min = 0, .max = 1,
     .help = "The weight of a label's rows against its text, in a blended label_embedding."},
    {OPTION(clustering, CHOICE), .initial = MLC_CLUSTER_SPHERICAL, .choices = mlc_clustering_names,
     .help = "Whether k-means scales its centres to length 1."},
    {OPTION(branching, INTEGER), .initial = 64, .min = 2, .max = MLC_MAX_BRANCHING,
     .help = "The most children of a tree node."},
    {OPTION(leaf_size, INTEGER), .initial = 96, .min = 2, .max = MLC_MAX_LEAF_SIZE,
     .help = "The most labels in a cluster."},
    {OPTION(trees, INTEGER), .initial = 1, .min = 1, .max = MLC_MAX_TREES,
     .help = "How many trees are averaged, if the labels need several clusters."},

    {OPTION(loss, CHOICE), .initial = MLC_LOSS_SQUARED_HINGE, .choices = losses,
     .help = "The rankers' loss. \"logistic\" multiplies cost by 30, so one range suits both."},
    {OPTION(negatives, CHOICE), .initial = MLC_NEGATIVES_TEACHER, .choices = mlc_negatives_names,
     .help =
         "A cluster's negative rows: those with a label in it, those predicted for it, or both."},
    {OPTION(cost, NUMBER), .initial = 1, .min = 0.001, .max = 1000,
     .help = "The penalty for a training error. Less gives a smoother model."},
    {OPTION(tolerance, NUMBER), .initial = 0.5, .min = 0.0001, .max = 1,
     .help = "The gradient below which a ranker's solver stops."},
    {OPTION(max_passes, INTEGER), .initial = 20, .min = 1, .max = 1000,
     .help = "A ranker's most passes over its rows."},
    {OPTION(min_weight, NUMBER), .initial = 0.1, .min = 0, .max = 1,
     .help = "Smaller TF-IDF weights are pruned, except a ranker's largest."},
    {OPTION(beam, INTEGER), .initial = 10, .min = 1, .max = MLC_MAX_BEAM,
     .help = "How many clusters are searched on each level."},
    {0},
};

/* XR-Linear, as PECOS ships it. */
const char mlc_linear_paper[] =
    "{\"pair_weight\": 0, \"prefix_weight\": 0, \"leading_weight\": 0, \"branching\": 16, "
    "\"leaf_size\": 100, \"trees\": 1, \"tolerance\": 0.1, \"max_passes\": 100, "
    "\"min_weight\": 0.1, \"beam\": 10, \"name_weight\": 0, \"cost\": 1, \"prune\": false, "
    "\"pieces\": \"never\"}";

/* Parts of the presets. */
#define FEWER_FEATURES "\"pair_weight\": 0, \"prefix_weight\": 0, \"min_weight\": 0.15"
#define FULLER_RANKERS                                                                             \
    "\"pair_weight\": 1, \"leading_weight\": 0.2, \"min_weight\": 0.02, \"tolerance\": 0.3"
#define MORE_RERANKING                                                                             \
    "\"trees\": 3, \"candidates\": 48, \"neighbours\": 60, \"validation_rows\": 15000"
#define WITH_EMBEDDINGS                                                                            \
    FULLER_RANKERS ", \"leaf_size\": 256, \"pieces\": \"never\", \"name_weight\": 2"

static const char *pretrained_preset(MlcEffort effort, bool has_few)
{
    if (effort == MLC_EFFORT_FAST)
        return has_few ? "{" WITH_EMBEDDINGS ", \"rescore\": false}"
                       : "{" FEWER_FEATURES
                         ", \"pieces\": \"never\", \"beam\": 5, \"rescore\": false}";
    if (effort == MLC_EFFORT_BEST)
        return has_few ? "{" WITH_EMBEDDINGS ", " MORE_RERANKING "}" : "{" MORE_RERANKING "}";
    return has_few ? "{" WITH_EMBEDDINGS ", \"neighbours\": 20}"
                   : "{" FEWER_FEATURES ", \"beam\": 6}";
}

static const char *plain_preset(MlcEffort effort, bool has_few)
{
    if (effort == MLC_EFFORT_FAST)
        return "{" FEWER_FEATURES ", \"pieces\": \"never\", \"beam\": 5, \"rescore\": false}";
    if (effort == MLC_EFFORT_BEST)
        return has_few ? "{" FULLER_RANKERS ", " MORE_RERANKING "}" : "{" MORE_RERANKING "}";
    return has_few ? "{" FULLER_RANKERS ", \"leaf_size\": 256, \"neighbours\": 20}"
                   : "{" FEWER_FEATURES ", \"beam\": 6}";
}

/* One large fold takes fewer fits than several small ones. */
#define LIGHT_RERANKER                                                                             \
    "\"validation\": 0.2, \"validation_rows\": 1000, \"centroids\": false, \"neighbours\": 0"

/* What supervised term weights gain is spent on a lighter model. */
static const char *pruned_preset(MlcEffort effort, bool has_few)
{
    if (effort == MLC_EFFORT_FAST)
        return "{\"prune\": true, \"tolerance\": 0.7}";
    if (effort == MLC_EFFORT_BEST)
        return "{\"prune\": true}";
    return has_few ? "{\"prune\": true, \"min_weight\": 0.1, \"tolerance\": 0.7, "
                     "\"candidates\": 8, " LIGHT_RERANKER "}"
                   : "{\"prune\": true, \"leading_weight\": 0.5, \"min_weight\": 0.12, "
                     "\"tolerance\": 0.6, \"beam\": 8, \"candidates\": 10, " LIGHT_RERANKER "}";
}

/* Few labels with very many rows suit a smoother model, whose weights are smaller. */
#define WITH_MANY_ROWS "{\"cost\": 0.5, \"min_weight\": 0.07}"

/* Fields share a row's length among more features, whose weights are smaller. */
#define WITH_FIELDS "{\"min_weight\": 0.05, \"tolerance\": 0.3, \"cost\": 2}"

MlcPresets mlc_linear_preset(const void *options, MlcDataSize size)
{
    const MlcLinearOptions *given = options;
    MlcEffort effort = given->effort;
    bool has_few = size.labels <= MLC_FEW_LABELS;
    bool prunes = !given->pretrained && size.rows >= MLC_FEW_ROWS;
    return (MlcPresets){{
        given->pretrained ? pretrained_preset(effort, has_few) : plain_preset(effort, has_few),
        prunes ? pruned_preset(effort, has_few) : NULL,
        prunes && effort == MLC_EFFORT_BALANCED && has_few && size.rows >= MLC_MANY_ROWS
            ? WITH_MANY_ROWS
            : NULL,
        size.has_fields && !has_few && effort != MLC_EFFORT_FAST ? WITH_FIELDS : NULL,
    }};
}

/* The number of weights grows about as 1 / min_weight, until nearly all are kept. */
double mlc_linear_weight_factor(const void *options)
{
    const MlcLinearOptions *given = options;
    double growth = 0.05 / MLC_MIN(MLC_MAX(given->min_weight, 0.007), 0.05);
    return (double)given->trees * growth * (given->pieces == MLC_PIECES_ALWAYS ? 3 : 1);
}
