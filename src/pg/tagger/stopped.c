#include "pg/support/server.h"

#include "catalog/partition.h"

#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/catalog/schema.h"
#include "pg/support/column.h"
#include "pg/support/reference_types.h"
#include "pg/support/statement.h"
#include "pg/tagger/stopped.h"

#define TABLE_NAME "stopped_taggers"

enum {
    COLUMN_TAGGER = 1,
    COLUMN_TAG_COLUMN,
    COLUMN_TEXT_COLUMNS,
    COLUMN_SCORE_COLUMN,
    COLUMN_IS_JUNCTION
};

typedef struct StoppedTagger {
    int64 id;
    TableColumn tag_column;
    ArrayType *text_columns;
    TableColumn score_column; /* all zeros for none */
    bool is_junction;         /* text_columns are then its key to the tagged table */
} StoppedTagger;

void forget_stopped_tagger(int64 id)
{
    Parameters key = first_parameter(INT8OID, Int64GetDatum(id));
    (void)execute_alone("DELETE FROM mlcseq.stopped_taggers WHERE tagger = $1", &key);
}

void remember_stopped_tagger(const Tagger *tagger)
{
    const LinkColumns *links = tagger->links;
    Oid table = links ? links->table : tagger->table;
    const AttrNumber *numbers = links ? links->keys : tagger->text_columns;
    int count = links ? links->key_count : tagger->text_column_count;
    AttrNumber tags = (AttrNumber)(links ? links->label : tagger->tag_column);
    AttrNumber score = (AttrNumber)(links ? links->score : tagger->score_column);

    Oid type = get_atttype(direct_table_require(TABLE_NAME), COLUMN_TAG_COLUMN);
    Datum *columns = palloc((size_t)count * sizeof(Datum));
    for (int i = 0; i < count; i++)
        columns[i] = table_column_datum(table, numbers[i]);
    ArrayType *list =
        construct_array(columns, count, type, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);

    forget_stopped_tagger(tagger->id);
    Parameters parameters = first_parameter(INT8OID, Int64GetDatum(tagger->id));
    add_parameter(&parameters, type, table_column_datum(table, tags));
    add_parameter(&parameters, get_array_type(type), PointerGetDatum(list));
    add_nullable_parameter(&parameters, type, table_column_datum(table, score), !score);
    add_parameter(&parameters, BOOLOID, BoolGetDatum(links != NULL));
    (void)execute_alone("INSERT INTO mlcseq.stopped_taggers VALUES ($1, $2, $3, $4, $5)",
                        &parameters);
}

/* The latest rows, since it is the latest catalog that lacks their triggers. */
static List *read_stopped_taggers(void)
{
    Oid oid = direct_table_find(TABLE_NAME);
    if (!OidIsValid(oid))
        return NIL;
    Oid type = get_atttype(oid, COLUMN_TAG_COLUMN);
    Oid types[] = {INT8OID, type, get_array_type(type), type, BOOLOID};
    Relation table =
        direct_table_open(citus_local_copy(oid), types, lengthof(types), AccessShareLock);

    List *taggers = NIL;
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
    for (HeapTuple row; (row = systable_getnext(scan));) {
        bool lacks_score = false;
        Datum score = heap_getattr(row, COLUMN_SCORE_COLUMN, RelationGetDescr(table), &lacks_score);
        StoppedTagger *tagger = palloc(sizeof(StoppedTagger));
        *tagger = (StoppedTagger){
            DatumGetInt64(direct_table_value(table, row, COLUMN_TAGGER)),
            table_column_from_datum(direct_table_value(table, row, COLUMN_TAG_COLUMN)),
            DatumGetArrayTypePCopy(direct_table_value(table, row, COLUMN_TEXT_COLUMNS)),
            lacks_score ? (TableColumn){0} : table_column_from_datum(score),
            DatumGetBool(direct_table_value(table, row, COLUMN_IS_JUNCTION)),
        };
        taggers = lappend(taggers, tagger);
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    return taggers;
}

/* The same column in a partition or a shard. InvalidAttrNumber if it has been dropped. */
static AttrNumber number_in(Oid table, TableColumn column)
{
    const char *name = get_attname(column.table, column.column, true);
    if (!name || column.column <= 0)
        return InvalidAttrNumber;
    return get_attnum(table, name);
}

/* Sets numbers [room] to its text_columns in table. Returns how many, or 0 if one is gone. */
static int read_columns(const StoppedTagger *stopped, Oid table, AttrNumber *numbers, int room)
{
    Datum value = 0;
    bool is_null = false;
    int count = 0;
    ArrayIterator each = array_create_iterator(stopped->text_columns, 0, NULL);
    while (array_iterate(each, &value, &is_null)) {
        if (is_null || count == room)
            return 0;
        AttrNumber number = number_in(table, table_column_from_datum(value));
        if (number <= 0)
            return 0;
        numbers[count++] = number;
    }
    return count;
}

/* Of table and the tables that it is a partition of, the one that is wanted or a shard of it. */
static Oid find_root(Oid table, Oid wanted)
{
    List *lineage = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
    lineage = lcons_oid(table, lineage);
    for (int i = 0; i < list_length(lineage) && OidIsValid(wanted); i++) {
        Oid candidate = list_nth_oid(lineage, i);
        if (candidate == wanted || citus_table_of_shard(candidate) == wanted)
            return candidate;
    }
    return InvalidOid;
}

Tagger *last_tagger_of_column(Relation table, AttrNumber column)
{
    Oid oid = RelationGetRelid(table);
    Tagger *running = tagger_of_column(table, column);
    if (running || column <= 0 || get_attgenerated(oid, column))
        return running;

    const List *all = read_stopped_taggers();
    for (int i = 0; i < list_length(all); i++) {
        const StoppedTagger *stopped = list_nth(all, i);
        Oid root = find_root(oid, stopped->tag_column.table);
        if (stopped->is_junction || !OidIsValid(root) ||
            number_in(oid, stopped->tag_column) != column)
            continue;
        Tagger *tagger = palloc(sizeof(Tagger));
        *tagger = (Tagger){.table = oid,
                           .is_inherited = root != oid,
                           .stopped_root = root,
                           .options = "{}",
                           .id = stopped->id,
                           .tag_column = column,
                           .score_column = Max(number_in(oid, stopped->score_column), 0)};
        tagger->text_column_count =
            read_columns(stopped, oid, tagger->text_columns, MAX_TEXT_COLUMNS);
        if (tagger->text_column_count > 0)
            return tagger;
    }
    return NULL;
}

LinkColumns *last_links_in_column(Oid table, AttrNumber column)
{
    const List *running = link_columns_in(table);
    for (int i = 0; i < list_length(running); i++) {
        LinkColumns *links = list_nth(running, i);
        if (links->label == column)
            return links;
    }
    const List *all = read_stopped_taggers();
    for (int i = 0; i < list_length(all) && column > 0; i++) {
        const StoppedTagger *stopped = list_nth(all, i);
        if (!stopped->is_junction || stopped->tag_column.table != table ||
            stopped->tag_column.column != column)
            continue;
        LinkColumns *links = palloc(sizeof(LinkColumns));
        *links = (LinkColumns){.tagger = stopped->id, .table = table, .label = column};
        links->key_count = read_columns(stopped, table, links->keys, INDEX_MAX_KEYS);
        if (links->key_count > 0)
            return links;
    }
    return NULL;
}

List *list_stopped_tagger_ids(void)
{
    List *ids = NIL;
    const List *all = read_stopped_taggers();
    for (int i = 0; i < list_length(all); i++) {
        const StoppedTagger *stopped = list_nth(all, i);
        Oid table = stopped->tag_column.table;
        TaggerId *id = palloc(sizeof(TaggerId));
        *id = (TaggerId){stopped->id, number_in(table, stopped->tag_column) > 0 ? table : 0};
        ids = lappend(ids, id);
    }
    return ids;
}
