#include "specimens.h"

#include "objects.h"
#include "tiny_pretrained.h"

#define ALONE(member) "{\"threads\": 1, \"rescore\": false, \"members\": [" member "]}"
#define AS_PUBLISHED(member) "{\"threads\": 1, \"preset\": \"paper\", \"members\": [" member "]}"
#define BRIEFLY "\"epochs\": 1, \"min_steps\": 0"

const Specimen specimens[SPECIMENS] = {
    {.options = "{\"threads\": 1, \"effort\": \"fast\", " EVERY_STAGE "}", .is_rescored = true},
    {.options =
         "{\"threads\": 1, \"leaf_size\": 2, \"branching\": 2, \"max_passes\": 2, \"combine\": "
         "\"rank\", \"path_separator\": \"00\", \"label_separator\": \",\", \"members\": "
         "[{\"leaf_size\": 9}, {\"loss\": \"logistic\", \"label_embedding\": \"text\", "
         "\"clustering\": \"plain\"}, "
         "{\"trees\": 2, \"negatives\": \"both\", \"label_embedding\": \"blend\"}]}"},
    {.options = ALONE(TINY_SGM)},
    {.options = AS_PUBLISHED(
         "{\"method\": \"sgm\", \"embedding_size\": 4, \"encoder_size\": 2, "
         "\"encoder_layers\": 1, \"decoder_size\": 4, \"attention\": \"bilinear\", "
         "\"label_order\": \"shuffled\", \"max_tokens\": 6, \"max_labels\": 3, \"beam\": "
         "2, \"precision\": \"int8\", " BRIEFLY "}")},
    {.options = ALONE(TINY_XTRANSFORMER), .checkpoint = "bert"},
    {.options =
         ALONE("{\"method\": \"xtransformer\", \"width\": 32, \"layers\": 1, \"max_tokens\": 4, "
               "\"precision\": \"int8\", " BRIEFLY "}")},
    {.options =
         ALONE("{\"method\": \"xtransformer\", \"pretrained\": \"tiny\", \"tuned_layers\": 3, "
               "\"max_tokens\": 6, \"pooling\": \"summary\", \"label_embedding\": \"pifa_neural\", "
               "\"min_clusters\": 2, " BRIEFLY "}, {\"leaf_size\": 2}"),
     .checkpoint = "xlnet"},
    {.options = ALONE(TINY_HIA_T5)},
    {.options = ALONE(
         "{\"method\": \"hia_t5\", \"pretrained\": \"tiny\", \"tuned_layers\": 1, "
         "\"max_tokens\": 6, \"max_label_tokens\": 12, \"precision\": \"int8\", " BRIEFLY "}"),
     .checkpoint = "t5"},
    {.options = AS_PUBLISHED(
         "{\"method\": \"hia_t5\", \"pretrained\": \"tiny\", \"max_tokens\": 6, "
         "\"max_label_tokens\": 4, \"tuned_layers\": 1, \"audit_rows\": 1, " BRIEFLY "}"),
     .checkpoint = "flan-t5"},
    {.checkpoint = "distilbert"},
    {.checkpoint = "roberta"},
    {.checkpoint = "xlnet"},
    {.checkpoint = "t5"},
    {.checkpoint = "modernbert"},
    {.checkpoint = TINY_SENTENCE_TYPE},
    {.options = ALONE("{\"pretrained\": \"tiny\", \"max_tokens\": 6, \"leaf_size\": 3}"),
     .checkpoint = "bert",
     .has_unlabelled = true},
    {.options = "{\"threads\": 1}", .has_fields = true},
    {.options = "{\"threads\": 1, " SHARED_ROWS "}", .is_rescored = true},
};

Topics make_small_topics(MlcArena *arena)
{
    Topics topics = make_topics(arena, 12, 5, 1);
    static const MlcText title = {"\u00C9t\u00E9", 5};
    topics.rows[0].input.titles = &title;
    topics.rows[0].input.title_count = 1;
    topics.rows[1].labels = &title;
    topics.rows[1].label_count = 1;
    static const MlcText heading = {"f0", 2};
    topics.rows[3].labels = &heading;
    topics.rows[3].label_count = 1;
    topics.rows[10].split = MLC_SPLIT_VALIDATION;
    topics.rows[11].split = MLC_SPLIT_TEST;
    add_taxonomy(arena, &topics);
    topics.taxa[topics.taxon_count++] = (MlcTaxon){mlc_text("gone"), mlc_text(""), .name = title,
                                                   .replaced_by = mlc_text("renamed")};
    return topics;
}

Topics topics_for(MlcArena *arena, const Specimen *specimen)
{
    Topics topics = specimen->is_rescored ? make_named_topics(arena) : make_small_topics(arena);
    if (specimen->is_rescored)
        pair_two_labels(&topics);
    for (uint32_t i = 0; specimen->has_fields && i < topics.row_count; i++)
        topics.rows[i].input = make_object_topics(arena, i + 1, 5).rows[i].input;
    if (specimen->checkpoint)
        add_pretrained(arena, &topics, specimen->checkpoint);
    if (specimen->has_unlabelled) {
        topics.unlabelled_count = 4;
        topics.unlabelled = make_topics(arena, topics.unlabelled_count, 5, 2).rows;
    }
    return topics;
}

MlcText make_specimen(MlcArena *arena, const Specimen *specimen)
{
    Topics topics = topics_for(arena, specimen);
    if (!specimen->options)
        return (MlcText){topics.pretrained.image, topics.pretrained.bytes};
    MlcTrained trained = train(arena, &topics, specimen->options);
    return (MlcText){(const char *)trained.image, trained.image_bytes};
}
