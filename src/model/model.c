#include "model/model.h"

#include <math.h>

#include "labels/dictionary.h"
#include "labels/spelling.h"
#include "methods/method.h"
#include "model/header.h"

/* Just under the score of a margin of 0 in a leaf that is certain. */
#define TAG_CUT_OFF 0.35
#define MOST_TAGS 24

struct MlcModel {
    MlcArena *arena;
    const MlcModelHeader *header;
    MlcDictionary dictionary;
    const MlcMethod *method;
    MlcView *view;

    MlcTokens tokens;
    MlcCandidates candidates;
    MLC_VECTOR(MlcText) spellings;
    MlcBytes spelling_bytes;
    MlcUnicodeBuffer unicode;
};

static bool read_header(const MlcImageReader *reader, MlcModel *model)
{
    const MlcModelHeader *header = mlc_read_exact(reader, "model", 0, sizeof(*header), 1);
    model->header = header;
    if (!header)
        return false;
    return (header->max_chars >= 1 && header->max_chars <= MLC_MAX_CHARS &&
            header->training_rows >= 1 && header->member_count == 1) ||
           MLC_DAMAGED(reader->run, "model");
}

static bool read_member(const MlcImageReader *reader, MlcModel *model)
{
    const char *name = mlc_read_exact(reader, "method", 0, 1, MLC_METHOD_NAME_BYTES);
    if (!name)
        return false;
    if (name[MLC_METHOD_NAME_BYTES - 1] != '\0' || !mlc_is_valid_text(mlc_text(name)))
        return MLC_DAMAGED(reader->run, "method");
    model->method = mlc_find_method(name);
    if (!model->method)
        return MLC_FAIL(reader->run, MLC_UNSUPPORTED, "Install a newer release of mlcseq.",
                        "the model's method \"%s\" is unknown", name);
    model->view = model->method->open(model->arena, reader, model->dictionary.count);
    return model->view != NULL;
}

static MlcModel *open_model(MlcArena *arena, const void *image, size_t bytes, bool untrusted)
{
    MlcImageReader reader;
    MlcModel *model = MLC_NEW(arena, MlcModel, 1);
    if (!model || !mlc_open_image(arena->run, image, bytes, untrusted, &reader) ||
        !read_header(&reader, model) || !mlc_read_dictionary(&reader, &model->dictionary))
        return NULL;
    model->arena = model->tokens.arena = arena;
    reader.member = MLC_FIRST_MEMBER;
    return read_member(&reader, model) ? model : NULL;
}

bool mlc_model_verify(MlcRun *run, const void *image, size_t bytes)
{
    MLC_SCRATCH(scratch, run);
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

const char *mlc_model_method(const MlcModel *model)
{
    return model->method->name;
}

uint64_t mlc_model_training_rows(const MlcModel *model)
{
    return model->header->training_rows;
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

/* A label that the model lacks is passed over: the next version may have it, or the last had. */
static bool mark_labels(const MlcModel *model, MlcArena *arena, MlcStringList labels, bool value,
                        bool *eligible)
{
    MLC_SCRATCH(scratch, arena->run);
    MlcUnicodeBuffer buffer = {0};
    for (size_t i = 0; labels.items && i < labels.count; i++) {
        MlcText label;
        if (!mlc_poll_at(arena->run, i) ||
            !mlc_clean_label(&scratch, labels.items[i], &buffer, &label))
            return false;
        uint32_t id = mlc_model_find_label(model, label);
        if (id != MLC_NO_ID)
            eligible[id] = value;
    }
    return true;
}

bool mlc_model_bind_options(const MlcModel *model, MlcArena *arena,
                            const MlcGivenCallOptions *given, MlcCallOptions *options)
{
    *options = (MlcCallOptions){.beam = given->beam, .min_score = given->min_score};
    if (!given->allow.items && !given->deny.items)
        return true;
    bool *eligible = MLC_NEW(arena, bool, model->dictionary.count);
    if (!eligible)
        return false;
    if (!given->allow.items)
        memset(eligible, true, model->dictionary.count);
    options->eligible = eligible;
    return mark_labels(model, arena, given->allow, true, eligible) &&
           mark_labels(model, arena, given->deny, false, eligible);
}

bool mlc_model_parse_options(const MlcModel *model, MlcArena *arena, const char *options_json,
                             MlcCallOptions *options)
{
    MlcGivenCallOptions given;
    MlcOptionGroup group = {mlc_call_options, &given};
    mlc_default_options(group);
    return mlc_parse_options(arena, options_json, &group, 1) &&
           mlc_model_bind_options(model, arena, &given, options);
}

double mlc_score(MlcCandidate candidate)
{
    return exp((double)candidate.log_score);
}

static bool read_body(MlcModel *model, MlcText body)
{
    body.length = mlc_text_prefix(body, model->header->max_chars);
    return model->method->read(model->view, body, &model->tokens);
}

static bool rank(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                 bool (*score)(MlcView *, const MlcScoreRequest *, MlcCandidates *),
                 MlcRanking *ranking)
{
    MlcScoreRequest request = {&model->tokens, k, (uint32_t)options->beam, options->eligible};
    if (!read_body(model, body) || !score(model->view, &request, &model->candidates))
        return false;
    *ranking = (MlcRanking){model->candidates.items, model->candidates.count};
    while (options->min_score > 0 && ranking->count > 0 &&
           mlc_score(ranking->items[ranking->count - 1]) < options->min_score)
        ranking->count--;
    return true;
}

bool mlc_model_predict(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                       MlcRanking *labels)
{
    return rank(model, body, k, options, model->method->score, labels);
}

bool mlc_model_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                    MlcRanking *labels)
{
    MlcCallOptions cut = *options;
    cut.min_score = options->min_score > 0 ? options->min_score : TAG_CUT_OFF;
    return mlc_model_predict(model, body, MOST_TAGS, &cut, labels);
}

bool mlc_model_rank_clusters(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options, MlcRanking *clusters)
{
    if (!model->method->rank_clusters)
        return MLC_FAIL(model->arena->run, MLC_UNSUPPORTED, "Use a model of the method linear.",
                        "the method %s has no label clusters", model->method->name);
    return rank(model, body, k, options, model->method->rank_clusters, clusters);
}

const uint32_t *mlc_model_cluster_labels(const MlcModel *model, uint32_t cluster, size_t *count)
{
    MlcList labels = model->method->cluster_labels(model->view, cluster);
    *count = labels.count;
    return labels.ids;
}

/* Tokens are shown composed, as text usually is. The bytes may still move, so only lengths are set.
 */
static bool add_spelling(MlcModel *model, const MlcToken *token)
{
    MlcBytes *bytes = &model->spelling_bytes;
    MlcText composed;
    if (!mlc_normalize(model->arena, mlc_spelling(&model->tokens, token), MLC_FORM_NFC,
                       &model->unicode, &composed) ||
        !MLC_RESERVE(model->arena, bytes, bytes->count + composed.length))
        return false;
    memcpy(bytes->items + bytes->count, composed.bytes, composed.length);
    bytes->count += composed.length;
    return MLC_PUSH(model->arena, &model->spellings, (MlcText){NULL, composed.length});
}

bool mlc_model_tokens(MlcModel *model, MlcText body, const MlcText **tokens, size_t *count)
{
    model->spellings.count = model->spelling_bytes.count = 0;
    if (!read_body(model, body))
        return false;
    for (size_t i = 0; i < model->tokens.list.count; i++) {
        if (!mlc_poll_at(model->arena->run, i) ||
            !add_spelling(model, &model->tokens.list.items[i]))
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
