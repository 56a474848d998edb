/* The options of the method hia_t5, and its presets. */
#include "methods/hia_t5/parts.h"

#define OPTION(field, kind) MLC_OPTION(MlcHiaOptions, field, kind)

const MlcOption mlc_hia_options[] = {
    {OPTION(pretrained, STRING), .help = "The pretrained model to start from."},
    {OPTION(tuned_layers, INTEGER), .initial = 2, .min = 0, .max = 1000,
     .help = "How many top layers of a pretrained encoder are trained. More than it has includes "
             "the embeddings."},
    {OPTION(decoder_layers, INTEGER), .initial = 2, .min = 1, .max = 1000,
     .help = "The most decoder layers kept from an imported T5."},
    {OPTION(width, INTEGER), .initial = 128, .min = 32, .max = 1024,
     .help = "Without pretrained, the transformer's width, rounded up to a multiple of 32."},
    {OPTION(layers, INTEGER), .initial = 2, .min = 1, .max = 24,
     .help = "Without pretrained, the layers in an encoder or decoder."},
    {OPTION(vocabulary_size, INTEGER), .initial = 30000, .min = 1, .max = 200000,
     .help = "Without pretrained, the most words known."},
    {OPTION(max_tokens, INTEGER), .initial = 128, .min = 4, .max = MLC_HIA_MAX_TOKENS,
     .help = "The most tokens that the encoder reads."},
    {OPTION(max_label_tokens, INTEGER), .initial = 128, .min = 1, .max = MLC_MAX_LENGTH_LIMIT,
     .help = "The most tokens in a sequence. Longer ones lose their rarest labels."},
    {OPTION(hierarchical, BOOLEAN), .initial = true,
     .help = "Whether a sequence holds the labels' ancestors, level by level."},
    {OPTION(pamm_weight, NUMBER), .initial = 0.01, .min = 0, .max = 1000,
     .help = "The weight of the path-adaptive mask loss, summed over tokens and layers."},
    {OPTION(full_softmax, BOOLEAN), .initial = false,
     .help = "Whether the output layer keeps the whole vocabulary, or only the labels' tokens."},
    {OPTION(constrained, BOOLEAN), .initial = true,
     .help = "Whether the decoder can write only valid labels, each once and after its parents."},
    {OPTION(beam, INTEGER), .initial = 1, .min = 1, .max = MLC_HIA_MAX_BEAM,
     .help = "The search width."},
    {OPTION(precision, CHOICE), .initial = MLC_PRECISION_INT8, .choices = mlc_precision_names,
     .help = "How weights are stored. int8 is smaller and quicker."},
    {OPTION(audit_rows, INTEGER), .initial = 0, .min = 0, .max = 1e6,
     .help =
         "How many held-out rows measure the kept epoch's attention_on_path and invalid_paths."},
    {OPTION(relative_rate, NUMBER), .initial = 0.01, .min = 1e-8, .max = 10,
     .help =
         "Without learning_rate, the peak rate as a fraction of each row of weights' own size."},
    MLC_TRAINING_OPTIONS(MlcHiaOptions, 4, 300, 32, 0, 1, 0.03, 0, 0.1),
    {0},
};

/* The released code averages its loss over 90 padded positions, so its rho of 100 is 100 / 90. */
const char mlc_hia_paper[] =
    "{\"tuned_layers\": 1000, \"decoder_layers\": 1000, \"precision\": \"f32\", "
    "\"max_tokens\": 300, \"max_label_tokens\": 90, "
    "\"pamm_weight\": 1.11, \"full_softmax\": true, \"constrained\": false, \"epochs\": 3, "
    "\"min_steps\": 0, \"patience\": 0, \"batch_size\": 10, \"learning_rate\": 0.0003, "
    "\"embedding_rate_factor\": 1, \"warmup\": 0, \"weight_decay\": 0}";

/* Beside a T5, the fullest reranker costs little, but each held-out row costs a search. */
#define RERANKING "\"candidates\": 48, \"neighbours\": 30, \"validation_rows\": 1000"
#define FROM_SCRATCH                                                                               \
    "\"epochs\": 10, \"min_steps\": 1000, \"batch_size\": 16, \"embedding_rate_factor\": 30, "     \
    "\"weight_decay\": 0.05, \"learning_rate\": 0.001"

MlcPresets mlc_hia_preset(const void *options, MlcDataSize size)
{
    (void)size;
    bool is_pretrained = ((const MlcHiaOptions *)options)->pretrained != NULL;
    return (MlcPresets){{"{" RERANKING "}", is_pretrained ? NULL : "{" FROM_SCRATCH "}"}};
}
