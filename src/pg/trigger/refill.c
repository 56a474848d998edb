#include "pg/support/server.h"

#include "executor/executor.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/typcache.h"

#include "pg/catalog/citus.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/trigger/refill.h"

typedef struct Refill {
    Oid table, type;
    int64 tagger;
    Datum tag;
    List *referenced;
} Refill;

/* In the transaction's memory, with one for each tag. */
static List *refills;
static MemoryContextCallback at_transaction_end;

static ExecutorFinish_hook_type next_hook;
static bool is_hooked;

static void forget_refills(void *argument)
{
    (void)argument;
    refills = NIL;
}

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

static bool deletes_from(const QueryDesc *query, const List *tables)
{
    const PlannedStmt *statement = query->plannedstmt;
    if (query->operation != CMD_DELETE || query->estate->es_processed == 0 ||
        !IsA(statement->planTree, ModifyTable))
        return false;
    Index target = ((const ModifyTable *)statement->planTree)->nominalRelation;
    return list_member_oid(tables, rt_fetch(target, statement->rtable)->relid);
}

/* A statement's AFTER triggers, which test the foreign keys, fire as it finishes. */
static void finish_statement(QueryDesc *query)
{
    /* The updates add to the list. */
    for (int i = 0, count = list_length(refills); i < count; i++) {
        const Refill *refill = list_nth(refills, i);
        if (deletes_from(query, refill->referenced))
            predict_again(refill);
    }
    if (next_hook)
        next_hook(query);
    else
        standard_ExecutorFinish(query);
}

static bool is_noted(const RowTagger *row_tagger, Datum tag)
{
    const TagColumn *column = &row_tagger->tags;
    for (int i = 0; i < list_length(refills); i++) {
        const Refill *known = list_nth(refills, i);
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
    if (!is_hooked) {
        next_hook = ExecutorFinish_hook;
        ExecutorFinish_hook = finish_statement;
        is_hooked = true;
    }

    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    Refill *refill = palloc(sizeof(Refill));
    *refill = (Refill){row_tagger->root, column->type, row_tagger->tagger->id,
                       datumCopy(tags.value, column->label_by_value, column->label_length),
                       list_copy(referenced)};
    refills = lappend(refills, refill);
    if (list_length(refills) == 1) {
        at_transaction_end = (MemoryContextCallback){.func = forget_refills};
        MemoryContextRegisterResetCallback(TopTransactionContext, &at_transaction_end);
    }
    MemoryContextSwitchTo(caller_context);
}
