#include "methods/sgm/options.h"

#define OPTION(field, kind) MLC_OPTION(MlcSgmOptions, field, kind)

/* In the order of their enums. */
static const char *const attentions[] = {"additive", "bilinear", NULL};
static const char *const orders[] = {"common_first", "rare_first", "shuffled", NULL};
static const char *const rankings[] = {"expected_f1", "probability", NULL};

const MlcOption mlc_sgm_options[] = {
    {OPTION(embedding_size, INTEGER), .initial = 128, .min = 1, .max = MLC_SGM_MAX_SIZE,
     .help = "The width of word and label embeddings."},
    {OPTION(encoder_size, INTEGER), .initial = 64, .min = 1, .max = MLC_SGM_MAX_SIZE,
     .help = "The encoder's width in each direction, which decides most of the training time."},
    {OPTION(encoder_layers, INTEGER), .initial = 1, .min = 1, .max = MLC_SGM_MAX_LAYERS,
     .help = "How many bidirectional layers the encoder stacks."},
    {OPTION(decoder_size, INTEGER), .initial = 128, .min = 1, .max = MLC_SGM_MAX_SIZE,
     .help = "The decoder's width."},
    {OPTION(decoder_layers, INTEGER), .initial = 1, .min = 1, .max = MLC_SGM_MAX_LAYERS,
     .help = "How many layers the decoder stacks."},
    {OPTION(attention, CHOICE), .initial = MLC_SGM_ADDITIVE, .choices = attentions,
     .help = "The paper's attention, or its released code's."},
    {OPTION(global_embedding, BOOLEAN), .initial = true,
     .help = "Whether the decoder sees its previous distribution as well as its last label."},
    {OPTION(mask, BOOLEAN), .initial = true,
     .help = "Whether the softmax forbids repeating a label."},
    {OPTION(label_order, CHOICE), .initial = MLC_COMMON_FIRST, .choices = orders,
     .help = "The order in which a row's labels are learnt."},
    {OPTION(hierarchical, BOOLEAN), .initial = false,
     .help = "Whether sequences hold ancestors, with each label after one of its parents."},
    {OPTION(vocabulary_size, INTEGER), .initial = 30000, .min = 1, .max = MLC_SGM_MAX_WORDS - 1,
     .help = "How many of the commonest words are known."},
    {OPTION(max_tokens, INTEGER), .initial = 256, .min = 1, .max = MLC_SGM_MAX_TOKENS,
     .help = "The most words read."},
    {OPTION(max_labels, INTEGER), .initial = 32, .min = 1, .max = MLC_SGM_MAX_LABELS,
     .help = "The longest sequence. A row's later labels are not learnt."},
    {OPTION(beam, INTEGER), .initial = 5, .min = 1, .max = MLC_SGM_MAX_BEAM,
     .help = "The search width."},
    {OPTION(ranking, CHOICE), .initial = MLC_BY_EXPECTED_F1, .choices = rankings,
     .help = "Whether the best sequence agrees most with the others, or is the likeliest."},
    {OPTION(precision, CHOICE), .initial = MLC_PRECISION_INT8, .choices = mlc_precision_names,
     .help = "How weights are stored. int8 is smaller and quicker."},
    {OPTION(word2vec_epochs, INTEGER), .initial = 0, .min = 0, .max = 100,
     .help = "The word2vec passes that give words their first embeddings."},
    {OPTION(word_dropout, NUMBER), .initial = 0.3, .min = 0, .max = 0.9,
     .help = "The fraction of words that training treats as unknown."},
    MLC_TRAINING_OPTIONS(MlcSgmOptions, 4, 3000, 32, 0.003, 2, 0.03, 0.05, 0.3),
    {0},
};

/* Beside a beam search, the fullest reranker costs little. */
#define RERANKING "{\"candidates\": 48, \"neighbours\": 30}"

/* With less text, most words are too rare for word2vec, and are better learnt from their labels. */
#define MUCH_TEXT_BYTES ((size_t)3 << 20)
#define MUCH_TEXT_ROWS 2000
#define WITH_MUCH_TEXT                                                                             \
    "{\"word2vec_epochs\": 10, \"encoder_size\": 128, \"epochs\": 5, \"learning_rate\": 0.002, "   \
    "\"embedding_rate_factor\": 0.5, \"word_dropout\": 0.15}"

MlcPresets mlc_sgm_preset(const void *options, MlcDataSize size)
{
    (void)options;
    /* Of a few long texts, only the first words are read. */
    bool has_much = size.text_bytes >= MUCH_TEXT_BYTES && size.rows >= MUCH_TEXT_ROWS;
    return (MlcPresets){{RERANKING, has_much ? WITH_MUCH_TEXT : NULL}};
}

/* The paper's sizes for RCV1-V2, and the optimiser of the code that was released with it. */
const char mlc_sgm_paper[] =
    "{\"embedding_size\": 512, \"encoder_size\": 256, \"encoder_layers\": 2, "
    "\"decoder_size\": 512, \"decoder_layers\": 2, \"vocabulary_size\": 50000, "
    "\"max_tokens\": 500, \"max_labels\": 25, \"word_dropout\": 0, \"epochs\": 50, "
    "\"min_steps\": 0, \"patience\": 0, \"batch_size\": 64, \"learning_rate\": 0.001, "
    "\"embedding_rate_factor\": 1, \"schedule\": \"cosine\", \"warmup\": 0, \"weight_decay\": 0, "
    "\"clip_norm\": 10, \"dropout\": 0.5, \"ranking\": \"probability\", "
    "\"precision\": \"f32\", \"word2vec_epochs\": 0}";
