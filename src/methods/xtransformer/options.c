#include "methods/xtransformer/options.h"

#include "methods/linear/options.h"

#define OPTION(field, kind) MLC_OPTION(MlcXtOptions, field, kind)

/* In the order of their enums. */
static const char *const poolings[] = {"mean", "summary", "auto", NULL};
static const char *const embeddings[] = {"pifa", "pifa_neural", "text", "blend", NULL};

const MlcOption mlc_xt_options[] = {
    {OPTION(pretrained, STRING), .help = "The pretrained model to start from."},
    {OPTION(width, INTEGER), .initial = 128, .min = 32, .max = 1024,
     .help = "Without pretrained, the transformer's width, rounded up to a multiple of 32."},
    {OPTION(layers, INTEGER), .initial = 2, .min = 1, .max = 24,
     .help = "Without pretrained, the layers in an encoder or decoder."},
    {OPTION(vocabulary_size, INTEGER), .initial = 30000, .min = 1, .max = 200000,
     .help = "Without pretrained, the most words known."},
    {OPTION(max_tokens, INTEGER), .initial = 128, .min = 4, .max = MLC_XT_MAX_TOKENS,
     .help = "The most tokens that the encoder reads."},
    {OPTION(pooling, CHOICE), .initial = MLC_XT_POOL_AUTO, .choices = poolings,
     .help = "A text's embedding: the mean of its token states, the pooled summary token, or as "
             "the pretrained model pools."},
    {OPTION(precision, CHOICE), .initial = MLC_PRECISION_INT8, .choices = mlc_precision_names,
     .help = "How weights are stored. int8 is smaller and quicker."},

    {OPTION(label_embedding, CHOICE), .initial = MLC_XT_BLEND, .choices = embeddings,
     .help = "What labels are clustered by: their rows' TF-IDF, their rows' embeddings, their own "
             "text's embedding, or the last two together."},
    {OPTION(alpha, NUMBER), .initial = 0.5, .min = 0, .max = 1,
     .help = "The weight of a label's rows against its text, in a blended label_embedding."},
    {OPTION(clustering, CHOICE), .initial = MLC_CLUSTER_SPHERICAL, .choices = mlc_clustering_names,
     .help = "Whether k-means scales its centres to length 1."},
    {OPTION(leaf_size, INTEGER), .initial = 100, .min = 1, .max = MLC_MAX_LEAF_SIZE,
     .help = "The most labels in a cluster."},
    {OPTION(min_clusters, INTEGER), .initial = 128, .min = 1, .max = 1e6,
     .help = "The fewest clusters, if there are enough labels."},

    {OPTION(tuned_layers, INTEGER), .initial = 2, .min = 0, .max = 1000,
     .help = "How many top layers of a pretrained encoder are trained. More than it has includes "
             "the embeddings."},
    {OPTION(warm_start, BOOLEAN), .initial = true,
     .help = "Whether the matcher's output layer is first fitted to the frozen encoder."},
    {OPTION(label_text_weight, NUMBER), .initial = 1, .min = 0, .max = 1000,
     .help = "How strongly a row's embedding is pulled towards that of its label's text."},
    MLC_TRAINING_OPTIONS(MlcXtOptions, 2, 500, 32, 0.0003, 1, 0.1, 0.01, 0.1),

    MLC_FEATURE_OPTIONS(MlcXtOptions),
    {OPTION(embedding_weight, NUMBER), .initial = 1, .min = 0, .max = MLC_XT_MAX_WEIGHT,
     .help = "The embedding's weight in the rankers, where TF-IDF has 1."},
    {OPTION(centre, BOOLEAN), .initial = true,
     .help = "Whether the training rows' mean is subtracted from each embedding."},
    {OPTION(label_rows, BOOLEAN), .initial = true,
     .help = "Whether the rankers learn each label's text as a row."},
    {OPTION(vote, BOOLEAN), .initial = false,
     .help = "Whether the rows with the nearest embeddings vote too."},
    {OPTION(negatives, CHOICE), .initial = MLC_NEGATIVES_BOTH, .choices = mlc_negatives_names,
     .help =
         "A cluster's negative rows: those with a label in it, those predicted for it, or both."},
    {OPTION(cost, NUMBER), .initial = 1, .min = 0.001, .max = 1000,
     .help = "The penalty for a training error. Less gives a smoother model."},
    {OPTION(tolerance, NUMBER), .initial = 0.3, .min = 0.0001, .max = 1,
     .help = "The gradient below which a ranker's solver stops."},
    {OPTION(max_passes, INTEGER), .initial = 20, .min = 1, .max = 1000,
     .help = "A ranker's most passes over its rows."},
    {OPTION(min_weight, NUMBER), .initial = 0.05, .min = 0, .max = 1,
     .help = "Smaller TF-IDF weights are pruned, except a ranker's largest."},
    {OPTION(beam, INTEGER), .initial = 10, .min = 1, .max = MLC_MAX_BEAM,
     .help = "How many clusters are searched on each level."},
    {OPTION(matcher_weight, NUMBER), .initial = 0.3, .min = 0, .max = MLC_XT_MAX_WEIGHT,
     .help = "A label's score is the ranker's times the matcher's to this power. The paper has 1, "
             "and its released code 0."},
    {0},
};

/*
 * The released scripts' settings for Eurlex-4K, whose 1,000 steps are 16 epochs. The defaults tune
 * only the top layers, so that the rest run once, and pool by the mean, for which sentence encoders
 * are trained. They fit the head first, so that a short run starts from a working matcher, and have
 * more clusters, since a few teach the encoder little. They use the labels' own texts, which are
 * much of what is known of a rare one, and centre the embeddings, which speeds up the solver.
 */
const char mlc_xt_paper[] =
    "{\"pooling\": \"summary\", \"label_embedding\": \"pifa\", \"leaf_size\": 100, "
    "\"min_clusters\": 2, \"tuned_layers\": 1000, \"warm_start\": false, "
    "\"label_text_weight\": 0, \"epochs\": 16, \"min_steps\": 0, \"patience\": 0, "
    "\"batch_size\": 256, \"learning_rate\": 0.00005, \"embedding_rate_factor\": 1, \"warmup\": "
    "0.1, "
    "\"weight_decay\": 0, \"dropout\": 0.1, \"pair_weight\": 0, \"prefix_weight\": 0, "
    "\"leading_weight\": 0, \"embedding_weight\": 1, \"centre\": false, \"label_rows\": false, "
    "\"tolerance\": 0.1, \"max_passes\": 100, \"min_weight\": 0.01, \"beam\": 10, "
    "\"matcher_weight\": 0, \"precision\": \"f32\", \"vote\": false}";

/* Parts of the presets. Beside an encoder, the fullest reranker costs little. */
#define RERANKING                                                                                  \
    "\"candidates\": 48, \"neighbours\": 30, \"validation\": 0.15, \"validation_rows\": 5000"
#define FEW_LABELS                                                                                 \
    "\"label_text_weight\": 0, \"label_rows\": false, \"pair_weight\": 1, "                        \
    "\"leading_weight\": 0.2, \"min_weight\": 0.02, \"embedding_weight\": 0.4, \"beam\": 32, "     \
    "\"matcher_weight\": 0"
/* Few rows share few words with a new text, and each label's name is one of its best examples. */
#define FEW_ROWS                                                                                   \
    "{\"embedding_weight\": 2.5, \"label_rows\": true, \"label_text_weight\": 1, \"epochs\": 4, "  \
    "\"min_steps\": 0, \"vote\": true}"
#define FROM_SCRATCH                                                                               \
    "\"label_embedding\": \"pifa\", \"warm_start\": false, \"label_text_weight\": 0, "             \
    "\"epochs\": 4, \"learning_rate\": 0.001, \"embedding_rate_factor\": 10, "                     \
    "\"embedding_weight\": 0.3"

MlcPresets mlc_xt_preset(const void *options, MlcDataSize size)
{
    bool has_few = size.labels <= MLC_FEW_LABELS;
    if (((const MlcXtOptions *)options)->pretrained)
        return (MlcPresets){{has_few ? "{" RERANKING ", " FEW_LABELS "}" : "{" RERANKING "}",
                             size.rows < MLC_FEW_ROWS ? FEW_ROWS : NULL}};
    return (MlcPresets){{has_few ? "{" RERANKING ", " FEW_LABELS ", " FROM_SCRATCH "}"
                                 : "{" RERANKING ", " FROM_SCRATCH "}"}};
}
