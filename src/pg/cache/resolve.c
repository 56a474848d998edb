/*
 * Looking a name up costs more than a prediction, so lookups are cached for as long as nothing
 * that they depend on can have changed: what the snapshot sees, the role and its memberships, and
 * mlcseq.model. They are not kept in fn_extra, which in PL/pgSQL outlives the statement.
 */
#include "pg/support/server.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"
#include "utils/inval.h"

#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/support/settings.h"

#define MAX_CACHED_LOOKUPS 16384

/* The lengths that stand for a NULL argument, by what it means. */
#define DEFAULT_MODEL (-1)
#define ONLY_PRETRAINED (-2)

/*
 * Below a given xmax, transactions only ever finish. So within one of our transactions, two
 * snapshots that agree on these numbers see the same rows, unless a savepoint was rolled back.
 */
typedef struct LookupState {
    TransactionId xmin, xmax;
    uint32 running;
    int32 running_subtransactions;
    CommandId command;
    Oid user;
    uint64 changes;
} LookupState;

/* Only the length and that many bytes of the name count. */
typedef struct LookupKey {
    int length;
    char name[MAX_MODEL_REFERENCE_BYTES];
} LookupKey;

typedef struct CachedLookup {
    LookupKey key;
    OpenModel *model;
    uint64 generation;
} CachedLookup;

static LookupState cached_in;
static HTAB *lookups;
static const CachedLookup *last_lookup;

/* Only the lookups of this one hold, so that forgetting them all takes no time. */
static uint64 generation = 1;

/* Lets a lookup notice that it was overtaken, as by a REVOKE seen while it waited for a lock. */
static uint64 times_forgotten;

void resolve_forget(void)
{
    generation++;
    times_forgotten++;
}

static void on_transaction_event(XactEvent event, void *argument)
{
    resolve_forget();
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *argument)
{
    if (event == SUBXACT_EVENT_ABORT_SUB)
        resolve_forget();
}

static void on_role_change(Datum argument, int cache, uint32 hash)
{
    resolve_forget();
}

void resolve_register_callbacks(void)
{
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
    CacheRegisterSyscacheCallback(AUTHOID, on_role_change, 0);
    CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role_change, 0);
}

static void forget_if_state_differs(Snapshot snapshot)
{
    Oid user = GetUserId();
    const LookupState *last = &cached_in;
    if (last->xmin == snapshot->xmin && last->xmax == snapshot->xmax &&
        last->running == snapshot->xcnt && last->running_subtransactions == snapshot->subxcnt &&
        last->command == snapshot->curcid && last->user == user &&
        last->changes == open_model_changes)
        return;

    generation++;
    cached_in = (LookupState){
        .xmin = snapshot->xmin,
        .xmax = snapshot->xmax,
        .running = snapshot->xcnt,
        .running_subtransactions = snapshot->subxcnt,
        .command = snapshot->curcid,
        .user = user,
        .changes = open_model_changes,
    };
}

const char *implied_model(Snapshot snapshot)
{
    if (settings.model[0] != '\0')
        return settings.model;
    const char *name = catalog_default_model(snapshot);
    if (!name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("no model was named, and the database has no default model"),
                errhint("Train one with mlc_train, choose one with mlc_set_default, "
                        "or pass a name as the argument \"model\"."));
    return name;
}

const char *implied_model_for_tagger(Snapshot snapshot)
{
    if (settings.model[0] == '\0' && !catalog_default_is_chosen(snapshot) &&
        catalog_has_several_models(snapshot))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("no model was named, and the database has several"),
                errhint("Pass a name as the argument \"model\", or choose a default with "
                        "mlc_set_default. The view mlc_models lists the names."));
    return implied_model(snapshot);
}

ModelReference resolve_model_reference(const char *argument, Snapshot snapshot)
{
    return parse_model_reference(argument ? argument : implied_model(snapshot));
}

static bool is_usable_pretrained(const char *name, Snapshot snapshot)
{
    ModelRow row;
    StoredImage image;
    return catalog_find_model(name, snapshot, &row) && may_use(name, &row, snapshot) &&
           catalog_find_image(name, row.active_version, snapshot, &image) && image.is_pretrained;
}

static const char *only_pretrained(Snapshot snapshot)
{
    const List *names = catalog_model_names(snapshot);
    const char *found = NULL;
    for (int i = 0; i < list_length(names); i++) {
        const char *name = list_nth(names, i);
        CHECK_FOR_INTERRUPTS();
        if (!is_usable_pretrained(name, snapshot))
            continue;
        if (found)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("no model was named, and there are several pretrained models"),
                    errhint("Pass a name, such as '%s' or '%s', as the argument \"model\".", found,
                            name));
        found = name;
    }
    if (!found)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("no model was named, and there is no pretrained model that you may use"),
                errhint("Import one with mlc_import_pretrained, or ask its owner for mlc_grant."));
    return found;
}

static size_t used_bytes(const LookupKey *key)
{
    return offsetof(LookupKey, name) + (size_t)Max(key->length, 0);
}

static uint32 hash_key(const void *key, Size size)
{
    return hash_bytes(key, (int)used_bytes(key));
}

static int compare_keys(const void *a, const void *b, Size size)
{
    return memcmp(a, b, Min(used_bytes(a), used_bytes(b)));
}

static void remember(const LookupKey *key, OpenModel *open)
{
    HASHCTL shape = {.keysize = sizeof(LookupKey),
                     .entrysize = sizeof(CachedLookup),
                     .hash = hash_key,
                     .match = compare_keys};
    last_lookup = NULL;
    if (lookups && hash_get_num_entries(lookups) >= MAX_CACHED_LOOKUPS) {
        hash_destroy(lookups);
        lookups = NULL;
    }
    if (!lookups)
        lookups =
            hash_create("mlcseq lookups", 16, &shape, HASH_ELEM | HASH_FUNCTION | HASH_COMPARE);
    CachedLookup *lookup = hash_search(lookups, key, HASH_ENTER, NULL);
    lookup->model = open;
    lookup->generation = generation;
    last_lookup = lookup;
}

static pg_noinline OpenModel *look_up(const char *name, int length, Snapshot snapshot)
{
    LookupKey key = {.length = length};
    bool has_key = length <= MAX_MODEL_REFERENCE_BYTES;
    memcpy(key.name, name, has_key ? (size_t)Max(length, 0) : 0);
    last_lookup = lookups && has_key ? hash_search(lookups, &key, HASH_FIND, NULL) : NULL;
    if (last_lookup && last_lookup->generation == generation)
        return last_lookup->model;

    uint64 forgotten_before = times_forgotten;
    const char *reference = length == DEFAULT_MODEL     ? implied_model(snapshot)
                            : length == ONLY_PRETRAINED ? only_pretrained(snapshot)
                                                        : pnstrdup(name, length);
    ModelReference model = parse_model_reference(reference);
    StoredImage stored = find_usable_image(&model, snapshot);
    OpenModel *open = open_model_with_overlay(&stored, snapshot);

    /* Opening it may have closed or changed a model that an earlier lookup points to. */
    forget_if_state_differs(snapshot);
    if (times_forgotten == forgotten_before && has_key)
        remember(&key, open);
    return open;
}

static OpenModel *resolve(const char *name, int length, Snapshot snapshot)
{
    forget_if_state_differs(snapshot);
    const CachedLookup *last = last_lookup;
    if (likely(last && last->generation == generation && last->key.length == length &&
               (length < 0 || memcmp(last->key.name, name, (size_t)length) == 0)))
        return last->model;
    return look_up(name, length, snapshot);
}

static OpenModel *resolve_argument(FunctionCallInfo fcinfo, int position, int length_if_null)
{
    const char *name = "";
    int length = length_if_null;
    if (!PG_ARGISNULL(position)) {
        const text *argument = PG_GETARG_TEXT_PP(position);
        name = VARDATA_ANY(argument);
        length = (int)VARSIZE_ANY_EXHDR(argument);
    }
    if (likely(ActiveSnapshotSet()))
        return resolve(name, length, GetActiveSnapshot());

    /* A domain's CHECK can be evaluated outside any query. */
    PushActiveSnapshot(GetTransactionSnapshot());
    OpenModel *open = resolve(name, length, GetActiveSnapshot());
    PopActiveSnapshot();
    return open;
}

OpenModel *resolve_model_argument(FunctionCallInfo fcinfo, int position)
{
    return resolve_argument(fcinfo, position, DEFAULT_MODEL);
}

OpenModel *resolve_pretrained_argument(FunctionCallInfo fcinfo, int position)
{
    return resolve_argument(fcinfo, position, ONLY_PRETRAINED);
}
