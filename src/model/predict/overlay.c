#include "model/predict/overlay.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "labels/finder.h"
#include "model/learn/blend.h"
#include "model/predict/open_model.h"
#include "sparse/dense.h"
#include "text/words.h"

struct MlcOverlay {
    MlcRelabellingList relabellings;
    bool has_new_relabellings;
    uint64_t numbering;
    MlcArena *labels_arena; /* for the current dictionary and hierarchy */

    MlcMember *embedder; /* the first member with embeddings, or NULL */
    MlcEmbeddingSpace spaces[MLC_EMBEDDING_KINDS];
    float *directions[MLC_EMBEDDING_KINDS];

    MlcExampleSet set;
    MLC_VECTOR(MlcLabelUse) settled; /* by label of the set: its use when last settled */
    MlcExampleSearch *search;        /* made for the first example */
    MlcBlender blender;
    MlcIds rivals;
};

static bool find_embedder(MlcModel *model, MlcOverlay *overlay)
{
    for (uint32_t i = model->ensemble.member_count; i-- > 0;) {
        if (model->ensemble.members[i].abilities & MLC_HAS_DIRECTIONS)
            overlay->embedder = &model->ensemble.members[i];
    }
    for (int kind = 0; overlay->embedder && kind < MLC_EMBEDDING_KINDS; kind++) {
        overlay->spaces[kind] = overlay->embedder->method->space(overlay->embedder->view, kind);
        overlay->set.widths[kind] = overlay->spaces[kind].width;
        overlay->directions[kind] = MLC_NEW(model->arena, float, overlay->spaces[kind].width);
        if (!overlay->directions[kind])
            return false;
    }
    return true;
}

static MlcOverlay *overlay_of(MlcModel *model)
{
    if (model->overlay)
        return model->overlay;
    MlcArena *arena = model->arena;
    MlcOverlay *overlay = MLC_NEW(arena, MlcOverlay, 1);
    if (!overlay || !mlc_model_check_labels(model, arena->ctx) || !find_embedder(model, overlay))
        return NULL;
    overlay->labels_arena = mlc_child_arena(arena);
    if (!overlay->labels_arena)
        return NULL;
    overlay->set.arena = overlay->set.labels.arena = arena;
    overlay->blender =
        (MlcBlender){&overlay->set, &model->dictionary, model->header->training_rows,
                     model->calibration && model->calibration->is_single_label, .arena = arena};
    return model->overlay = overlay;
}

bool mlc_model_set_relabellings(MlcModel *model, MlcRelabellings relabellings)
{
    if (!model->overlay && relabellings.count == 0)
        return true;
    MlcOverlay *overlay = overlay_of(model);
    if (!overlay)
        return false;
    MlcRelabellingList *list = &overlay->relabellings;
    while (list->count > 0) {
        const MlcRelabelling *old = &list->items[--list->count];
        mlc_free(model->arena, (void *)old->label.bytes);
        mlc_free(model->arena, (void *)old->new_label.bytes);
    }
    overlay->has_new_relabellings = true;
    for (size_t i = 0; i < relabellings.count; i++) {
        if (!mlc_poll_at(model->arena->ctx, i) ||
            !mlc_add_relabelling(model->arena, list, relabellings.items[i]))
            return false;
    }
    return true;
}

/* Sets overlay->directions[kind] to the embedding of the text, before it is centred. */
static bool embed(MlcOverlay *overlay, MlcText text, MlcEmbeddingKind kind)
{
    MlcMember *member = overlay->embedder;
    return member->method->read(member->view, text, &member->tokens) &&
           member->method->embed_as(member->view, &member->tokens, kind, overlay->directions[kind]);
}

/* An encoding is the hash of an encoder, and then the floats of an embedding. */
static size_t encoding_bytes(const MlcEmbeddingSpace *space)
{
    return sizeof(space->encoder) + space->width * sizeof(float);
}

bool mlc_encode_example(MlcModel *model, MlcArena *arena, MlcText body, MlcText *encoding)
{
    MlcOverlay *overlay = overlay_of(model);
    *encoding = (MlcText){0};
    if (!overlay || overlay->set.widths[MLC_ENCODER_EMBEDDING] == 0)
        return overlay != NULL;
    const MlcEmbeddingSpace *space = &overlay->spaces[MLC_ENCODER_EMBEDDING];
    char *bytes = mlc_alloc(arena, encoding_bytes(space), 1);
    if (!bytes || !embed(overlay, body, MLC_ENCODER_EMBEDDING))
        return false;
    memcpy(bytes, &space->encoder, sizeof(space->encoder));
    memcpy(bytes + sizeof(space->encoder), overlay->directions[MLC_ENCODER_EMBEDDING],
           space->width * sizeof(float));
    *encoding = (MlcText){bytes, encoding_bytes(space)};
    return true;
}

static bool is_own_encoding(const MlcOverlay *overlay, MlcText encoding)
{
    const MlcEmbeddingSpace *space = &overlay->spaces[MLC_ENCODER_EMBEDDING];
    return encoding.length == encoding_bytes(space) && mlc_load64(encoding.bytes) == space->encoder;
}

/* Every connection reads every example, so this must never run the encoder. */
static bool find_direction(MlcOverlay *overlay, MlcText text, MlcText encoding,
                           MlcEmbeddingKind kind, const float **found)
{
    const MlcEmbeddingSpace *space = &overlay->spaces[kind];
    float *direction = overlay->directions[kind];
    if (space->width == 0 || (kind == MLC_ENCODER_EMBEDDING && !is_own_encoding(overlay, encoding)))
        return true;
    if (kind == MLC_ENCODER_EMBEDDING)
        memcpy(direction, encoding.bytes + sizeof(space->encoder), space->width * sizeof(float));
    else if (!embed(overlay, text, kind))
        return false;
    mlc_direction_from(space->centre, direction, space->width, direction);
    *found = direction;
    return true;
}

/* Leaves its words in model->own_words. */
static bool read_example(MlcModel *model, const MlcExample *example, MlcText *body)
{
    return mlc_poll(model->arena->ctx) && mlc_check_example(model->arena->ctx, example) &&
           mlc_model_input_text(model, &(MlcInput){.body = example->body}, body) &&
           mlc_read_words(&model->own_words, *body);
}

bool mlc_renew_encoding(MlcModel *model, MlcArena *arena, const MlcExample *example,
                        MlcText *encoding)
{
    MlcOverlay *overlay = overlay_of(model);
    MlcText body;
    *encoding = (MlcText){0};
    if (!overlay || overlay->set.widths[MLC_ENCODER_EMBEDDING] == 0 ||
        is_own_encoding(overlay, example->encoding))
        return overlay != NULL;
    if (!read_example(model, example, &body))
        return false;
    uint64_t hash = mlc_example_hash(mlc_exact_key(&model->own_words), example);
    return mlc_has_learnt_example(&model->learnt, hash) ||
           mlc_encode_example(model, arena, body, encoding);
}

static bool start_search(const MlcModel *model, MlcOverlay *overlay)
{
    overlay->search = MLC_NEW(model->arena, MlcExampleSearch, 1);
    if (overlay->search)
        mlc_start_bag_maker(&overlay->search->maker, &model->familiarity,
                            model->header->training_rows);
    return overlay->search != NULL;
}

bool mlc_model_add_example(MlcModel *model, const MlcExample *example)
{
    MlcOverlay *overlay = overlay_of(model);
    MlcText body;
    if (!overlay || !read_example(model, example, &body))
        return false;
    /* This version may stop reading before the first word. */
    if (model->own_words.list.count == 0)
        return true;
    MlcExampleText text = {.key = mlc_exact_key(&model->own_words)};
    if (mlc_has_learnt_example(&model->learnt, mlc_example_hash(text.key, example)))
        return mlc_insert_example(&overlay->set, example, &text);

    MlcBag bag;
    if (!overlay->search && !start_search(model, overlay))
        return false;
    mlc_make_bag(&overlay->search->maker, &model->own_words, &bag);
    text.bag = &bag;
    for (int kind = 0; kind < MLC_EMBEDDING_KINDS; kind++) {
        if (!find_direction(overlay, body, example->encoding, kind, &text.directions[kind]))
            return false;
    }
    return mlc_insert_example(&overlay->set, example, &text);
}

bool mlc_model_remove_example(MlcModel *model, int64_t number)
{
    return !model->overlay || mlc_delete_example(&model->overlay->set, number);
}

/* Whether the examples have brought or taken away a label that the version lacks. */
static bool has_other_labels(const MlcModel *model)
{
    const MlcOverlay *overlay = model->overlay;
    const MlcExampleSet *set = &overlay->set;
    bool differs = false;
    for (size_t i = 0; i < set->changed_labels.count && !differs; i++) {
        uint32_t label = set->changed_labels.items[i];
        differs =
            (set->uses.items[label].examples > 0) != (overlay->settled.items[label].examples > 0) &&
            mlc_dictionary_find(&model->stored.dictionary, set->labels.labels.items[label]) ==
                MLC_NO_ID;
    }
    return differs;
}

static bool renumber_labels(MlcModel *model)
{
    MlcOverlay *overlay = model->overlay;
    const MlcExampleSet *set = &overlay->set;
    MLC_SCRATCH(scratch, model->arena->ctx);
    MLC_VECTOR(MlcText) used = {0};
    for (size_t label = 0; label < set->labels.labels.count; label++) {
        overlay->settled.items[label] = (MlcLabelUse){0};
        if (set->uses.items[label].examples > 0 &&
            !MLC_PUSH(&scratch, &used, set->labels.labels.items[label]))
            return false;
    }
    MlcRelabelled current;
    mlc_arena_release(overlay->labels_arena);
    if (!mlc_relabel(overlay->labels_arena, &model->stored.dictionary, &model->stored.hierarchy,
                     mlc_model_relabellings(model), used.items, used.count, &current))
        return false;
    model->dictionary = current.dictionary;
    model->hierarchy = current.hierarchy;
    model->renumbered = current.renumbered;
    MlcIds *counts = &overlay->blender.new_examples;
    for (size_t label = 0; label < counts->capacity; label++)
        counts->items[label] = 0;
    overlay->has_new_relabellings = false;
    overlay->numbering++;
    return true;
}

/* Brings the blender's number and count of one of the set's labels up to date. */
static bool settle_label(MlcOverlay *overlay, MlcLabelFinder *finder, uint32_t label)
{
    MlcLabelUse *use = &overlay->set.uses.items[label], *settled = &overlay->settled.items[label];
    uint32_t *current = &overlay->blender.current.items[label];
    MlcFoundLabel found = {.label = MLC_NO_ID};
    if (settled->examples == 0) {
        if (use->examples > 0 &&
            !mlc_find_label(finder, overlay->set.labels.labels.items[label], &found))
            return false;
        *current = found.label;
    }
    if (*current != MLC_NO_ID)
        overlay->blender.new_examples.items[*current] += use->new_examples - settled->new_examples;
    use->is_changed = false;
    *settled = *use;
    return mlc_poll_at(overlay->set.arena->ctx, label);
}

bool mlc_model_settle(MlcModel *model)
{
    MlcOverlay *overlay = model->overlay;
    if (!overlay)
        return true;
    MlcArena *arena = model->arena;
    MlcExampleSet *set = &overlay->set;
    MlcBlender *blender = &overlay->blender;
    size_t label_count = set->labels.labels.count;
    if (!MLC_RESERVE(arena, &overlay->settled, label_count) ||
        !MLC_RESERVE(arena, &blender->current, label_count))
        return false;
    bool renumbers = overlay->has_new_relabellings || has_other_labels(model);
    if ((renumbers && !renumber_labels(model)) ||
        !MLC_RESERVE(arena, &blender->new_examples, model->dictionary.count) ||
        !MLC_RESERVE(arena, &blender->labels, model->dictionary.count))
        return false;

    MLC_SCRATCH(scratch, arena->ctx);
    MlcLabelFinder finder = mlc_label_finder(&scratch, &model->dictionary);
    for (uint32_t i = 0; i < (renumbers ? label_count : set->changed_labels.count); i++) {
        if (!settle_label(overlay, &finder, renumbers ? i : set->changed_labels.items[i]))
            return false;
    }
    set->changed_labels.count = 0;
    return true;
}

MlcModel *mlc_model_open_overlaid(MlcArena *arena, const void *image, size_t bytes,
                                  MlcRelabellings relabellings, MlcLearntExamples examples)
{
    MlcModel *model = mlc_model_open(arena, image, bytes);
    if (!model || !mlc_model_set_relabellings(model, relabellings))
        return NULL;
    for (size_t i = 0; i < examples.count; i++) {
        if (!mlc_model_add_example(model, &examples.items[i]))
            return NULL;
    }
    return mlc_model_settle(model) ? model : NULL;
}

MlcModel *mlc_model_open_relabelled(MlcArena *arena, const void *image, size_t bytes,
                                    MlcRelabellings relabellings)
{
    return mlc_model_open_overlaid(arena, image, bytes, relabellings, (MlcLearntExamples){0});
}

uint64_t mlc_model_numbering(const MlcModel *model)
{
    return model->overlay ? model->overlay->numbering : 0;
}

MlcRelabellings mlc_model_relabellings(const MlcModel *model)
{
    const MlcOverlay *overlay = model->overlay;
    return overlay ? (MlcRelabellings){overlay->relabellings.items, overlay->relabellings.count}
                   : (MlcRelabellings){0};
}

uint32_t mlc_model_example_count(const MlcModel *model)
{
    return model->overlay ? model->overlay->set.count : 0;
}

uint32_t mlc_model_new_example_count(const MlcModel *model)
{
    return model->overlay ? model->overlay->set.new_count : 0;
}

bool mlc_is_example(const MlcModel *model, const MlcTokens *words)
{
    return model->overlay && mlc_example_with_key(&model->overlay->set, mlc_exact_key(words));
}

/* Labels that were merged exclude each other, or else are taken to be independent. */
static bool renumber_answer(MlcModel *model)
{
    MlcCandidates *labels = &model->labels;
    MlcIds *places = &model->answerer.places;
    size_t kept = 0;
    if (!MLC_RESERVE(model->arena, places, model->dictionary.count))
        return false;
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate label = {model->renumbered[labels->items[i].id], labels->items[i].log_score};
        if (label.id == MLC_NO_ID)
            continue;
        if (places->items[label.id] == 0) {
            labels->items[kept++] = label;
            places->items[label.id] = (uint32_t)kept;
            continue;
        }
        MlcCandidate *first = &labels->items[places->items[label.id] - 1];
        double a = mlc_score(*first), b = mlc_score(label);
        double sum = a + b - (model->overlay->blender.is_single_label ? 0 : a * b);
        first->log_score = fmaxf(first->log_score, (float)log(fmin(sum, 1 - FLT_EPSILON)));
    }
    labels->count = kept;
    for (size_t i = 0; i < kept; i++)
        places->items[labels->items[i].id] = 0;
    mlc_sort_candidates(labels->items, kept);
    return true;
}

static bool blend_nearest(MlcModel *model)
{
    MlcOverlay *overlay = model->overlay;
    const MlcShortlist *shortlist = &model->shortlist;
    const MlcMember *embedder = overlay->embedder;
    MlcExampleQuery query = {.words = model->words};
    MlcNearestExamples nearest;
    if (embedder)
        query.direction = embedder->method->last_direction(embedder->view, &query.kind);
    if (!mlc_find_nearest_examples(overlay->search, &overlay->set, query, &nearest) ||
        !MLC_RESERVE(model->arena, &overlay->rivals, shortlist->usual_count))
        return false;
    MlcList rivals = {overlay->rivals.items, 0};
    for (size_t i = 0; i < shortlist->usual_count; i++) {
        uint32_t label = mlc_current_label(model, shortlist->candidates.items[i].id);
        if (label != MLC_NO_ID)
            overlay->rivals.items[rivals.count++] = label;
    }
    if (mlc_takeover(&nearest) > 0.5F)
        model->example_match = MLC_NEAR_EXAMPLE_RULES;
    return mlc_blend_examples(&overlay->blender, &nearest, rivals, &model->labels);
}

bool mlc_apply_overlay(MlcModel *model)
{
    MlcOverlay *overlay = model->overlay;
    model->example_match = MLC_NO_EXAMPLE_RULES;
    if (model->renumbered && !renumber_answer(model))
        return false;
    if (overlay->set.count == 0 || model->words->list.count == 0)
        return true;
    const MlcHeldExample *own = mlc_example_with_key(&overlay->set, mlc_exact_key(model->words));
    if (!own)
        return overlay->set.new_count == 0 || blend_nearest(model);
    model->example_match = MLC_TEXT_IS_EXAMPLE;
    return mlc_follow_example(&overlay->blender, own, &model->labels);
}
