#include "pg/support/server.h"

#include "lib/ilist.h"

#include "model/predict/call_options.h"
#include "pg/cache/cache.h"
#include "pg/cache/open_model.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"

/* A mapping is cheap, but it keeps the disk space of a dropped model from being freed. */
#define MAX_OPEN_MODELS 32

struct OpenModel {
    dlist_node by_last_use;
    StoredImage stored; /* the first version that it was opened for */
    void *image;
    int pins;
    /* Each is made at its first use, in a memory context of its own. */
    Predictor *predictor, *without_examples;
};

static dlist_head open_models = DLIST_STATIC_INIT(open_models); /* the last used comes first */
static int open_model_count;

uint64 open_model_changes;

static void discard_predictor(Predictor **predictor)
{
    if (*predictor)
        MemoryContextDelete((*predictor)->core->context);
    *predictor = NULL;
}

static void close_model(OpenModel *open)
{
    discard_predictor(&open->predictor);
    discard_predictor(&open->without_examples);
    image_unmap(open->image, open->stored.bytes);
    dlist_delete(&open->by_last_use);
    pfree(open);
    open_model_count--;
    open_model_changes++;
}

static OpenModel *least_recently_used(void)
{
    dlist_iter each;
    dlist_reverse_foreach(each, &open_models)
    {
        OpenModel *open = dlist_container(OpenModel, by_last_use, each.cur);
        if (open->pins == 0)
            return open;
    }
    return NULL;
}

/*
 * Each version's predictor holds all the model's examples. One that is still in use is made again
 * once. Returns whether any version is open.
 */
static bool discard_predictors_of(const char *name)
{
    bool is_open = false;
    dlist_iter each;
    dlist_foreach(each, &open_models)
    {
        OpenModel *open = dlist_container(OpenModel, by_last_use, each.cur);
        if (strcmp(open->stored.model.name, name) != 0)
            continue;
        is_open = true;
        if (open->pins == 0) {
            discard_predictor(&open->predictor);
            discard_predictor(&open->without_examples);
            open_model_changes++;
        }
    }
    return is_open;
}

static void make_room(const char *name)
{
    /* A pooled connection that follows a model's retraining lets go of its dropped versions. */
    if (discard_predictors_of(name))
        open_model_close_others(catalog_digests_in_use());

    OpenModel *unused = NULL;
    while (open_model_count >= MAX_OPEN_MODELS && (unused = least_recently_used()))
        close_model(unused);
}

static OpenModel *find_open(const StoredImage *stored)
{
    dlist_iter each;
    dlist_foreach(each, &open_models)
    {
        OpenModel *open = dlist_container(OpenModel, by_last_use, each.cur);
        if (digests_equal(&open->stored.digest, &stored->digest) &&
            is_same_model(&open->stored.row, &stored->row) &&
            open->stored.row.can_learn == stored->row.can_learn &&
            strcmp(open->stored.model.name, stored->model.name) == 0)
            return open;
    }
    return NULL;
}

OpenModel *open_model(const StoredImage *stored, Snapshot snapshot)
{
    OpenModel *open = find_open(stored);
    if (open) {
        dlist_move_head(&open_models, &open->by_last_use);
        return open;
    }

    make_room(stored->model.name);
    void *image = image_map(stored, snapshot);
    open = MemoryContextAllocExtended(TopMemoryContext, sizeof(OpenModel), MCXT_ALLOC_NO_OOM);
    if (!open) {
        image_unmap(image, stored->bytes);
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    }
    *open = (OpenModel){.stored = *stored, .image = image};
    dlist_push_head(&open_models, &open->by_last_use);
    open_model_count++;
    return open;
}

const uint8 *open_model_image(const OpenModel *open)
{
    return open->image;
}

const Digest *open_model_digest(const OpenModel *open)
{
    return &open->stored.digest;
}

static MlcModel *open_in_core(const OpenModel *open, Core *core)
{
    MlcModel *model = mlc_model_open(&core->arena, open->image, open->stored.bytes);
    core_check(core, model != NULL);
    return model;
}

static void release_options(void *argument)
{
    Predictor *predictor = argument;
    for (int i = 0; i < REMEMBERED_OPTIONS; i++)
        mlc_arena_release(&predictor->parsed[i].arena);
    mlc_arena_release(&predictor->scratch);
}

static Predictor *create_predictor(const OpenModel *open, bool has_examples)
{
    /* It starts under the caller's context, so that an error on the way frees it. */
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq predictor", ALLOCSET_SMALL_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    Predictor *predictor = palloc0(sizeof(Predictor));
    predictor->core = core_create();
    predictor->model = open_in_core(open, predictor->core);
    predictor->overlay = overlay_create(predictor->model, predictor->core, has_examples);
    predictor->state = predictor->numbering = ++open_model_changes;
    predictor->scratch.ctx = &predictor->core->ctx;
    predictor->max_chars = mlc_model_max_chars(predictor->model);
    for (int i = 0; i < REMEMBERED_OPTIONS; i++)
        predictor->parsed[i].arena = (MlcArena){.ctx = &predictor->core->ctx};
    predictor->release = (MemoryContextCallback){.func = release_options, .arg = predictor};
    MemoryContextRegisterResetCallback(context, &predictor->release);

    MemoryContextSwitchTo(caller_context);
    MemoryContextSetParent(context, TopMemoryContext);
    return predictor;
}

/* A model picks its kernels when it is opened, so a change of mlcseq.simd opens it anew. */
static inline bool is_usable(const Predictor *predictor)
{
    return predictor && predictor->core->ctx.host.portable_kernels != settings.simd &&
           overlay_is_sound(predictor->overlay);
}

static void forget_options(ParsedOptions *slot)
{
    if (slot->jsonb)
        pfree(slot->jsonb);
    slot->jsonb = NULL;
    mlc_arena_release(&slot->arena);
}

/* row is NULL to look it up. False if nothing changed. */
static bool follow(const OpenModel *open, Overlay *overlay, const ModelRow *row, Snapshot snapshot)
{
    const StoredImage *stored = &open->stored;
    ModelRow found;
    if (stored->is_pretrained || !stored->row.can_learn)
        return false;
    if (!row && catalog_find_model(stored->model.name, snapshot, &found))
        row = &found;
    return row && is_same_model(row, &stored->row) &&
           overlay_follow(overlay, stored->model.name, row, snapshot);
}

static Predictor *update_predictor(OpenModel *open, bool has_examples, const ModelRow *row,
                                   Snapshot snapshot)
{
    Predictor **slot = has_examples ? &open->predictor : &open->without_examples;
    if (!is_usable(*slot)) {
        discard_predictor(slot);
        *slot = create_predictor(open, has_examples);
    }
    Predictor *predictor = *slot;
    uint64 numbering = mlc_model_numbering(predictor->model);
    if (follow(open, predictor->overlay, row, snapshot))
        predictor->state = ++open_model_changes;
    if (mlc_model_numbering(predictor->model) != numbering) {
        predictor->numbering = predictor->state;
        for (int i = 0; i < REMEMBERED_OPTIONS; i++)
            forget_options(&predictor->parsed[i]);
    }
    return predictor;
}

OpenModel *open_model_with_overlay(const StoredImage *stored, Snapshot snapshot)
{
    OpenModel *open = open_model(stored, snapshot);
    (void)update_predictor(open, true, &stored->row, snapshot);
    return open;
}

Predictor *open_model_without_examples(const StoredImage *stored, Snapshot snapshot)
{
    return update_predictor(open_model(stored, snapshot), false, &stored->row, snapshot);
}

/* A domain's CHECK can be evaluated outside any query. */
static pg_noinline Predictor *update_to_active_snapshot(OpenModel *open)
{
    PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
    Predictor *predictor = update_predictor(open, true, NULL, GetActiveSnapshot());
    PopActiveSnapshot();
    return predictor;
}

Predictor *open_model_predictor(OpenModel *open)
{
    return likely(is_usable(open->predictor)) ? open->predictor : update_to_active_snapshot(open);
}

/* False, with the error in the holder's core, if the options do not fit. */
static bool update_held_model(HeldModel *held)
{
    const Predictor *predictor = held->open->predictor;
    if (held->numbering != predictor->numbering) {
        held->numbering = 0;
        mlc_arena_release(held->arena);
        if (!mlc_model_check_labels(predictor->model, &held->core->ctx) ||
            !mlc_model_bind_options(predictor->model, held->arena, held->given, &held->options))
            return false;
    }
    held->numbering = predictor->numbering;
    held->state = predictor->state;
    held->overlay_hash = overlay_hash(predictor->overlay);
    return true;
}

HeldModel *hold_model(const StoredImage *stored, const MlcGivenCallOptions *given, Core *core)
{
    HeldModel *held = MemoryContextAlloc(core->context, sizeof(HeldModel));
    *held = (HeldModel){.open = open_model_with_overlay(stored, GetActiveSnapshot()),
                        .given = given,
                        .core = core,
                        .arena = mlc_child_arena(&core->arena)};
    core_check(core, held->arena != NULL);
    open_model_hold(held->open, core->context);
    return update_held_model(held) ? held : NULL;
}

Predictor *held_model_predictor(HeldModel *held)
{
    OpenModel *open = held->open;
    if (unlikely(!is_usable(open->predictor) || open->predictor->state != held->state)) {
        (void)update_to_active_snapshot(open);
        core_check(held->core, update_held_model(held));
    }
    return open->predictor;
}

static const MlcCallOptions *parse_options(Predictor *predictor, const struct varlena *jsonb)
{
    ParsedOptions *slot = &predictor->parsed[predictor->oldest_parsed];
    forget_options(slot);
    core_check(predictor->core, mlc_model_parse_options(predictor->model, &slot->arena,
                                                        core_json(jsonb), &slot->options));
    slot->jsonb = MemoryContextAlloc(predictor->core->context, VARSIZE(jsonb));
    memcpy(slot->jsonb, jsonb, VARSIZE(jsonb));
    predictor->oldest_parsed = (predictor->oldest_parsed + 1) % REMEMBERED_OPTIONS;
    return &slot->options;
}

const MlcCallOptions *predictor_options(Predictor *predictor, const struct varlena *jsonb)
{
    static const MlcCallOptions defaults = {0};
    if (!jsonb)
        return &defaults;
    for (int i = 0; i < REMEMBERED_OPTIONS; i++) {
        const ParsedOptions *slot = &predictor->parsed[i];
        if (slot->jsonb && VARSIZE(slot->jsonb) == VARSIZE(jsonb) &&
            memcmp(slot->jsonb, jsonb, VARSIZE(jsonb)) == 0)
            return &slot->options;
    }
    return parse_options(predictor, jsonb);
}

MlcText predictor_text(const Predictor *predictor, const MlcInput *input)
{
    MlcText body;
    core_check(predictor->core, mlc_model_input_text(predictor->model, input, &body));
    return body;
}

static void unpin(void *open)
{
    ((OpenModel *)open)->pins--;
}

void open_model_hold(OpenModel *open, MemoryContext context)
{
    MemoryContextCallback *release = MemoryContextAlloc(context, sizeof(*release));
    *release = (MemoryContextCallback){.func = unpin, .arg = open};
    MemoryContextRegisterResetCallback(context, release);
    open->pins++;
}

MlcModel *open_model_pin(OpenModel *open, Core *core)
{
    open_model_hold(open, core->context);
    MlcModel *model = open_in_core(open, core);
    (void)follow(open, overlay_create(model, core, true), NULL, GetActiveSnapshot());
    return model;
}

static bool is_among(const Digest *digest, const List *digests)
{
    for (int i = 0; i < list_length(digests); i++) {
        if (digests_equal(digest, list_nth(digests, i)))
            return true;
    }
    return false;
}

void open_model_close_others(const List *digests_in_use)
{
    dlist_mutable_iter each;
    dlist_foreach_modify(each, &open_models)
    {
        OpenModel *open = dlist_container(OpenModel, by_last_use, each.cur);
        if (open->pins == 0 && !is_among(&open->stored.digest, digests_in_use))
            close_model(open);
    }
}

void release_dropped_images(void)
{
    const List *in_use = catalog_digests_in_use();
    open_model_close_others(in_use);
    cache_remove_others(in_use);
    cache_trim(0);
}
