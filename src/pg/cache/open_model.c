#include "pg/support/server.h"

#include "lib/ilist.h"
#include "utils/hsearch.h"

#include "model/predict/call_options.h"
#include "pg/cache/cache.h"
#include "pg/cache/open_model.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"

/*
 * So many stay open whatever their size. More do within the other limits and the size of the cache,
 * since a mapping keeps the disk space of a dropped model from being freed.
 */
#define FEWEST_OPEN_MODELS 32
#define MOST_OPEN_MODELS 8192
#define MOST_WORKING_BYTES ((uint64)256 * 1024 * 1024)

typedef struct OpenVersions {
    char name[MAX_MODEL_NAME_BYTES + 1];
    dlist_head models;
} OpenVersions;

struct OpenModel {
    dlist_node by_last_use, by_name;
    StoredImage stored; /* the first version that it was opened for */
    void *image;
    int pins;
    size_t working_bytes; /* as last counted */
    /* Each is made at its first use, in a memory context of its own. */
    Predictor *predictor, *without_examples;
};

static dlist_head open_models = DLIST_STATIC_INIT(open_models); /* the last used comes first */
static HTAB *open_versions;
static int open_model_count;
static uint64 mapped_bytes, working_bytes;

uint64 open_model_changes;

static void discard_predictor(Predictor **predictor)
{
    if (*predictor)
        MemoryContextDelete((*predictor)->core->context);
    *predictor = NULL;
}

static size_t working_bytes_of(const Predictor *predictor)
{
    return predictor ? predictor->core->ctx.memory_used +
                           MemoryContextMemAllocated(predictor->core->context, true)
                     : 0;
}

static void count_working_bytes(OpenModel *open)
{
    working_bytes -= open->working_bytes;
    open->working_bytes =
        working_bytes_of(open->predictor) + working_bytes_of(open->without_examples);
    working_bytes += open->working_bytes;
}

/* With HASH_FIND, NULL if the model has no entry. */
static OpenVersions *versions_of(const char *name, HASHACTION action)
{
    HASHCTL shape = {.keysize = MAX_MODEL_NAME_BYTES + 1, .entrysize = sizeof(OpenVersions)};
    bool is_found;
    if (!open_versions)
        open_versions = hash_create("mlcseq open models", 16, &shape, HASH_ELEM | HASH_STRINGS);
    OpenVersions *versions = hash_search(open_versions, name, action, &is_found);
    if (versions && !is_found)
        dlist_init(&versions->models);
    return versions;
}

static void close_model(OpenModel *open)
{
    const char *name = open->stored.model.name;
    discard_predictor(&open->predictor);
    discard_predictor(&open->without_examples);
    count_working_bytes(open);
    image_unmap(open->image, open->stored.bytes);
    dlist_delete(&open->by_last_use);
    dlist_delete(&open->by_name);
    if (dlist_is_empty(&versions_of(name, HASH_FIND)->models))
        (void)versions_of(name, HASH_REMOVE);
    mapped_bytes -= open->stored.bytes;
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

static List *list_open_versions(const char *name)
{
    OpenVersions *versions = versions_of(name, HASH_FIND);
    List *models = NIL;
    dlist_iter each;
    if (versions)
        dlist_foreach(each, &versions->models)
        {
            models = lappend(models, dlist_container(OpenModel, by_name, each.cur));
        }
    return models;
}

/*
 * A pooled connection that follows a model's retraining lets go of its dropped versions. The others
 * each hold all the model's examples in their predictors, and one still in use is made again once.
 */
static void release_versions(const List *versions, Snapshot snapshot)
{
    for (int i = 0; i < list_length(versions); i++) {
        OpenModel *open = list_nth(versions, i);
        const ModelReference *model = &open->stored.model;
        StoredImage now;
        if (open->pins > 0)
            continue;
        if (!catalog_find_image(model->name, model->version, snapshot, &now) ||
            !digests_equal(&now.digest, &open->stored.digest)) {
            close_model(open);
            continue;
        }
        discard_predictor(&open->predictor);
        discard_predictor(&open->without_examples);
        count_working_bytes(open);
        open_model_changes++;
    }
}

static bool has_room_for(const StoredImage *stored)
{
    return open_model_count < FEWEST_OPEN_MODELS ||
           (open_model_count < MOST_OPEN_MODELS && working_bytes < MOST_WORKING_BYTES &&
            mapped_bytes + stored->bytes <= (uint64)settings.max_cache_size_mb * 1024 * 1024);
}

static OpenModel *map_model(const StoredImage *stored, Snapshot snapshot)
{
    OpenModel *unused = NULL;
    while (!has_room_for(stored) && (unused = least_recently_used()))
        close_model(unused);

    OpenVersions *versions = versions_of(stored->model.name, HASH_ENTER);
    void *image = image_map(stored, snapshot);
    OpenModel *open =
        MemoryContextAllocExtended(TopMemoryContext, sizeof(OpenModel), MCXT_ALLOC_NO_OOM);
    if (!open) {
        image_unmap(image, stored->bytes);
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    }
    *open = (OpenModel){.stored = *stored, .image = image};
    dlist_push_head(&versions->models, &open->by_name);
    dlist_push_head(&open_models, &open->by_last_use);
    open_model_count++;
    mapped_bytes += stored->bytes;
    return open;
}

OpenModel *open_model(const StoredImage *stored, Snapshot snapshot)
{
    /* A predictor grows as it is used, which was after its lookup. */
    if (!dlist_is_empty(&open_models))
        count_working_bytes(dlist_head_element(OpenModel, by_last_use, &open_models));

    List *versions = list_open_versions(stored->model.name);
    for (int i = 0; i < list_length(versions); i++) {
        OpenModel *open = list_nth(versions, i);
        if (digests_equal(&open->stored.digest, &stored->digest) &&
            is_same_model(&open->stored.row, &stored->row) &&
            open->stored.row.can_learn == stored->row.can_learn) {
            dlist_move_head(&open_models, &open->by_last_use);
            list_free(versions);
            return open;
        }
    }
    release_versions(versions, snapshot);
    list_free(versions);
    return map_model(stored, snapshot);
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
    predictor->has_fields = mlc_model_schema(predictor->model)->count > 0;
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

void held_model_outdate(HeldModel *held)
{
    held->state = 0;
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

static void close_others(const List *digests_in_use)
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
    close_others(in_use);
    cache_remove_others(in_use);
    cache_trim(0);
}
