/*
 * The SQL functions that take a whole row and ask whose tags it has, or change that.
 *
 * Anyone can make up a value of a table's type, and the answer would tell whether such a row
 * exists. So they take the rights, and under row-level security the sight, that a query would.
 */
#include "pg/support/server.h"

#include "access/tupconvert.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/partcache.h"
#include "utils/rls.h"

#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/junction/edits.h"
#include "pg/provenance/author.h"
#include "pg/provenance/mask_condition.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/tagger/arguments.h"
#include "pg/tagger/learning.h"
#include "pg/tagger/stopped.h"

PG_FUNCTION_INFO_V1(mlcseq_is_auto);
PG_FUNCTION_INFO_V1(mlcseq_confirm);
PG_FUNCTION_INFO_V1(mlcseq_lacks_labels);
PG_FUNCTION_INFO_V1(mlcseq_record_author);

enum {
    ARGUMENT_ROW,
    ARGUMENT_TAG_COLUMN,
    ARGUMENT_TEXT_COLUMNS
};

typedef enum Rights {
    RIGHTS_NONE,
    RIGHTS_TO_READ,
    RIGHTS_TO_UPDATE,
    RIGHTS_OF_OWNER
} Rights;

/* A partition with a tagger of its own, for rows that have its parent's type. */
typedef struct TaggedPartition {
    TaggedTable *tagged;
    AttrMap *map;
    TupleTableSlot *row;
    ExprState *bounds;
} TaggedPartition;

/* What a call keeps for the next row, as long as nothing that it rests on can have changed. */
typedef struct RowCall {
    MemoryContext context;
    Oid type, user;
    NameData tag_column;
    TimestampTz statement;
    CommandId command;

    Oid table;
    TupleTableSlot *given;
    List *partitions;
    EState *executor; /* for their bounds */

    TupleTableSlot *row;    /* the given one, with the columns of tagged */
    TaggedTable *tagged;    /* NULL if the column has never had a tagger */
    TaggedTable *successor; /* for mlcseq_record_author */
    bool has_policies;

    const LinkHasher *links; /* in place of tagged, for a junction table */
    const RowKey *links_key; /* its primary key, or NULL */
    TaggedTable *linked;     /* for mlc_confirm, unless the tagger has been stopped */

    Oid shard; /* on Citus, of the last row */
} RowCall;

static Oid table_of_type(Oid type)
{
    Oid table = get_typ_typrelid(getBaseType(type));
    char kind = get_rel_relkind(table);
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("tagged_row must be a row of a table, but is of type %s", format_type_be(type)),
            errhint("Give the table's name or alias, as in SELECT mlc_is_auto(docs, 'tags') "
                    "FROM docs. A view or a subquery will not do."));
    return table;
}

static bool has_column_right(Oid table, AttrNumber column, AclMode right)
{
    return pg_class_aclcheck(table, GetUserId(), right) == ACLCHECK_OK ||
           pg_attribute_aclcheck(table, column, GetUserId(), right) == ACLCHECK_OK;
}

static void check_rights(Oid table, AttrNumber column, Rights rights)
{
    if (rights == RIGHTS_NONE)
        return;
    bool has_them =
        pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
        pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ALL) == ACLCHECK_OK;
    if (rights == RIGHTS_TO_UPDATE)
        has_them = has_them && has_column_right(table, column, ACL_UPDATE);
    else if (rights == RIGHTS_OF_OWNER)
        has_them = has_privs_of_role(GetUserId(), table_owner(table));
    if (!has_them)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
}

static void find_tagged_partitions(RowCall *call, Relation parent)
{
    const List *tables = find_all_inheritors(call->table, AccessShareLock, NULL);
    call->executor = CreateExecutorState();
    for (int i = 1; i < list_length(tables); i++) {
        Oid oid = list_nth_oid(tables, i);
        Relation table = table_open(oid, NoLock);
        const Tagger *tagger =
            last_tagger_of_column(table, get_attnum(oid, NameStr(call->tag_column)));
        if (tagger && !tagger->is_inherited) {
            const TupleConversionMap *map = convert_tuples_by_name(parent->rd_att, table->rd_att);
            TaggedPartition *partition = palloc(sizeof(TaggedPartition));
            *partition = (TaggedPartition){
                .tagged = tagged_table_create(tagger, table),
                .map = map ? map->attrMap : NULL,
                .row = MakeSingleTupleTableSlot(CreateTupleDescCopy(table->rd_att), &TTSOpsVirtual),
                .bounds = ExecPrepareCheck(RelationGetPartitionQual(table), call->executor),
            };
            call->partitions = lappend(call->partitions, partition);
        }
        table_close(table, NoLock);
    }
}

static void follow_row_to_partition(RowCall *call)
{
    ExprContext *context = GetPerTupleExprContext(call->executor);
    call->tagged = NULL;
    for (int i = 0; i < list_length(call->partitions) && !call->tagged; i++) {
        const TaggedPartition *partition = list_nth(call->partitions, i);
        call->row = partition->map
                        ? execute_attr_map_slot(partition->map, call->given, partition->row)
                        : call->given;
        ResetExprContext(context);
        context->ecxt_scantuple = call->row;
        if (ExecCheck(partition->bounds, context))
            call->tagged = partition->tagged;
    }
}

static void prepare_call(RowCall *call, Rights rights)
{
    call->table = table_of_type(call->type);
    Relation table = table_open(call->table, AccessShareLock);
    AttrNumber column = find_column(call->table, NameStr(call->tag_column));
    check_rights(call->table, column, rights);
    call->has_policies = (rights == RIGHTS_TO_READ || rights == RIGHTS_TO_UPDATE) &&
                         check_enable_rls(call->table, InvalidOid, false) == RLS_ENABLED;
    call->row = call->given =
        MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(table->rd_att), &TTSOpsHeapTuple);
    const Tagger *tagger = last_tagger_of_column(table, column);
    call->tagged = tagger ? tagged_table_create(tagger, table) : NULL;
    if (!tagger && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        find_tagged_partitions(call, table);
    const LinkColumns *links = tagger ? NULL : last_links_in_column(call->table, column);
    if (links) {
        call->links = link_hasher_create(links);
        call->links_key = row_key_find(call->table, table);
        call->linked = rights == RIGHTS_TO_UPDATE ? table_that_links(links) : NULL;
    }
    table_close(table, NoLock);
}

/* On a Citus node, a row has the type of the distributed table and not that of its shard. */
static void follow_row_to_shard(RowCall *call)
{
    const RowTagger *row_tagger = call->tagged->row_tagger;
    if (!citus_has_shards(call->table))
        return;
    Caller caller = become_restricted(table_owner(call->table));
    Oid shard = citus_shard_of_row(call->table, call->row);
    restore_caller(&caller);
    if (shard == call->shard)
        return;
    MemoryContext caller_context = MemoryContextSwitchTo(call->context);
    call->tagged->provenance = provenance_locate(row_tagger->tagger->id, shard, call->table);
    MemoryContextSwitchTo(caller_context);
    call->tagged->orphans = NULL;
    call->shard = shard;
}

static bool is_current(const RowCall *call, Oid type, Name tag_column)
{
    return call->type == type && call->user == GetUserId() &&
           call->statement == GetCurrentStatementStartTimestamp() &&
           call->command == GetActiveSnapshot()->curcid &&
           strcmp(NameStr(call->tag_column), NameStr(*tag_column)) == 0;
}

static RowCall *find_call(FunctionCallInfo fcinfo, Rights rights)
{
    FmgrInfo *function = fcinfo->flinfo;
    Oid type = get_fn_expr_argtype(function, ARGUMENT_ROW);
    Name tag_column = PG_GETARG_NAME(ARGUMENT_TAG_COLUMN);
    RowCall *call = function->fn_extra;
    if (call && is_current(call, type, tag_column))
        return call;
    function->fn_extra = NULL;
    if (call)
        MemoryContextDelete(call->context);

    MemoryContext context =
        AllocSetContextCreate(function->fn_mcxt, "mlcseq tagged row", ALLOCSET_SMALL_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    call = palloc(sizeof(RowCall));
    *call = (RowCall){
        .context = context,
        .type = type,
        .user = GetUserId(),
        .tag_column = *tag_column,
        .statement = GetCurrentStatementStartTimestamp(),
        .command = GetActiveSnapshot()->curcid,
    };
    prepare_call(call, rights);
    MemoryContextSwitchTo(caller_context);
    return function->fn_extra = call;
}

/* Leaves the argument in the result's row. */
static RowCall *begin_call(FunctionCallInfo fcinfo, Rights rights)
{
    if (!ActiveSnapshotSet())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the author of a row's tags can be looked up only in a query"));
    RowCall *call = find_call(fcinfo, rights);
    HeapTuple row = palloc0(sizeof(HeapTupleData));
    row->t_data = PG_GETARG_HEAPTUPLEHEADER(ARGUMENT_ROW);
    row->t_len = HeapTupleHeaderGetDatumLength(row->t_data);
    ExecStoreHeapTuple(row, call->given, false);
    if (call->partitions)
        follow_row_to_partition(call);
    else if (call->tagged)
        follow_row_to_shard(call);
    return call;
}

/* The numbers of the tags' column, and of the texts' or a link's keys. */
static List *content_columns(const RowCall *call)
{
    const LinkColumns *links = call->links ? call->links->columns : NULL;
    const Tagger *tagger = links ? NULL : call->tagged->row_tagger->tagger;
    List *numbers = list_make1_int(links ? links->label : tagger->tag_column);
    for (int i = 0; i < (links ? links->key_count : tagger->text_column_count); i++)
        numbers = lappend_int(numbers, links ? links->keys[i] : tagger->text_columns[i]);
    return numbers;
}

static char *content_select_list(const RowCall *call)
{
    const List *numbers = content_columns(call);
    StringInfoData list;
    initStringInfo(&list);
    for (int i = 0; i < list_length(numbers); i++) {
        const FormData_pg_attribute *column =
            TupleDescAttr(call->row->tts_tupleDescriptor, list_nth_int(numbers, i) - 1);
        appendStringInfo(&list, "%st.%s", i > 0 ? ", " : "",
                         quote_identifier(NameStr(column->attname)));
    }
    return list.data;
}

/* A row can go by its content alone, so a visible key must not vouch for a made-up text. */
static bool result_has_content(const RowCall *call)
{
    const List *numbers = content_columns(call);
    for (int i = 0; i < list_length(numbers); i++) {
        NullableDatum given = row_value(call->row, (AttrNumber)list_nth_int(numbers, i));
        bool is_null = false;
        Datum stored = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, i + 1, &is_null);
        const FormData_pg_attribute *column = TupleDescAttr(SPI_tuptable->tupdesc, i);
        if (is_null != given.isnull ||
            (!is_null && !datum_image_eq(stored, given.value, column->attbyval, column->attlen)))
            return false;
    }
    return true;
}

/* FOR UPDATE makes the policies for UPDATE apply too. It may find a later version of the row. */
static bool is_stored(const RowCall *call, Datum row, bool is_update)
{
    /* A partition's key may not be unique in its parent. */
    const RowKey *key = call->partitions || call->links ? call->links_key : call->tagged->key;
    Oid table = OidIsValid(call->shard) ? call->shard : call->table;
    const char *sql = psprintf("SELECT %s FROM %s AS t WHERE %s LIMIT 1%s",
                               content_select_list(call), table_in_query(table),
                               key ? row_key_condition(key)
                                   : "ROW(t.*)::pg_catalog.record OPERATOR(pg_catalog.*=) $1",
                               is_update ? " FOR NO KEY UPDATE" : "");
    Datum values[INDEX_MAX_KEYS] = {row};
    if (key && !row_key_read(key, call->row, values))
        return false;

    /* In RETURNING, the row has been written by the current command. */
    SPI_connect();
    PushCopiedSnapshot(GetActiveSnapshot());
    GetActiveSnapshot()->curcid++;
    check_spi(SPI_execute_with_args(sql, key ? key->count : 1,
                                    key ? (Oid *)key->types : (Oid *)&call->type, values, NULL,
                                    !is_update, 1),
              sql);
    bool is_found = SPI_processed > 0 && (is_update || result_has_content(call));
    PopActiveSnapshot();
    SPI_finish();
    return is_found;
}

static bool policies_allow(const RowCall *call, Datum row, bool is_update)
{
    return !call->has_policies || is_stored(call, row, is_update);
}

static bool has_tags(const RowCall *call)
{
    const TaggedTable *tagged = call->tagged;
    return tagged && !tag_column_is_null(&tagged->row_tagger->tags, tags_in(tagged, call->row));
}

/* The record of a link of the tagger's that the role may see, or NULL. */
static const LinkRecord *visible_taggers_link(const RowCall *call, Datum row)
{
    const LinkRecord *record = find_taggers_link(call->links, call->row, GetActiveSnapshot());
    return record && policies_allow(call, row, false) ? record : NULL;
}

static __attribute__((noreturn)) void report_just_changed(const RowCall *call)
{
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not confirm the tags of a row of \"%s\", which has just changed",
                   get_rel_name(call->table)),
            errhint("Read the row again."));
}

/* A deletion that did not wait for the example would leave it behind. NEW may not be stored yet. */
static void lock_row_for_learning(const RowCall *call, Datum row)
{
    const TaggedTable *tagged = call->tagged;
    if (tagged->row_tagger->options.learn && tagged->key && !call->partitions &&
        is_stored(call, row, false) && !is_stored(call, row, true))
        report_just_changed(call);
}

static bool confirm_link(const RowCall *call, Datum row)
{
    const LinkRecord *record = visible_taggers_link(call, row);
    if (!record || record->is_taken || !policies_allow(call, row, true))
        return false;
    if (!link_record_delete(record, true))
        report_just_changed(call);
    if (call->linked)
        learn_from_link(call->linked, call->row);
    return true;
}

Datum mlcseq_is_auto(PG_FUNCTION_ARGS)
{
    const RowCall *call = begin_call(fcinfo, RIGHTS_TO_READ);
    if (call->links)
        PG_RETURN_BOOL(visible_taggers_link(call, PG_GETARG_DATUM(ARGUMENT_ROW)) != NULL);
    if (!has_tags(call))
        PG_RETURN_BOOL(false);
    Author author = find_author(call->tagged, call->row, GetActiveSnapshot()).author;
    PG_RETURN_BOOL(author == AUTHOR_TAGGER &&
                   policies_allow(call, PG_GETARG_DATUM(ARGUMENT_ROW), false));
}

Datum mlcseq_confirm(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_confirm()");
    const RowCall *call = begin_call(fcinfo, RIGHTS_TO_UPDATE);
    TaggedTable *tagged = call->tagged;
    if (call->links)
        PG_RETURN_BOOL(confirm_link(call, PG_GETARG_DATUM(ARGUMENT_ROW)));
    if (!has_tags(call))
        PG_RETURN_BOOL(false);
    Authorship seen = find_author(tagged, call->row, GetActiveSnapshot());
    Datum row = PG_GETARG_DATUM(ARGUMENT_ROW);
    if (!policies_allow(call, row, false) || !policies_allow(call, row, true))
        PG_RETURN_BOOL(false);
    /* Tags that only pass for a person's, by a duplicate's record or for want of any, get one. */
    if (seen.author == AUTHOR_PERSON && seen.is_recorded) {
        confirm_duplicates(tagged, call->row);
        PG_RETURN_BOOL(false);
    }

    lock_row_for_learning(call, row);
    Authorship latest;
    (void)take_author(tagged, call->row, true, &latest);
    if (seen.is_recorded && !latest.is_recorded)
        report_just_changed(call);
    (void)record_author(tagged, call->row, tags_in(tagged, call->row), AUTHOR_PERSON, 0);
    confirm_duplicates(tagged, call->row);
    bool was_confirmed = latest.author == AUTHOR_PERSON && latest.is_recorded &&
                         fingerprint_uses_primary_key(tagged->fingerprinter);
    if (seen.author == AUTHOR_PERSON || was_confirmed)
        PG_RETURN_BOOL(false);
    Datum tags = tags_in(tagged, call->row).value;
    (void)learn_from_row(tagged->row_tagger, call->row, &tags, 1);
    PG_RETURN_BOOL(true);
}

Datum mlcseq_lacks_labels(PG_FUNCTION_ARGS)
{
    bool is_mask = mask_made_call(fcinfo->flinfo);
    const RowCall *call = begin_call(fcinfo, is_mask ? RIGHTS_NONE : RIGHTS_TO_READ);
    bool is_taggers_link = call->links && visible_taggers_link(call, PG_GETARG_DATUM(ARGUMENT_ROW));
    if (is_taggers_link && is_mask)
        mask_note_hidden_row();
    if (!call->tagged)
        PG_RETURN_BOOL(is_taggers_link);
    Author author = find_author(call->tagged, call->row, GetActiveSnapshot()).author;
    if (author == AUTHOR_TAGGER && is_mask && has_tags(call))
        mask_note_hidden_row();
    PG_RETURN_BOOL(author != AUTHOR_PERSON &&
                   policies_allow(call, PG_GETARG_DATUM(ARGUMENT_ROW), false));
}

static TaggedTable *tagged_with_texts(const RowCall *call, ArrayType *names)
{
    MemoryContext caller_context = MemoryContextSwitchTo(call->context);
    Tagger *tagger = palloc(sizeof(Tagger));
    *tagger = *call->tagged->row_tagger->tagger;
    set_text_columns(tagger, names);
    Relation table = table_open(call->table, AccessShareLock);
    TaggedTable *tagged = tagged_table_create(tagger, table);
    table_close(table, NoLock);
    MemoryContextSwitchTo(caller_context);
    return tagged;
}

/* Gives the row a record that a tagger with these text columns will find, unless it has one. */
Datum mlcseq_record_author(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_auto_tag()");
    RowCall *call = begin_call(fcinfo, RIGHTS_OF_OWNER);
    if (!call->tagged || call->partitions)
        PG_RETURN_BOOL(false);
    if (!call->successor)
        call->successor = tagged_with_texts(call, PG_GETARG_ARRAYTYPE_P(ARGUMENT_TEXT_COLUMNS));

    /* This statement's own records are not seen, so each of several equal rows gets one. */
    Snapshot snapshot = GetActiveSnapshot();
    Provenance *provenance = &call->successor->provenance;
    if (provenance->cache != call->tagged->provenance.cache) {
        *provenance = call->tagged->provenance;
        provenance->is_bulk_load =
            OidIsValid(provenance->table) && provenance_is_empty(provenance, snapshot);
    }
    /* Writers are locked out, so a new tagger is spared every search. */
    bool is_new = provenance->is_bulk_load;
    Authorship authorship = is_new ? author_without_record(call->tagged, call->row)
                                   : find_author(call->tagged, call->row, snapshot);
    if (authorship.author == AUTHOR_NONE)
        PG_RETURN_BOOL(false);
    Authorship found = is_new ? (Authorship){.author = AUTHOR_NONE}
                              : find_recorded_author(call->successor, call->row, snapshot);
    Author recorded = found.is_recorded ? found.author : AUTHOR_NONE;
    if (recorded == authorship.author)
        PG_RETURN_BOOL(false);
    /* It is from when a tagger last read these columns. With no key, it may be a duplicate's. */
    Authorship outdated;
    if (recorded != AUTHOR_NONE && fingerprint_uses_primary_key(call->successor->fingerprinter))
        (void)take_author(call->successor, call->row, true, &outdated);
    (void)record_author(call->successor, call->row, tags_in(call->tagged, call->row),
                        authorship.author, 0);
    PG_RETURN_BOOL(true);
}
