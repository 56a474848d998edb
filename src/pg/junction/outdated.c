#include "pg/support/server.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"

#include "pg/junction/edits.h"
#include "pg/junction/outdated.h"
#include "pg/support/delete_watch.h"

/* Each DELETE that finds nothing reads them all. */
#define MAX_OUTDATED_LINKS 10000

/* The deleted tuple cannot be pruned while that subtransaction may yet commit. */
typedef struct OutdatedLink {
    int64 tagger;
    Oid table;
    TransactionId deleter;
    ItemPointerData location;
} OutdatedLink;

/* A statement's WHERE and its policies, as the executor has prepared them. */
typedef struct Condition {
    ScanState *scan;
    ExprState *of_index; /* the part that is not in the scan's own qual, or NULL */
    Bitmapset *columns;
} Condition;

static void after_delete(QueryDesc *query, Oid table);
static DeleteWatch watch = {.after_delete = after_delete};

/* False unless the statement simply scans its table. */
static bool find_condition(const QueryDesc *query, Oid table, Condition *condition)
{
    PlanState *scan = outerPlanState(query->planstate);
    List *of_index = NIL;
    *condition = (Condition){.scan = (ScanState *)scan};
    if (IsA(scan, IndexScanState)) {
        condition->of_index = ((IndexScanState *)scan)->indexqualorig;
        of_index = ((IndexScan *)scan->plan)->indexqualorig;
    } else if (IsA(scan, BitmapHeapScanState)) {
        condition->of_index = ((BitmapHeapScanState *)scan)->bitmapqualorig;
        of_index = ((BitmapHeapScan *)scan->plan)->bitmapqualorig;
    } else if (!IsA(scan, SeqScanState)) {
        return false;
    }
    pull_varattnos((Node *)list_make2(of_index, scan->plan->qual), ((Scan *)scan->plan)->scanrelid,
                   &condition->columns);
    return RelationGetRelid(condition->scan->ss_currentRelation) == table;
}

static bool reads_column(const Condition *condition, AttrNumber column)
{
    return bms_is_member(column - FirstLowInvalidHeapAttributeNumber, condition->columns);
}

static bool names_row_and_label(const Condition *condition, const LinkColumns *columns)
{
    for (int i = 0; i < columns->key_count; i++) {
        if (!reads_column(condition, columns->keys[i]))
            return false;
    }
    return reads_column(condition, columns->label);
}

/* Leaves the link in the scan's slot. */
static bool meets_condition(const Condition *condition, ItemPointerData location)
{
    ScanState *scan = condition->scan;
    ExprContext *context = scan->ps.ps_ExprContext;
    context->ecxt_scantuple = scan->ss_ScanTupleSlot;
    return table_tuple_fetch_row_version(scan->ss_currentRelation, &location, SnapshotAny,
                                         scan->ss_ScanTupleSlot) &&
           ExecQualAndReset(condition->of_index, context) &&
           ExecQualAndReset(scan->ps.qual, context);
}

/* Returns how many. */
static uint64 take_over_deletions(const Condition *condition, const LinkColumns *columns)
{
    /* The table may have been truncated since. */
    BlockNumber blocks = RelationGetNumberOfBlocks(condition->scan->ss_currentRelation);
    TaggedTable *table = table_that_links(columns);
    uint64 count = 0;
    for (int i = 0; table && i < list_length(watch.notes); i++) {
        CHECK_FOR_INTERRUPTS();
        OutdatedLink *link = list_nth(watch.notes, i);
        if (link->tagger == columns->tagger && link->table == columns->table &&
            TransactionIdIsCurrentTransactionId(link->deleter) &&
            ItemPointerGetBlockNumber(&link->location) < blocks &&
            meets_condition(condition, link->location))
            count += person_removes_outdated_link(table, condition->scan->ss_ScanTupleSlot);
    }
    return count;
}

static void after_delete(QueryDesc *query, Oid table)
{
    Condition condition;
    if (query->estate->es_processed > 0 || query->plannedstmt->hasReturning)
        return;
    MemoryContext scratch = new_context("mlcseq outdated links");
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    const List *all = find_condition(query, table, &condition) ? link_columns_in(table) : NIL;
    for (int i = 0; i < list_length(all); i++) {
        const LinkColumns *columns = list_nth(all, i);
        if (is_persons_write(columns->tagger) && names_row_and_label(&condition, columns))
            query->estate->es_processed += take_over_deletions(&condition, columns);
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(scratch);
}

void note_outdated_link(const RowLinks *row, const Link *link)
{
    if (list_length(watch.notes) == MAX_OUTDATED_LINKS)
        return;
    OutdatedLink *note = MemoryContextAlloc(TopTransactionContext, sizeof(OutdatedLink));
    *note = (OutdatedLink){row->id.tagger, row->table->row_tagger->tags.table,
                           GetCurrentTransactionId(), link->location};
    delete_watch_add(&watch, note);
}
