#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/citus.h"
#include "pg/direct_table.h"
#include "pg/tag_provenance.h"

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

char *provenance_table_name(int64 tagger)
{
    return psprintf("mlc_provenance_%lld", (long long)tagger);
}

/* A table of that name that someone else has made must have no say. */
static Oid find_own_table(int64 tagger, Oid root)
{
    Oid table = get_relname_relid(provenance_table_name(tagger), get_rel_namespace(root));
    Oid owner = table_owner(table);
    if (!OidIsValid(owner) || (owner != table_owner(root) && !superuser_arg(owner)))
        return InvalidOid;
    return table;
}

Provenance provenance_locate(int64 tagger, Oid root, Oid table)
{
    Provenance provenance = {.tagger = tagger, .table = find_own_table(tagger, root)};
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
    int64 content_hash;
    ScanKeyData keys[6];
    int key_count;

    /* If it is not NULL, only a record for which it returns true ends the search. */
    bool (*accept)(struct Search *search, HeapTuple row);
    ItemPointerData busy; /* for accept */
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
                     .content_hash = fingerprint->content_hash};
    add_key(&search, COLUMN_TAGGER, BTEqualStrategyNumber, F_INT8EQ,
            Int64GetDatum(provenance->tagger));
    return search;
}

static bool run(Search *search)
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
    bool found = run(search);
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

static bool search_any_layout(Search *search, bool is_auto)
{
    narrow_to_author(search, is_auto);
    return run(search);
}

static bool search_exactly(Search *search, const Fingerprint *fingerprint, bool is_auto)
{
    narrow_to_author(search, is_auto);
    add_key(search, COLUMN_KEY_LAYOUT, BTEqualStrategyNumber, F_INT4EQ,
            Int32GetDatum(fingerprint->key_layout));
    add_key(search, COLUMN_KEY_HASH, BTEqualStrategyNumber, F_INT8EQ,
            Int64GetDatum(fingerprint->key_hash));
    if (fingerprint->is_unique)
        return run(search);

    /* From the first, each of many equal rows would pass the deleted records of all before it. */
    Datum start = Int64GetDatum(pg_prng_int64(&pg_global_prng_state));
    return run_with(search, COLUMN_NONCE, BTGreaterEqualStrategyNumber, F_INT8GE, start) ||
           run_with(search, COLUMN_NONCE, BTLessStrategyNumber, F_INT8LT, start);
}

static bool search_other_layouts(Search *search, const Fingerprint *fingerprint, bool is_auto)
{
    Datum layout = Int32GetDatum(fingerprint->key_layout);
    narrow_to_author(search, is_auto);
    search->accept = NULL;
    bool found = run_with(search, COLUMN_KEY_LAYOUT, BTLessStrategyNumber, F_INT4LT, layout) ||
                 run_with(search, COLUMN_KEY_LAYOUT, BTGreaterStrategyNumber, F_INT4GT, layout);
    ItemPointerSetInvalid(&search->found.location);
    return found;
}

static bool search_by_content(Search *search, const Fingerprint *fingerprint)
{
    return search_other_layouts(search, fingerprint, false) ||
           search_other_layouts(search, fingerprint, true);
}

bool provenance_find(const Provenance *provenance, const Fingerprint *fingerprint,
                     Snapshot snapshot, TagRecord *record)
{
    if (!OidIsValid(provenance->table))
        return false;
    Search search = search_content(provenance, fingerprint, snapshot, AccessShareLock);
    bool has_persons = search_any_layout(&search, false);
    bool found = (has_persons && search_exactly(&search, fingerprint, false)) ||
                 search_exactly(&search, fingerprint, true) ||
                 ((has_persons || search_any_layout(&search, true)) &&
                  search_by_content(&search, fingerprint));
    table_close(search.table, NoLock);
    *record = search.found;
    return found;
}

bool provenance_has_auto_twin(const Provenance *provenance, const Fingerprint *fingerprint,
                              Snapshot snapshot)
{
    Search search = search_content(provenance, fingerprint, snapshot, AccessShareLock);
    bool found = search_any_layout(&search, true);
    table_close(search.table, NoLock);
    return found;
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
    (void)direct_table_delete(search->table, row->t_self, false);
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

/* A person's record that a deleted row left would count before the tagger's new one. */
static void delete_persons_record(Provenance *provenance, const Fingerprint *fingerprint)
{
    Search search = search_content(provenance, fingerprint, SnapshotAny, RowExclusiveLock);
    if (provenance->persons == PERSONS_UNKNOWN)
        provenance->persons =
            run_with(&search, COLUMN_IS_AUTO, BTEqualStrategyNumber, F_BOOLEQ, BoolGetDatum(false))
                ? PERSONS_MAY_HAVE_RECORDS
                : PERSONS_HAVE_NO_RECORD;
    search.snapshot = SnapshotSelf;
    search.accept = delete_all;
    if (provenance->persons == PERSONS_MAY_HAVE_RECORDS)
        (void)search_exactly(&search, fingerprint, false);
    table_close(search.table, NoLock);
}

void provenance_add(Provenance *provenance, const Fingerprint *fingerprint, TupleTableSlot *row,
                    TagRecord *record)
{
    ItemPointerSetInvalid(&record->location);
    if (!OidIsValid(provenance->table))
        return;
    if (!record->is_auto)
        provenance->persons = PERSONS_MAY_HAVE_RECORDS;
    else if (fingerprint->is_unique && provenance->persons != PERSONS_HAVE_NO_RECORD)
        delete_persons_record(provenance, fingerprint);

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

void provenance_remove(const Provenance *provenance, ItemPointerData location)
{
    Relation table = open_records(provenance, RowExclusiveLock);
    (void)direct_table_delete(table, location, false);
    table_close(table, NoLock);
}
