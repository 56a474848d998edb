#include "pg/support/server.h"

#include "access/multixact.h"
#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"

#include "pg/batch/batch.h"
#include "pg/junction/renew.h"
#include "pg/support/query.h"

void make_constraints_immediate(void)
{
    AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

Batch *batch_begin(const Tagger *tagger)
{
    MemoryContext context = new_context("mlcseq batch");
    Batch *batch = MemoryContextAllocZero(context, sizeof(Batch));
    batch->context = context;
    batch->caller_context = MemoryContextSwitchTo(context);
    push_statement_snapshot();

    batch->root = tagged_table_open(tagger);
    if (tagger->links)
        check_junction_is_usable(batch->root);
    row_tagger_open_model(batch->root->row_tagger);
    batch->partitions = list_make1(batch->root);
    /* A tagger's "overwrite" of true is about new texts, and these rows have none. */
    batch->replaces = Min(batch->root->row_tagger->options.replaces, OVERWRITE_OWN);
    /* Renewing the tags would only erase them. */
    if (!reaches_min_precision(batch->root->row_tagger))
        batch->replaces = OVERWRITE_NONE;
    return batch;
}

uint64 batch_end(Batch *batch)
{
    uint64 tagged = batch->tagged;
    PopActiveSnapshot();
    MemoryContextSwitchTo(batch->caller_context);
    MemoryContextDelete(batch->context);
    return tagged;
}

static TaggedTable *tagged_table_for(Batch *batch, Relation relation)
{
    Oid table = RelationGetRelid(relation);
    for (int i = list_length(batch->partitions) - 1; i >= 0; i--) {
        TaggedTable *known = list_nth(batch->partitions, i);
        if (known->row_tagger->tagger->table == table)
            return known;
    }

    const RowTagger *root = batch->root->row_tagger;
    MemoryContext caller_context = MemoryContextSwitchTo(batch->context);
    TaggedTable *tagged = NULL;
    const Tagger *tagger = tagger_with_id(relation, root->tagger->id);
    if (tagger && tagger_root_table(tagger) == root->root) {
        tagged = tagged_table_create(tagger, relation);
        row_tagger_share_model(tagged->row_tagger, root);
        batch->partitions = lappend(batch->partitions, tagged);
    }
    MemoryContextSwitchTo(caller_context);
    return tagged;
}

Partition batch_open_partition(Batch *batch, Oid table)
{
    Relation relation = try_table_open(table, RowExclusiveLock);
    if (!relation)
        return (Partition){0};
    return (Partition){
        .relation = relation,
        .row = table_slot_create(relation, NULL),
        .table = tagged_table_for(batch, relation),
    };
}

void batch_close_partition(const Partition *partition)
{
    if (!partition->relation)
        return;
    ExecDropSingleTupleTableSlot(partition->row);
    table_close(partition->relation, NoLock);
}

bool batch_replaces(const Batch *batch, const Authorship *authorship)
{
    if (authorship->author == AUTHOR_PERSON)
        return batch->replaces == OVERWRITE_ALL;
    if (authorship->author == AUTHOR_TAGGER)
        return (batch->replaces != OVERWRITE_NONE || authorship->is_blank) &&
               authorship->model_hash != batch->root->row_tagger->model_hash;
    return true;
}

bool keeps_placeholder(const Partition *partition, const Authorship *authorship, int64 hash)
{
    const TaggedTable *table = partition->table;
    return hash != 0 && authorship->author == AUTHOR_PERSON && !authorship->is_recorded &&
           tag_column_hash(&table->row_tagger->tags, tags_in(table, partition->row)) == hash;
}

bool batch_wants_row(const Batch *batch, const Partition *partition, BatchRow *row)
{
    TaggedTable *table = partition->table;
    if (!row_tagger_has_text(table->row_tagger, partition->row))
        return false;
    if (table->row_tagger->tagger->links)
        return links_are_due(table, partition->row, batch->replaces, GetActiveSnapshot(),
                             &row->has_tags);
    Authorship authorship = find_author(table, partition->row, GetActiveSnapshot());
    if (keeps_placeholder(partition, &authorship, row->placeholder_hash))
        authorship = (Authorship){.author = AUTHOR_NONE};
    row->has_tags = authorship.author != AUTHOR_NONE;
    /* Finding that out took predictions, which the next backfill is spared. */
    if (authorship.is_legacy && authorship.author == AUTHOR_PERSON)
        (void)record_author(table, partition->row, tags_in(table, partition->row), AUTHOR_PERSON,
                            0);
    return batch_replaces(batch, &authorship);
}

static bool is_another_running(TransactionId transaction)
{
    return !TransactionIdIsCurrentTransactionId(transaction) &&
           TransactionIdIsInProgress(transaction);
}

static bool any_member_blocks(MultiXactId lockers, bool only_lock)
{
    MultiXactMember *members = NULL;
    int count = GetMultiXactIdMembers(lockers, &members, false, only_lock);
    for (int i = 0; i < count; i++) {
        if (members[i].status != MultiXactStatusForKeyShare && is_another_running(members[i].xid))
            return true;
    }
    return false;
}

/* The server's only way to ask is to take the lock, which would be written to the WAL. */
bool row_is_locked(const Partition *partition)
{
    const BufferHeapTupleTableSlot *slot = (const BufferHeapTupleTableSlot *)partition->row;
    if (!TTS_IS_BUFFERTUPLE(partition->row) || !BufferIsValid(slot->buffer))
        return false;
    LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
    uint16 flags = slot->base.tuple->t_data->t_infomask;
    TransactionId locker = HeapTupleHeaderGetRawXmax(slot->base.tuple->t_data);
    LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);

    if ((flags & HEAP_XMAX_INVALID) || HEAP_LOCKED_UPGRADED(flags))
        return false;
    if (flags & HEAP_XMAX_IS_MULTI)
        return any_member_blocks(locker, HEAP_XMAX_IS_LOCKED_ONLY(flags));
    return !HEAP_XMAX_IS_KEYSHR_LOCKED(flags) && is_another_running(locker);
}
