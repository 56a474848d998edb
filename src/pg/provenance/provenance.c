#include "pg/support/server.h"

#include "common/pg_prng.h"
#include "utils/hsearch.h"

#include "base/hash.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/provenance/provenance.h"
#include "pg/support/table.h"

enum {
    COLUMN_TAGGER = 1,
    COLUMN_CONTENT_HASH,
    COLUMN_KEY_HASH,
    COLUMN_NONCE,
    COLUMN_MODEL_HASH,
    COLUMN_KEY_LAYOUT,
    COLUMN_IS_AUTO,
    COLUMN_DISTRIBUTION /* only in the table that goes with a distributed one */
};

static const Oid column_types[] = {INT8OID, INT8OID, INT8OID, INT8OID, INT8OID, INT4OID, BOOLOID};

/* Each takes about 40 bytes. */
#define MAX_REMEMBERED (1 << 20)

/* Reading this many records in a row costs about as much as one search. */
#define RECORDS_PER_SEARCH 8

typedef struct SearchCache {
    MemoryContext context;

    /* Searches that find nothing, and would have each of many equal rows pass all their records. */
    HTAB *misses;

    /* The fingerprints of people's records, once reading them all is cheaper than searching. */
    HTAB *persons;
    uint64 searches_for_persons;
} SearchCache;

static HTAB *create_set(const SearchCache *cache)
{
    HASHCTL shape = {
        .keysize = sizeof(uint64), .entrysize = sizeof(uint64), .hcxt = cache->context};
    return hash_create("mlcseq provenance", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static bool set_has(HTAB *set, uint64 member)
{
    return set && hash_search(set, &member, HASH_FIND, NULL);
}

/* A set that is full is dropped. */
static void set_add(HTAB **set, uint64 member)
{
    (void)hash_search(*set, &member, HASH_ENTER, NULL);
    if (hash_get_num_entries(*set) > MAX_REMEMBERED) {
        hash_destroy(*set);
        *set = NULL;
    }
}

char *provenance_table_name(int64 tagger)
{
    return psprintf("mlc_provenance_%lld", (long long)tagger);
}

/*
 * A table of that name that someone else has made must have no say. Without Citus, one counts only
 * if it has the distribution column, as after a restore.
 */
static Oid find_own_table(int64 tagger, Oid root)
{
    Oid table = get_relname_relid(provenance_table_name(tagger), get_rel_namespace(root));
    Oid owner = table_owner(table);
    if (!OidIsValid(owner) || (owner != table_owner(root) && !superuser_arg(owner)) ||
        get_rel_relkind(table) != RELKIND_RELATION)
        return InvalidOid;
    return citus_is_installed() || OidIsValid(get_atttype(table, COLUMN_DISTRIBUTION)) ? table
                                                                                       : InvalidOid;
}

Provenance provenance_locate(int64 tagger, Oid root, Oid table)
{
    Provenance provenance = {.tagger = tagger,
                             .table = find_own_table(tagger, root),
                             .root = root,
                             .cache = palloc0(sizeof(SearchCache))};
    provenance.cache->context = CurrentMemoryContext;
    if (OidIsValid(provenance.table) && citus_has_shards(provenance.table)) {
        const char *column = citus_distribution_column(citus_table_of_shard(root));
        provenance.table = citus_colocated_shard(provenance.table, root);
        if (column && OidIsValid(provenance.table))
            provenance.distribution_column = get_attnum(table, column);
    }
    if (!OidIsValid(provenance.table)) {
        provenance.table = direct_table_find("tag_provenance");
        provenance.is_shared = true;
    }
    return provenance;
}

static Relation open_records(const Provenance *provenance, LOCKMODE mode)
{
    return direct_table_open(provenance->table, column_types, lengthof(column_types), mode);
}

/* A search among the records for one text and its tags. */
typedef struct Search {
    Relation table;
    Snapshot snapshot;
    SearchCache *cache;
    int64 content_hash;
    ScanKeyData keys[6];
    int key_count;

    /* If it is not NULL, only a record for which it returns true ends the search. */
    bool (*accept)(struct Search *search, HeapTuple row);
    ItemPointerData busy; /* for accept */
    int64 count;          /* likewise */
    TagRecord found;
} Search;

static void add_key(Search *search, AttrNumber column, StrategyNumber strategy,
                    RegProcedure compare, Datum value)
{
    ScanKeyInit(&search->keys[search->key_count++], column, strategy, compare, value);
}

static Search search_content(const Provenance *provenance, const Fingerprint *fingerprint,
                             Snapshot snapshot, LOCKMODE mode)
{
    Search search = {.table = open_records(provenance, mode),
                     .snapshot = snapshot,
                     .cache = provenance->cache,
                     .content_hash = fingerprint->content_hash};
    add_key(&search, COLUMN_TAGGER, BTEqualStrategyNumber, F_INT8EQ,
            Int64GetDatum(provenance->tagger));
    return search;
}

static bool scan_for(Search *search)
{
    SysScanDesc scan =
        direct_table_scan(search->table, search->snapshot, search->keys, search->key_count);
    HeapTuple row = NULL;
    while ((row = systable_getnext(scan))) {
        CHECK_FOR_INTERRUPTS();
        search->found = (TagRecord){
            .is_auto = DatumGetBool(direct_table_value(search->table, row, COLUMN_IS_AUTO)),
            .model_hash = DatumGetInt64(direct_table_value(search->table, row, COLUMN_MODEL_HASH)),
            .location = row->t_self,
        };
        if (!search->accept || search->accept(search, row))
            break;
    }
    systable_endscan(scan);
    return row != NULL;
}

/* Runs the search with one more key. */
static bool run_with(Search *search, AttrNumber column, StrategyNumber strategy,
                     RegProcedure compare, Datum value)
{
    add_key(search, column, strategy, compare, value);
    bool found = scan_for(search);
    search->key_count--;
    return found;
}

static void narrow_to_author(Search *search, bool is_auto)
{
    search->key_count = 1;
    add_key(search, COLUMN_IS_AUTO, BTEqualStrategyNumber, F_BOOLEQ, BoolGetDatum(is_auto));
    add_key(search, COLUMN_CONTENT_HASH, BTEqualStrategyNumber, F_INT8EQ,
            Int64GetDatum(search->content_hash));
}

/* It counts records that the snapshot does not see, and so ends at the first. */
static bool may_have_records(Search *search, bool is_auto)
{
    Snapshot snapshot = search->snapshot;
    narrow_to_author(search, is_auto);
    search->snapshot = SnapshotAny;
    bool found = scan_for(search);
    search->snapshot = snapshot;
    return found;
}

typedef enum Scope {
    SCOPE_FINGERPRINT,
    SCOPE_OTHER_LAYOUTS
} Scope;

/* What has been deleted can come back when a subtransaction ends. */
static uint64 search_id(Snapshot snapshot, const Fingerprint *fingerprint, Scope scope,
                        bool is_auto)
{
    int64 parts[] = {scope,
                     is_auto,
                     fingerprint->content_hash,
                     fingerprint->key_layout,
                     scope == SCOPE_FINGERPRINT ? fingerprint->key_hash : 0,
                     GetCurrentSubTransactionId(),
                     snapshot->snapshot_type,
                     snapshot->xmin,
                     snapshot->xmax,
                     snapshot->xcnt,
                     snapshot->curcid};
    return mlc_hash_bytes(parts, sizeof(parts));
}

static void remember_miss(SearchCache *cache, uint64 id)
{
    if (!cache->misses)
        cache->misses = create_set(cache);
    set_add(&cache->misses, id);
}

static bool search_exactly(Search *search, const Fingerprint *fingerprint, bool is_auto)
{
    narrow_to_author(search, is_auto);
    add_key(search, COLUMN_KEY_LAYOUT, BTEqualStrategyNumber, F_INT4EQ,
            Int32GetDatum(fingerprint->key_layout));
    add_key(search, COLUMN_KEY_HASH, BTEqualStrategyNumber, F_INT8EQ,
            Int64GetDatum(fingerprint->key_hash));
    if (fingerprint->is_unique)
        return scan_for(search);

    /* From the first, each of many equal rows would pass the deleted records of all before it. */
    Datum start = Int64GetDatum(pg_prng_int64(&pg_global_prng_state));
    return run_with(search, COLUMN_NONCE, BTGreaterEqualStrategyNumber, F_INT8GE, start) ||
           run_with(search, COLUMN_NONCE, BTLessStrategyNumber, F_INT8LT, start);
}

static bool search_other_layouts(Search *search, const Fingerprint *fingerprint, bool is_auto)
{
    Datum layout = Int32GetDatum(fingerprint->key_layout);
    narrow_to_author(search, is_auto);
    return run_with(search, COLUMN_KEY_LAYOUT, BTLessStrategyNumber, F_INT4LT, layout) ||
           run_with(search, COLUMN_KEY_LAYOUT, BTGreaterStrategyNumber, F_INT4GT, layout);
}

static bool search_in(Search *search, const Fingerprint *fingerprint, Scope scope, bool is_auto)
{
    uint64 id = search_id(search->snapshot, fingerprint, scope, is_auto);
    if (set_has(search->cache->misses, id))
        return false;
    bool found = scope == SCOPE_FINGERPRINT ? search_exactly(search, fingerprint, is_auto)
                                            : search_other_layouts(search, fingerprint, is_auto);
    if (!found && IsMVCCSnapshot(search->snapshot) &&
        (scope == SCOPE_OTHER_LAYOUTS || !fingerprint->is_unique))
        remember_miss(search->cache, id);
    return found;
}

/*
 * An equal key_hash counts only where the key is known to be the same. Under another key, it could
 * be that of a different row.
 */
static bool search_by_content(Search *search, const Fingerprint *fingerprint)
{
    Fingerprint former = *fingerprint;
    former.key_layout = fingerprint->layout_before_drops;
    bool has_moved = fingerprint->is_unique && former.key_layout != fingerprint->key_layout;
    search->accept = NULL;
    bool found = has_moved && search_exactly(search, &former, false);
    if (!found && has_moved)
        found = search_exactly(search, &former, true);
    if (!found)
        found = search_in(search, fingerprint, SCOPE_OTHER_LAYOUTS, false);
    if (!found)
        found = search_in(search, fingerprint, SCOPE_OTHER_LAYOUTS, true);
    ItemPointerSetInvalid(&search->found.location);
    return found;
}

bool provenance_find(const Provenance *provenance, const Fingerprint *fingerprint,
                     Snapshot snapshot, TagRecord *record)
{
    if (!OidIsValid(provenance->table))
        return false;
    Search search = search_content(provenance, fingerprint, snapshot, AccessShareLock);
    bool has_persons = may_have_records(&search, false);
    bool found = has_persons && search_in(&search, fingerprint, SCOPE_FINGERPRINT, false);
    if (!found)
        found = search_in(&search, fingerprint, SCOPE_FINGERPRINT, true);
    if (!found && (has_persons || may_have_records(&search, true)))
        found = search_by_content(&search, fingerprint);
    table_close(search.table, NoLock);
    *record = search.found;
    return found;
}

bool provenance_has_auto_duplicate(const Provenance *provenance, const Fingerprint *fingerprint,
                                   Snapshot snapshot)
{
    Search search = search_content(provenance, fingerprint, snapshot, AccessShareLock);
    bool found = may_have_records(&search, true);
    table_close(search.table, NoLock);
    return found;
}

bool provenance_is_empty(const Provenance *provenance, Snapshot snapshot)
{
    Search search = search_content(provenance, &(Fingerprint){0}, snapshot, AccessShareLock);
    bool found = scan_for(&search);
    table_close(search.table, NoLock);
    return !found;
}

static Fingerprint fingerprint_in(Relation table, HeapTuple row)
{
    return (Fingerprint){
        .content_hash = DatumGetInt64(direct_table_value(table, row, COLUMN_CONTENT_HASH)),
        .key_hash = DatumGetInt64(direct_table_value(table, row, COLUMN_KEY_HASH)),
        .key_layout = DatumGetInt32(direct_table_value(table, row, COLUMN_KEY_LAYOUT)),
    };
}

void provenance_visit(const Provenance *provenance, int32 layout, Snapshot snapshot,
                      void (*visit)(void *state, const Fingerprint *fingerprint, bool is_auto),
                      void *state)
{
    Search search = search_content(provenance, &(Fingerprint){0}, snapshot, AccessShareLock);
    SysScanDesc scan = direct_table_scan(search.table, snapshot, search.keys, search.key_count);
    for (HeapTuple row; (row = systable_getnext(scan));) {
        CHECK_FOR_INTERRUPTS();
        Fingerprint fingerprint = fingerprint_in(search.table, row);
        if (fingerprint.key_layout == layout)
            visit(state, &fingerprint,
                  DatumGetBool(direct_table_value(search.table, row, COLUMN_IS_AUTO)));
    }
    systable_endscan(scan);
    table_close(search.table, NoLock);
}

static bool delete_one(Search *search, HeapTuple row)
{
    if (direct_table_delete(search->table, row->t_self, false))
        return true;
    search->busy = row->t_self;
    return false;
}

static TakeResult take_exactly(Search *search, const Fingerprint *fingerprint, bool is_auto)
{
    search->accept = delete_one;
    ItemPointerSetInvalid(&search->busy);
    if (search_exactly(search, fingerprint, is_auto))
        return TAKE_FOUND;
    return ItemPointerIsValid(&search->busy) ? TAKE_BUSY : TAKE_NOT_FOUND;
}

static TakeResult take_if_free(Search *search, const Fingerprint *fingerprint)
{
    TakeResult result = take_exactly(search, fingerprint, false);
    if (result == TAKE_NOT_FOUND)
        result = take_exactly(search, fingerprint, true);
    /* mlc_confirm may have committed between those two. */
    if (result == TAKE_NOT_FOUND)
        result = take_exactly(search, fingerprint, false);
    if (result == TAKE_NOT_FOUND && search_by_content(search, fingerprint))
        result = TAKE_FOUND;
    return result;
}

TakeResult provenance_take(const Provenance *provenance, const Fingerprint *fingerprint, bool waits,
                           TagRecord *record)
{
    if (!OidIsValid(provenance->table))
        return TAKE_NOT_FOUND;
    Search search = search_content(provenance, fingerprint, SnapshotSelf, RowExclusiveLock);
    TakeResult result = take_if_free(&search, fingerprint);
    while (result == TAKE_BUSY && waits) {
        bool is_taken = direct_table_delete(search.table, search.busy, true);
        result = is_taken ? TAKE_FOUND : take_if_free(&search, fingerprint);
    }
    table_close(search.table, NoLock);
    *record = search.found;
    return result;
}

static bool delete_all(Search *search, HeapTuple row)
{
    search->count += direct_table_delete(search->table, row->t_self, false);
    return false;
}

/* Sets the last column. It stays NULL in a restored table that is not distributed. */
static void read_distribution_value(const Provenance *provenance, Relation table,
                                    TupleTableSlot *row, Datum *value, bool *is_null)
{
    TupleDesc columns = RelationGetDescr(table);
    AttrNumber source = provenance->distribution_column;
    *is_null = source <= 0 || columns->natts < COLUMN_DISTRIBUTION ||
               TupleDescAttr(columns, COLUMN_DISTRIBUTION - 1)->atttypid !=
                   TupleDescAttr(row->tts_tupleDescriptor, source - 1)->atttypid;
    if (!*is_null)
        *value = slot_getattr(row, source, is_null);
}

static uint64 set_member(const Fingerprint *fingerprint)
{
    return (uint64)fingerprint->content_hash + 3 * (uint64)fingerprint->key_hash;
}

/* Ends the search if there are too many. */
static bool remember_person(Search *search, HeapTuple row)
{
    Fingerprint fingerprint = fingerprint_in(search->table, row);
    set_add(&search->cache->persons, set_member(&fingerprint));
    return !search->cache->persons || --search->count < 0;
}

/* Tried whenever the searches have doubled, so it never costs much more than they have. */
static void try_to_read_persons(Search *search)
{
    SearchCache *cache = search->cache;
    uint64 searches = cache->searches_for_persons++;
    if ((searches & (searches - 1)) != 0 || searches > MAX_REMEMBERED)
        return;
    cache->persons = create_set(cache);
    search->accept = remember_person;
    search->count = (int64)searches * RECORDS_PER_SEARCH;
    if (run_with(search, COLUMN_IS_AUTO, BTEqualStrategyNumber, F_BOOLEQ, BoolGetDatum(false))) {
        hash_destroy(cache->persons);
        cache->persons = NULL;
    }
}

/* A person's record that a deleted row left would count before the tagger's new one. */
static void delete_persons_record(const Provenance *provenance, const Fingerprint *fingerprint)
{
    const SearchCache *cache = provenance->cache;
    if (cache->persons && !set_has(cache->persons, set_member(fingerprint)))
        return;
    Search search = search_content(provenance, fingerprint, SnapshotAny, RowExclusiveLock);
    if (!cache->persons)
        try_to_read_persons(&search);
    search.snapshot = SnapshotSelf;
    search.accept = delete_all;
    if (!cache->persons || set_has(cache->persons, set_member(fingerprint)))
        (void)search_exactly(&search, fingerprint, false);
    table_close(search.table, NoLock);
}

/* Returns how many there were. */
static int64 delete_auto_records(const Provenance *provenance, const Fingerprint *fingerprint,
                                 Scope scope)
{
    Search search = search_content(provenance, fingerprint, SnapshotSelf, RowExclusiveLock);
    if (may_have_records(&search, true)) {
        search.accept = delete_all;
        (void)search_in(&search, fingerprint, scope, true);
        remember_miss(search.cache, search_id(SnapshotSelf, fingerprint, scope, true));
    }
    table_close(search.table, NoLock);
    return search.count;
}

static void prepare_to_add(const Provenance *provenance, const Fingerprint *fingerprint,
                           bool is_auto)
{
    SearchCache *cache = provenance->cache;
    if (!is_auto) {
        if (cache->persons)
            set_add(&cache->persons, set_member(fingerprint));
        if (!provenance->is_bulk_load)
            (void)delete_auto_records(provenance, fingerprint, SCOPE_OTHER_LAYOUTS);
    } else if (fingerprint->is_unique) {
        delete_persons_record(provenance, fingerprint);
    } else if (cache->misses) {
        uint64 id = search_id(SnapshotSelf, fingerprint, SCOPE_FINGERPRINT, true);
        (void)hash_search(cache->misses, &id, HASH_REMOVE, NULL);
    }
}

void provenance_add(Provenance *provenance, const Fingerprint *fingerprint, TupleTableSlot *row,
                    TagRecord *record)
{
    ItemPointerSetInvalid(&record->location);
    if (!OidIsValid(provenance->table))
        return;
    prepare_to_add(provenance, fingerprint, record->is_auto);

    Relation table = open_records(provenance, RowExclusiveLock);
    bool nulls[COLUMN_DISTRIBUTION] = {false};
    Datum values[COLUMN_DISTRIBUTION] = {
        Int64GetDatum(provenance->tagger),    Int64GetDatum(fingerprint->content_hash),
        Int64GetDatum(fingerprint->key_hash), Int64GetDatum(pg_prng_int64(&pg_global_prng_state)),
        Int64GetDatum(record->model_hash),    Int32GetDatum(fingerprint->key_layout),
        BoolGetDatum(record->is_auto),
    };
    read_distribution_value(provenance, table, row, &values[COLUMN_DISTRIBUTION - 1],
                            &nulls[COLUMN_DISTRIBUTION - 1]);
    record->location = direct_table_insert(table, values, nulls, COLUMN_DISTRIBUTION);
    table_close(table, NoLock);
}

void provenance_confirm_duplicates(Provenance *provenance, const Fingerprint *fingerprint,
                                   TupleTableSlot *row)
{
    if (!OidIsValid(provenance->table) || fingerprint->is_unique)
        return;
    for (int64 n = delete_auto_records(provenance, fingerprint, SCOPE_FINGERPRINT); n > 0; n--) {
        CHECK_FOR_INTERRUPTS();
        provenance_add(provenance, fingerprint, row, &(TagRecord){.model_hash = PERSON_CONFIRMED});
    }
}

void provenance_remove(const Provenance *provenance, ItemPointerData location)
{
    Relation table = open_records(provenance, RowExclusiveLock);
    (void)direct_table_delete(table, location, false);
    table_close(table, NoLock);
}
