/* Opens a model, and answers what needs no prediction. */
#include "model/open_model.h"

static bool read_header(const MlcImageReader *reader, MlcModel *model)
{
    const MlcModelHeader *header = mlc_read_exact(reader, "model", 0, sizeof(*header), 1);
    model->header = header;
    if (!header)
        return false;
    return (header->max_chars >= 1 && header->max_chars <= MLC_MAX_CHARS &&
            header->candidates >= MLC_MIN_CANDIDATES && header->candidates <= MLC_MAX_CANDIDATES) ||
           MLC_DAMAGED(reader->run, "model");
}

static bool read_rescoring(const MlcImageReader *reader, MlcModel *model)
{
    if (!mlc_has_section(reader, "rescoring"))
        return true;
    model->rescoring = mlc_read_exact(reader, "rescoring", 0, sizeof(MlcRescoringHeader), 1);
    model->evidence = mlc_open_evidence(model->arena, reader, &model->dictionary, &model->hierarchy,
                                        model->header->candidates);
    if (!model->rescoring || !model->evidence)
        return false;
    if (!model->rescoring->has_network)
        return true;
    model->network = mlc_read_exact(reader, "network", 0, sizeof(MlcNetwork), 1);
    return model->network && (!reader->untrusted || mlc_network_is_valid(model->network) ||
                              MLC_DAMAGED(reader->run, "network"));
}

/* The filler's ids need no check: out of order, they would only be missed. */
static bool read_calibration(const MlcImageReader *reader, MlcModel *model)
{
    if (!mlc_has_section(reader, "calibration"))
        return true;
    model->calibration = mlc_read_exact(reader, "calibration", 0, sizeof(MlcCalibration), 1);
    model->filler.ids = mlc_read_array(reader, "filler", 0, sizeof(uint64_t), &model->filler.count);
    return model->calibration && model->filler.ids &&
           (mlc_calibration_is_valid(model->calibration) ||
            MLC_DAMAGED(reader->run, "calibration"));
}

static MlcModel *open_model(MlcArena *arena, const void *image, size_t bytes, bool untrusted)
{
    MlcImageReader reader;
    MlcModel *model = MLC_NEW(arena, MlcModel, 1);
    if (!model || !mlc_open_image(arena->run, image, bytes, untrusted, &reader) ||
        !read_header(&reader, model))
        return NULL;
    model->arena = model->words.arena = arena;
    model->answerer =
        (MlcAnswerer){.arena = arena,
                      .hierarchy = &model->hierarchy,
                      .rows_carry_ancestors = model->header->rows_carry_ancestors != 0,
                      .summed_labels = model->header->candidates};
    if (mlc_is_checkpoint(model))
        return mlc_open_as_checkpoint(&reader, model) ? model : NULL;
    bool opened = mlc_read_dictionary(&reader, &model->dictionary) &&
                  mlc_read_hierarchy(&reader, model->dictionary.count, &model->hierarchy) &&
                  mlc_open_ensemble(arena, &reader, model->dictionary.count, &model->ensemble) &&
                  read_rescoring(&reader, model) && read_calibration(&reader, model);
    model->generates_tags = mlc_has_section(&reader, "tags.generated");
    return opened ? model : NULL;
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
    return model->ensemble.members[0].method->name;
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
        if (!mlc_poll_at(model->arena->run, i) ||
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
