#include "model/predict/model.h"

#include "methods/pretrained/pretrained.h"
#include "model/predict/open_model.h"

static bool read_header(const MlcImageReader *reader, MlcModel *model)
{
    const MlcModelHeader *header = mlc_read_exact(reader, "model", 0, sizeof(*header), 1);
    model->header = header;
    if (!header)
        return false;
    return (header->max_chars >= 1 && header->max_chars <= MLC_MAX_CHARS &&
            header->candidates >= MLC_MIN_CANDIDATES && header->candidates <= MLC_MAX_CANDIDATES) ||
           MLC_DAMAGED(reader->ctx, "model");
}

static bool read_reranker(const MlcImageReader *reader, MlcModel *model)
{
    if (!mlc_has_section(reader, "evidence"))
        return true;
    const MlcMember *first = &model->ensemble.members[0];
    MlcIndexOwner owner = {&model->stored.dictionary, &model->stored.hierarchy,
                           model->header->candidates, first->method, first->view};
    model->feature_index = mlc_open_feature_index(model->arena, reader, owner);
    if (!model->feature_index || !mlc_has_section(reader, "network"))
        return model->feature_index != NULL;
    model->reranker = mlc_read_exact(reader, "network", 0, sizeof(MlcReranker), 1);
    return model->reranker && (!reader->untrusted || mlc_reranker_is_valid(model->reranker) ||
                               MLC_DAMAGED(reader->ctx, "network"));
}

static bool read_calibration(const MlcImageReader *reader, MlcModel *model)
{
    if (!mlc_has_section(reader, "probabilities")) {
        if (!mlc_read_scoring_v1(reader, &model->v1))
            return false;
        model->cut_offs = model->v1.calibration ? &model->v1.calibration->cut_offs : NULL;
        return true;
    }
    model->calibration = mlc_read_exact(reader, "probabilities", 0, sizeof(MlcCalibration), 1);
    if (!model->calibration)
        return false;
    if (!mlc_calibration_is_valid(model->calibration))
        return MLC_DAMAGED(reader->ctx, "probabilities");
    model->cut_offs = &model->calibration->cut_offs;
    model->answerer.exclusion = model->calibration->exclusion;
    return mlc_read_familiarity(reader, &model->familiarity) &&
           mlc_read_overlap(reader, &model->overlap);
}

static bool open_as_pretrained(const MlcImageReader *reader, MlcModel *model)
{
    MlcImageReader member_reader = *reader;
    member_reader.member = model->ensemble.member_count = 1;
    model->ensemble.members[0] = (MlcMember){
        .method = &mlc_pretrained_method,
        .view = mlc_pretrained_method.open(model->arena, &member_reader, 0),
        .abilities = mlc_pretrained_method.abilities,
        .tokens.arena = model->arena,
    };
    return model->ensemble.members[0].view != NULL;
}

bool mlc_model_check_labels(const MlcModel *model, MlcContext *ctx)
{
    return !mlc_is_pretrained(model) ||
           MLC_FAIL(ctx, MLC_UNSUPPORTED,
                    "It serves mlc_tokens and mlc_embed. To get labels, train a model that names "
                    "it in the option \"pretrained\".",
                    "the model is a pretrained model, which has no labels");
}

static MlcModel *open_model(MlcArena *arena, const void *image, size_t bytes, bool untrusted)
{
    MlcImageReader reader;
    MlcModel *model = MLC_NEW(arena, MlcModel, 1);
    if (!model || !mlc_open_image(arena->ctx, image, bytes, untrusted, &reader) ||
        !read_header(&reader, model))
        return NULL;
    model->arena = arena;
    model->reads_literally = mlc_reads_literally(&reader);
    model->own_words = mlc_tokens_for(arena, &reader);
    model->objects = (MlcObjectReader){
        .arena = arena, .schema = &model->schema, .max_chars = model->header->max_chars};
    model->answerer =
        (MlcAnswerer){.arena = arena,
                      .hierarchy = &model->hierarchy,
                      .rows_carry_ancestors = model->header->rows_carry_ancestors != 0,
                      .summed_labels = model->header->candidates};
    if (mlc_is_pretrained(model))
        return open_as_pretrained(&reader, model) ? model : NULL;
    if (!mlc_read_schema(&reader, &model->schema) ||
        !mlc_read_dictionary(&reader, &model->dictionary, &model->stored.former) ||
        !mlc_read_hierarchy(&reader, model->dictionary.count, &model->hierarchy))
        return NULL;
    model->stored.dictionary = model->dictionary;
    model->stored.hierarchy = model->hierarchy;
    bool opened = mlc_open_ensemble(arena, &reader, model->dictionary.count, &model->ensemble) &&
                  read_reranker(&reader, model) && read_calibration(&reader, model) &&
                  mlc_read_learnt_texts(&reader, model->dictionary.count, &model->learnt);
    model->generates_tags = mlc_has_section(&reader, "tags.generated");
    return opened ? model : NULL;
}

bool mlc_model_verify(MlcContext *ctx, const void *image, size_t bytes)
{
    MLC_SCRATCH(scratch, ctx);
    return open_model(&scratch, image, bytes, true) != NULL;
}

MlcModel *mlc_model_open(MlcArena *arena, const void *image, size_t bytes)
{
    return open_model(arena, image, bytes, false);
}

size_t mlc_model_max_chars(const MlcModel *model)
{
    return model->header->max_chars;
}

static inline bool read_input(MlcModel *model, const MlcInput *input, bool is_strict, MlcText *body)
{
    *body = input->body;
    bool is_object = mlc_is_object(*body);
    if ((!is_object || mlc_is_pretrained(model)) &&
        !mlc_input_text(model->arena, input, model->header->max_chars, model->reads_literally,
                        &model->visible, body))
        return false;
    if (mlc_is_pretrained(model) || (!is_object && model->schema.count == 0))
        return true;
    model->objects.is_strict = is_strict;
    return mlc_read_source(&model->objects, *body, body);
}

bool mlc_model_input_text(MlcModel *model, const MlcInput *input, MlcText *body)
{
    return read_input(model, input, true, body);
}

bool mlc_model_stored_text(MlcModel *model, MlcText stored, MlcText *body)
{
    return read_input(model, &(MlcInput){.body = mlc_field_source(stored)}, false, body);
}

const MlcSchema *mlc_model_schema(const MlcModel *model)
{
    return &model->schema;
}

const char *mlc_model_method(const MlcModel *model)
{
    return model->ensemble.members[0].method->name;
}

uint64_t mlc_model_training_rows(const MlcModel *model)
{
    return model->header->training_rows;
}

/* A model of 1.0.0 lists no texts, and always had such rows. */
bool mlc_model_had_labelled_rows(const MlcModel *model)
{
    return !model->learnt.hashes || model->learnt.hash_count > 0;
}

double mlc_model_max_precision(const MlcModel *model)
{
    return model->calibration ? mlc_highest_precision(&model->calibration->cut_offs) : 1;
}

const char *mlc_model_label_separator(const MlcModel *model)
{
    return model->dictionary.list_separator;
}

uint32_t mlc_model_label_count(const MlcModel *model)
{
    return model->dictionary.count;
}

MlcText mlc_model_label(const MlcModel *model, uint32_t label)
{
    return mlc_dictionary_label(&model->dictionary, label);
}

uint32_t mlc_model_label_support(const MlcModel *model, uint32_t label)
{
    return model->dictionary.support[label];
}

uint32_t mlc_model_find_label(const MlcModel *model, MlcText label)
{
    return mlc_dictionary_find(&model->dictionary, label);
}

MlcList mlc_model_label_parents(const MlcModel *model, uint32_t label)
{
    return mlc_parents(&model->hierarchy, label);
}

/* Tokens are shown composed, as text usually is. The bytes may still move, so only lengths are set.
 */
static bool add_spelling(MlcModel *model, const MlcToken *token)
{
    MlcText composed;
    return mlc_normalize(model->arena, mlc_spelling(&model->ensemble.members[0].tokens, token),
                         &model->unicode, &composed) &&
           mlc_append_text(model->arena, &model->spelling_bytes, composed) &&
           MLC_PUSH(model->arena, &model->spellings, (MlcText){NULL, composed.length});
}

bool mlc_model_tokens(MlcModel *model, MlcText body, const MlcText **tokens, size_t *count)
{
    model->spellings.count = model->spelling_bytes.count = 0;
    MlcMember *first = &model->ensemble.members[0];
    if (!first->method->read(first->view, mlc_readable_part(model, body), &first->tokens))
        return false;
    for (size_t i = 0; i < first->tokens.list.count; i++) {
        if (!mlc_poll_at(model->arena->ctx, i) ||
            !add_spelling(model, &first->tokens.list.items[i]))
            return false;
    }
    const char *next = (const char *)model->spelling_bytes.items;
    for (size_t i = 0; i < model->spellings.count; i++) {
        model->spellings.items[i].bytes = next;
        next += model->spellings.items[i].length;
    }
    *tokens = model->spellings.items;
    *count = model->spellings.count;
    return true;
}
