#include "pg/support/server.h"

#include "utils/datum.h"
#include "utils/typcache.h"

#include "pg/catalog/citus.h"
#include "pg/support/delete_watch.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/trigger/refill.h"

typedef struct Refill {
    Oid table, type;
    int64 tagger;
    Datum tag;
    List *referenced;
} Refill;

static void after_delete(QueryDesc *query, Oid table);

/* It has a Refill for each tag. */
static DeleteWatch watch = {.after_delete = after_delete};

/* The rows are those that have the tag, from the tagger, since this transaction began. */
static char *refill_sql(const Refill *refill, AttrNumber number)
{
    const char *name = get_attname(refill->table, number, false);
    Oid base = getBaseType(refill->type);
    StringInfoData sql;
    initStringInfo(&sql);
    appendStringInfo(&sql,
                     "UPDATE %s AS t SET %s = NULL WHERE mlcseq_internal.lacks_labels(t.*, %s)"
                     " AND pg_catalog.age(t.xmin) OPERATOR(pg_catalog.<=) 0 AND ",
                     table_in_query(refill->table), quote_identifier(name),
                     quote_literal_cstr(name));
    generate_operator_clause(&sql, psprintf("t.%s", quote_identifier(name)), refill->type,
                             lookup_type_cache(base, TYPECACHE_EQ_OPR)->eq_opr, "$1", base);
    return sql.data;
}

/* With the role and the flags of the server's own ON DELETE SET NULL, which the trigger knows. */
static void predict_again(const Refill *refill)
{
    Relation table = try_table_open(refill->table, RowExclusiveLock);
    if (!table)
        return;
    const Tagger *tagger = tagger_with_id(table, refill->tagger);
    table_close(table, NoLock);
    if (!tagger || get_atttype(refill->table, tagger->tag_column) != refill->type)
        return;

    Oid owner = table_owner(refill->table);
    Caller caller = become_restricted(owner);
    SetUserIdAndSecContext(owner, caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                      SECURITY_NOFORCE_RLS);
    set_until_restored("search_path", tagger->search_path);
    Parameters parameters = first_parameter(getBaseType(refill->type), refill->tag);
    SPI_connect();
    (void)execute_statement(refill_sql(refill, tagger->tag_column), &parameters);
    SPI_finish();
    restore_caller(&caller);
}

static void after_delete(QueryDesc *query, Oid table)
{
    /* The updates add to the list. */
    for (int i = 0, count = list_length(watch.notes); i < count; i++) {
        const Refill *refill = list_nth(watch.notes, i);
        if (query->estate->es_processed > 0 && list_member_oid(refill->referenced, table))
            predict_again(refill);
    }
}

static bool is_noted(const RowTagger *row_tagger, Datum tag)
{
    const TagColumn *column = &row_tagger->tags;
    for (int i = 0; i < list_length(watch.notes); i++) {
        const Refill *known = list_nth(watch.notes, i);
        if (known->table == row_tagger->root && known->tagger == row_tagger->tagger->id &&
            known->type == column->type &&
            datum_image_eq(known->tag, tag, column->label_by_value, column->label_length))
            return true;
    }
    return false;
}

void refill_note(const RowTagger *row_tagger, NullableDatum tags)
{
    const TagColumn *column = &row_tagger->tags;
    const List *referenced = referenced_tables(row_tagger->constraints);
    if (tags.isnull || !referenced || column->form != TAG_FORM_SCALAR ||
        is_noted(row_tagger, tags.value) || citus_manages(row_tagger->root))
        return;
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    Refill *refill = palloc(sizeof(Refill));
    *refill = (Refill){row_tagger->root, column->type, row_tagger->tagger->id,
                       datumCopy(tags.value, column->label_by_value, column->label_length),
                       list_copy(referenced)};
    MemoryContextSwitchTo(caller_context);
    delete_watch_add(&watch, refill);
}
