/*
 * Every read of the extension's tables from C. They are direct scans, not SQL: a backend's first
 * prediction would spend longer in the planner than in all the rest, and a scan needs no grant.
 * On Citus they read this node's copy, which a query on a shard could not do by SQL.
 */
#include "pg/support/server.h"

#include "access/detoast.h"

#include "pg/catalog/catalog.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/ownership.h"
#include "pg/catalog/schema.h"
#include "pg/support/values.h"

#define MAX_COLUMNS_READ 9

/* The leading columns of each table, as sql/install defines them. */
enum {
    COLUMN_NAME = 1,
    COLUMN_VERSION
};
enum {
    MODELS_OWNER = 2,
    MODELS_ACTIVE_VERSION,
    MODELS_LAST_VERSION,
    MODELS_IS_PUBLIC,
    MODELS_GRANTEES,
    MODELS_RELABELLINGS,
    MODELS_ID
};
enum {
    VERSIONS_BYTES = 3,
    VERSIONS_DIGEST,
    VERSIONS_METRICS,
    VERSIONS_LABELS,
    VERSIONS_METHOD,
    VERSIONS_TRAINED_AT,
    VERSIONS_RECIPE,
    VERSIONS_STORED_BY,
    VERSIONS_LAST_EXAMPLE,
    VERSIONS_RETRAIN_AFTER
};
enum {
    CHUNKS_N = 3,
    CHUNKS_CHUNK
};
enum {
    DEFAULT_MODEL_NAME = 2,
    DEFAULT_MODEL_IS_CHOSEN
};
enum {
    JOBS_SUBMITTER = 3,
    JOBS_OWNER
};

typedef struct Table {
    const char *name;
    const char *primary_key;
    Oid types[MAX_COLUMNS_READ]; /* ANYOID for a type of the extension, whose OID varies */
} Table;

static const Table models = {
    "models", "models_pkey", {TEXTOID, ANYOID, INT4OID, INT4OID, BOOLOID, ANYOID}};
static const Table versions = {
    "versions",
    "versions_pkey",
    {TEXTOID, INT4OID, INT8OID, BYTEAOID, JSONBOID, INT4OID, TEXTOID, TIMESTAMPTZOID, JSONBOID}};
static const Table chunks = {"chunks", "chunks_pkey", {TEXTOID, INT4OID, INT4OID, BYTEAOID}};
static const Table default_model = {"default_model", "default_model_pkey", {BOOLOID, TEXTOID}};
static const Table jobs = {"jobs", "jobs_pkey", {UUIDOID, TEXTOID, ANYOID, ANYOID}};

typedef struct TableScan {
    Relation table;
    SysScanDesc scan;
    HeapTuple row;
} TableScan;

/* What leads from the names of a table and its index to those that have its rows on this server. */
static const char *local_suffix(const Table *table)
{
    return table == &jobs || !citus_is_installed()
               ? ""
               : citus_local_suffix(schema_lock_table(table->name));
}

static Relation open_table(const Table *table, const char *suffix)
{
    Relation relation = table_open(schema_find_relation(table->name, suffix), AccessShareLock);
    TupleDesc columns = RelationGetDescr(relation);
    for (int i = 0; i < MAX_COLUMNS_READ && OidIsValid(table->types[i]); i++) {
        if (i >= columns->natts ||
            (table->types[i] != ANYOID && TupleDescAttr(columns, i)->atttypid != table->types[i]))
            schema_report_altered(table->name);
    }
    return relation;
}

/* Scans for one name, or all if it is NULL, and for one version unless that is ACTIVE_VERSION. */
static TableScan begin_scan(const Table *table, const char *name, int32 version, Snapshot snapshot)
{
    ScanKeyData keys[2];
    int key_count = 0;
    if (name)
        ScanKeyInit(&keys[key_count++], COLUMN_NAME, BTEqualStrategyNumber, F_TEXTEQ,
                    CStringGetTextDatum(name));
    if (version != ACTIVE_VERSION)
        ScanKeyInit(&keys[key_count++], COLUMN_VERSION, BTEqualStrategyNumber, F_INT4EQ,
                    Int32GetDatum(version));

    const char *suffix = local_suffix(table);
    TableScan scan = {.table = open_table(table, suffix)};
    Oid index = name ? schema_find_relation(table->primary_key, suffix) : InvalidOid;
    scan.scan = systable_beginscan(scan.table, index, OidIsValid(index), snapshot, key_count, keys);
    return scan;
}

static bool next_row(TableScan *scan)
{
    CHECK_FOR_INTERRUPTS();
    scan->row = systable_getnext(scan->scan);
    return HeapTupleIsValid(scan->row);
}

static Datum column(const TableScan *scan, int number)
{
    bool is_null = false;
    Datum value = heap_getattr(scan->row, number, RelationGetDescr(scan->table), &is_null);
    if (is_null)
        schema_report_altered(RelationGetRelationName(scan->table));
    return value;
}

/* For a column that release 1.0.0 lacks. */
static bool has_column(const TableScan *scan, int number, Oid type)
{
    TupleDesc columns = RelationGetDescr(scan->table);
    if (number <= columns->natts && TupleDescAttr(columns, number - 1)->atttypid != type)
        schema_report_altered(RelationGetRelationName(scan->table));
    return number <= columns->natts;
}

/* Like a query, it keeps its lock until the transaction ends. */
static void end_scan(const TableScan *scan)
{
    systable_endscan(scan->scan);
    table_close(scan->table, NoLock);
}

List *catalog_model_names(Snapshot snapshot)
{
    List *names = NIL;
    TableScan scan = begin_scan(&models, NULL, ACTIVE_VERSION, snapshot);
    while (next_row(&scan))
        names = lappend(names, TextDatumGetCString(column(&scan, COLUMN_NAME)));
    end_scan(&scan);
    return names;
}

bool catalog_find_model(const char *name, Snapshot snapshot, ModelRow *row)
{
    TableScan scan = begin_scan(&models, name, ACTIVE_VERSION, snapshot);
    bool found = next_row(&scan);
    if (found) {
        Ownership ownership =
            ownership_find(name, DatumGetObjectId(column(&scan, MODELS_OWNER)), snapshot);
        *row = (ModelRow){
            .owner = ownership.owner,
            .owner_needs_repair = ownership.needs_repair,
            .active_version = DatumGetInt32(column(&scan, MODELS_ACTIVE_VERSION)),
            .last_version = DatumGetInt32(column(&scan, MODELS_LAST_VERSION)),
            .location = scan.row->t_self,
            .stamp = ((uint64)HeapTupleHeaderGetRawXmin(scan.row->t_data) << 32) ^
                     ((uint64)ItemPointerGetBlockNumber(&scan.row->t_self) << 16) ^
                     ItemPointerGetOffsetNumber(&scan.row->t_self),
            .can_learn = has_column(&scan, MODELS_ID, UUIDOID) &&
                         has_column(&scan, MODELS_RELABELLINGS, BYTEAOID),
        };
    }
    if (found && row->can_learn) {
        row->id = *DatumGetUUIDP(column(&scan, MODELS_ID));
        row->has_relabellings = toast_raw_datum_size(column(&scan, MODELS_RELABELLINGS)) > VARHDRSZ;
    }
    end_scan(&scan);
    return found;
}

MlcText catalog_relabellings(const char *name, Snapshot snapshot)
{
    MlcText packed = mlc_text("");
    TableScan scan = begin_scan(&models, name, ACTIVE_VERSION, snapshot);
    if (next_row(&scan) && has_column(&scan, MODELS_RELABELLINGS, BYTEAOID)) {
        const bytea *stored = DatumGetByteaPCopy(column(&scan, MODELS_RELABELLINGS));
        packed = (MlcText){VARDATA(stored), VARSIZE(stored) - VARHDRSZ};
    }
    end_scan(&scan);
    return packed;
}

ModelRow catalog_latest_row(const char *name)
{
    ModelRow row = {0};
    PushActiveSnapshot(GetLatestSnapshot());
    (void)catalog_find_model(name, GetActiveSnapshot(), &row);
    PopActiveSnapshot();
    return row;
}

static List *grantees_column(const TableScan *scan)
{
    Oid type = TupleDescAttr(RelationGetDescr(scan->table), MODELS_GRANTEES - 1)->atttypid;
    if (!type_is_array(type))
        schema_report_altered(models.name);

    List *roles = NIL;
    Datum role = 0;
    bool is_null = false;
    ArrayIterator each =
        array_create_iterator(DatumGetArrayTypeP(column(scan, MODELS_GRANTEES)), 0, NULL);
    while (array_iterate(each, &role, &is_null)) {
        if (!is_null)
            roles = lappend_oid(roles, DatumGetObjectId(role));
    }
    return roles;
}

Grants catalog_grants(const char *name, Snapshot snapshot)
{
    Grants grants = {0};
    TableScan scan = begin_scan(&models, name, ACTIVE_VERSION, snapshot);
    if (next_row(&scan))
        grants = (Grants){DatumGetBool(column(&scan, MODELS_IS_PUBLIC)), grantees_column(&scan)};
    end_scan(&scan);
    return grants;
}

/* A digest of the wrong length comes out as zeros, which no image will match. */
static Digest digest_column(const TableScan *scan)
{
    Digest digest = {{0}};
    const bytea *stored = DatumGetByteaPP(column(scan, VERSIONS_DIGEST));
    if (VARSIZE_ANY_EXHDR(stored) == sizeof(digest.bytes))
        memcpy(digest.bytes, VARDATA_ANY(stored), sizeof(digest.bytes));
    return digest;
}

static int64 last_example_column(const TableScan *scan)
{
    return has_column(scan, VERSIONS_LAST_EXAMPLE, INT8OID)
               ? Max(DatumGetInt64(column(scan, VERSIONS_LAST_EXAMPLE)), 0)
               : 0;
}

int64 catalog_last_trained_example(const char *name, Snapshot snapshot)
{
    int64 last = 0;
    TableScan scan = begin_scan(&versions, name, ACTIVE_VERSION, snapshot);
    while (next_row(&scan))
        last = Max(last, last_example_column(&scan));
    end_scan(&scan);
    return last;
}

bool catalog_find_image(const char *name, int32 version, Snapshot snapshot, StoredImage *image)
{
    TableScan scan = begin_scan(&versions, name, version, snapshot);
    bool found = next_row(&scan);
    if (found) {
        strlcpy(image->model.name, name, sizeof(image->model.name));
        image->model.version = version;
        image->bytes = (size_t)DatumGetInt64(column(&scan, VERSIONS_BYTES));
        image->digest = digest_column(&scan);
        image->is_pretrained = DatumGetInt32(column(&scan, VERSIONS_LABELS)) == 0;
        image->last_example = last_example_column(&scan);
        image->retrain_after = has_column(&scan, VERSIONS_RETRAIN_AFTER, INT4OID)
                                   ? DatumGetInt32(column(&scan, VERSIONS_RETRAIN_AFTER))
                                   : 0;
    }
    end_scan(&scan);
    return found;
}

char *catalog_method(const ModelReference *version, Snapshot snapshot)
{
    TableScan scan = begin_scan(&versions, version->name, version->version, snapshot);
    char *method = next_row(&scan) ? TextDatumGetCString(column(&scan, VERSIONS_METHOD)) : NULL;
    end_scan(&scan);
    return method;
}

struct varlena *catalog_metrics(const ModelReference *version, Snapshot snapshot)
{
    TableScan scan = begin_scan(&versions, version->name, version->version, snapshot);
    if (!next_row(&scan))
        schema_report_altered(versions.name);
    struct varlena *metrics = PG_DETOAST_DATUM_COPY(column(&scan, VERSIONS_METRICS));
    end_scan(&scan);
    return metrics;
}

struct varlena *catalog_recipe(const ModelReference *version, Snapshot snapshot)
{
    TableScan scan = begin_scan(&versions, version->name, version->version, snapshot);
    if (!next_row(&scan))
        schema_report_altered(versions.name);
    bool is_null = false;
    Datum stored = heap_getattr(scan.row, VERSIONS_RECIPE, RelationGetDescr(scan.table), &is_null);
    struct varlena *recipe = is_null ? NULL : PG_DETOAST_DATUM_COPY(stored);
    end_scan(&scan);
    return recipe;
}

void catalog_copy_versions(const char *name, bool with_recipes, Snapshot snapshot,
                           const ReturnSetInfo *result)
{
    TableScan scan = begin_scan(&versions, name, ACTIVE_VERSION, snapshot);
    while (next_row(&scan)) {
        Datum values[VERSIONS_RECIPE];
        bool nulls[VERSIONS_RECIPE];
        for (int i = 0; i < VERSIONS_RECIPE; i++)
            values[i] = heap_getattr(scan.row, i + 1, RelationGetDescr(scan.table), &nulls[i]);
        nulls[VERSIONS_RECIPE - 1] |= !with_recipes;
        add_result_row(result, values, nulls, lengthof(values));
    }
    end_scan(&scan);
}

char *catalog_default_model(Snapshot snapshot)
{
    TableScan scan = begin_scan(&default_model, NULL, ACTIVE_VERSION, snapshot);
    char *name = next_row(&scan) ? TextDatumGetCString(column(&scan, DEFAULT_MODEL_NAME)) : NULL;
    end_scan(&scan);
    return name;
}

bool catalog_default_is_chosen(Snapshot snapshot)
{
    TableScan scan = begin_scan(&default_model, NULL, ACTIVE_VERSION, snapshot);
    bool is_chosen = next_row(&scan) && (!has_column(&scan, DEFAULT_MODEL_IS_CHOSEN, BOOLOID) ||
                                         DatumGetBool(column(&scan, DEFAULT_MODEL_IS_CHOSEN)));
    end_scan(&scan);
    return is_chosen;
}

bool catalog_has_several_models(Snapshot snapshot)
{
    const char *first = NULL;
    bool has_several = false;
    TableScan scan = begin_scan(&versions, NULL, ACTIVE_VERSION, snapshot);
    while (!has_several && next_row(&scan)) {
        if (DatumGetInt32(column(&scan, VERSIONS_LABELS)) == 0)
            continue;
        const char *name = TextDatumGetCString(column(&scan, COLUMN_NAME));
        first = first ? first : name;
        has_several = strcmp(name, first) != 0;
    }
    end_scan(&scan);
    return has_several;
}

Relation catalog_open_local(const char *name)
{
    Oid table = schema_lock_table(name);
    const char *suffix = citus_has_shards(table) ? citus_local_suffix(table) : "";
    return table_open(schema_find_relation(name, suffix), AccessShareLock);
}

List *catalog_digests_in_use(void)
{
    SnapshotData uncommitted_too = {0};
    InitDirtySnapshot(uncommitted_too);

    List *digests = NIL;
    TableScan scan = begin_scan(&versions, NULL, ACTIVE_VERSION, &uncommitted_too);
    while (next_row(&scan)) {
        Digest *digest = palloc(sizeof(Digest));
        *digest = digest_column(&scan);
        digests = lappend(digests, digest);
    }
    end_scan(&scan);
    return digests;
}

void catalog_lock_chunks(void)
{
    const char *suffix = local_suffix(&chunks);
    table_close(open_table(&chunks, suffix), NoLock);
    index_close(index_open(schema_find_relation(chunks.primary_key, suffix), AccessShareLock),
                NoLock);
}

bool catalog_read_chunks(const StoredImage *image, Snapshot snapshot, uint8 *buffer)
{
    size_t filled = 0;
    bool fits = true;
    TableScan scan = begin_scan(&chunks, image->model.name, image->model.version, snapshot);
    for (int64 n = 0; fits && next_row(&scan); n++) {
        Datum stored = column(&scan, CHUNKS_CHUNK);
        bytea *chunk = DatumGetByteaPP(stored);
        size_t length = VARSIZE_ANY_EXHDR(chunk);
        fits = DatumGetInt32(column(&scan, CHUNKS_N)) == n && length <= image->bytes - filled;
        if (fits) {
            memcpy(buffer + filled, VARDATA_ANY(chunk), length);
            filled += length;
        }
        if (PointerGetDatum(chunk) != stored)
            pfree(chunk);
    }
    end_scan(&scan);
    return fits && filled == image->bytes;
}

static List *roles_in_tables(Snapshot snapshot, bool *needs_repair)
{
    List *roles = NIL;
    TableScan scan = begin_scan(&models, NULL, ACTIVE_VERSION, snapshot);
    while (next_row(&scan)) {
        Ownership ownership =
            ownership_find(TextDatumGetCString(column(&scan, COLUMN_NAME)),
                           DatumGetObjectId(column(&scan, MODELS_OWNER)), snapshot);
        *needs_repair |= ownership.needs_repair;
        roles = lappend_oid(roles, ownership.owner);
        roles = list_concat(roles, grantees_column(&scan));
    }
    end_scan(&scan);

    scan = begin_scan(&jobs, NULL, ACTIVE_VERSION, snapshot);
    while (next_row(&scan)) {
        roles = lappend_oid(roles, DatumGetObjectId(column(&scan, JOBS_SUBMITTER)));
        roles = lappend_oid(roles, DatumGetObjectId(column(&scan, JOBS_OWNER)));
    }
    end_scan(&scan);
    return roles;
}

bool catalog_names_dropped_role(void)
{
    /* The coordinator's answer goes for the whole cluster. */
    if (citus_is_worker())
        return false;
    PushActiveSnapshot(GetLatestSnapshot());
    bool needs_repair = false;
    const List *roles = roles_in_tables(GetActiveSnapshot(), &needs_repair);
    PopActiveSnapshot();
    for (int i = 0; i < list_length(roles); i++) {
        Oid role = list_nth_oid(roles, i);
        if (OidIsValid(role) && !role_exists(role))
            return true;
    }
    return needs_repair;
}
