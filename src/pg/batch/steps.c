#include "pg/support/server.h"

#include "utils/datum.h"
#include "utils/hsearch.h"

#include "model/predict/abilities.h"
#include "pg/batch/steps.h"
#include "pg/batch/write.h"
#include "pg/support/subtransaction.h"
#include "pg/tagger/choose.h"
#include "pg/worker/worker.h"

/* Rows are seldom locked between their prediction and their write, so this is ample. */
#define MAX_CACHED_PREDICTIONS 10000

/* Rows of one partition, and the one that a step has come to. */
typedef struct RowGroup {
    Batch *batch;
    BatchRow **rows;
    int count, next;
    bool is_alone; /* the next rows failed together, so each is predicted by itself */
} RowGroup;

/* The tags of a row that turned out to be busy, for when it is tried again. */
typedef struct CachedPrediction {
    int64
        key[4]; /* the hashes of the text and of the model, the partition, and the column's type */
    Datum tags;
} CachedPrediction;

static HTAB *cached_predictions;
static MemoryContext cache_context;

/* Any other may no longer fit the row, or has a score too. */
static bool can_cache(const RowTagger *root, const BatchRow *row)
{
    return row->is_predicted && !root->may_refuse && !root->tags.score_number &&
           !row->value.tags.isnull;
}

static void cache_prediction(const Batch *batch, const BatchRow *row)
{
    const RowTagger *root = batch->root->row_tagger;
    if (!cache_context)
        cache_context =
            AllocSetContextCreate(TopMemoryContext, "mlcseq kept tags", ALLOCSET_SMALL_SIZES);
    if (!cached_predictions || hash_get_num_entries(cached_predictions) >= MAX_CACHED_PREDICTIONS) {
        cached_predictions = NULL;
        MemoryContextReset(cache_context);
        HASHCTL shape = {.keysize = sizeof(int64[4]),
                         .entrysize = sizeof(CachedPrediction),
                         .hcxt = cache_context};
        cached_predictions =
            hash_create("mlcseq kept tags", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    }
    int64 key[] = {row->text_hash, root->model_hash, row->partition, root->tags.type};
    if (hash_search(cached_predictions, key, HASH_FIND, NULL))
        return;
    MemoryContext caller_context = MemoryContextSwitchTo(cache_context);
    Datum tags = datumCopy(row->value.tags.value, false, -1);
    MemoryContextSwitchTo(caller_context);
    ((CachedPrediction *)hash_search(cached_predictions, key, HASH_ENTER, NULL))->tags = tags;
}

static void use_cached_prediction(const Batch *batch, BatchRow *row)
{
    const RowTagger *root = batch->root->row_tagger;
    int64 key[] = {row->text_hash, root->model_hash, row->partition, root->tags.type};
    const CachedPrediction *kept =
        cached_predictions ? hash_search(cached_predictions, key, HASH_FIND, NULL) : NULL;
    if (kept && !root->may_refuse) {
        row->value = without_score((NullableDatum){.value = datumCopy(kept->tags, false, -1)});
        row->is_predicted = true;
        row->state = ROW_PREDICTED;
    }
}

/* After an error, the step goes on behind the row that it had come to. */
static void run_step(RowGroup *group, void (*step)(void *group))
{
    for (group->next = 0; group->next < group->count; group->next++) {
        ErrorData *error = try_in_subtransaction(step, group);
        if (error && group->next == group->count)
            ReThrowError(error);
        if (error) {
            group->rows[group->next]->state = ROW_FAILED;
            group->rows[group->next]->error = error;
            group->is_alone = true;
        }
    }
}

static RowState examine_row(const Partition *partition, BatchRow *row)
{
    const TaggedTable *table = partition->table;
    if (!table || !table_tuple_fetch_row_version(partition->relation, &row->location,
                                                 GetActiveSnapshot(), partition->row))
        return ROW_LEFT;
    if (!row_tagger_meets_condition(table->row_tagger, partition->row))
        return ROW_LEFT;
    MlcText text = row_tagger_read_text(table->row_tagger, partition->row);
    if (!text.bytes)
        return ROW_LEFT;
    row->text = (MlcText){memcpy(palloc(text.length), text.bytes, text.length), text.length};
    row->text_hash = fingerprint_text(table->fingerprinter, partition->row);
    return ROW_DUE;
}

static void examine_step(void *argument)
{
    RowGroup *group = argument;
    Caller caller = row_tagger_become_owner(group->batch->root->row_tagger);
    Partition partition = batch_open_partition(group->batch, group->rows[0]->partition);
    for (; group->next < group->count; group->next++) {
        CHECK_FOR_INTERRUPTS();
        BatchRow *row = group->rows[group->next];
        if (row->state == ROW_FOUND)
            row->state = examine_row(&partition, row);
    }
    batch_close_partition(&partition);
    restore_caller(&caller);
}

/* Lets a transformer encode the next rows together. Returns the index after the last of them. */
static int encode_batch(const RowGroup *group)
{
    MlcText texts[MLC_BATCH_TEXTS];
    size_t count = 0;
    int end = group->next;
    for (; end < group->count && count < (group->is_alone ? 1 : MLC_BATCH_TEXTS); end++) {
        if (group->rows[end]->state == ROW_DUE)
            texts[count++] = group->rows[end]->text;
    }
    if (count > 0)
        row_tagger_encode_batch(group->batch->root->row_tagger, texts, count);
    return end;
}

static void predict_step(void *argument)
{
    RowGroup *group = argument;
    Caller caller = row_tagger_become_owner(group->batch->root->row_tagger);
    Partition partition = batch_open_partition(group->batch, group->rows[0]->partition);
    for (int encoded_end = group->next; group->next < group->count; group->next++) {
        CHECK_FOR_INTERRUPTS();
        BatchRow *row = group->rows[group->next];
        if (row->state != ROW_DUE)
            continue;
        worker_end_user_code();
        if (group->next >= encoded_end)
            encoded_end = encode_batch(group);
        RowTagger *row_tagger = partition.table->row_tagger;
        Labels labels = row_tagger_labels_of(row_tagger, row->text, NIL);
        worker_begin_user_code();
        if (row_tagger->constraints &&
            !table_tuple_fetch_row_version(partition.relation, &row->location, GetActiveSnapshot(),
                                           partition.row))
            elog(ERROR, "a row has left the batch's snapshot");
        row->value =
            choose_tags(row_tagger, &(Destination){.row = partition.row}, row->text, labels);
        row->is_predicted = true;
        row->state = ROW_PREDICTED;
    }
    batch_close_partition(&partition);
    restore_caller(&caller);
}

static void examine_group(RowGroup *group)
{
    run_step(group, examine_step);
    fail_hidden_rows(group->batch, group->rows, group->count);
}

static void tag_group(RowGroup *group)
{
    for (int i = 0; i < group->count; i++) {
        if (group->rows[i]->state == ROW_DUE)
            use_cached_prediction(group->batch, group->rows[i]);
    }
    run_step(group, predict_step);

    /* An error may have ended the last prediction. */
    worker_begin_user_code();
    write_rows(group->batch, group->rows, group->count);
    for (int i = 0; i < group->count; i++) {
        if (group->rows[i]->state == ROW_BUSY &&
            can_cache(group->batch->root->row_tagger, group->rows[i]))
            cache_prediction(group->batch, group->rows[i]);
    }
}

/* For the rows of each partition that are in that state. */
static void for_each_group(Batch *batch, const List *rows, RowState state,
                           void (*action)(RowGroup *group))
{
    BatchRow **chosen = palloc((size_t)list_length(rows) * sizeof(BatchRow *));
    for (int next = 0; next < list_length(rows);) {
        RowGroup group = {.batch = batch, .rows = chosen};
        for (; next < list_length(rows); next++) {
            BatchRow *row = list_nth(rows, next);
            if (group.count > 0 && row->partition != chosen[0]->partition)
                break;
            if (row->state == state)
                chosen[group.count++] = row;
        }
        if (group.count > 0)
            action(&group);
    }
    pfree(chosen);
}

void examine_rows(Batch *batch, const List *rows)
{
    for_each_group(batch, rows, ROW_FOUND, examine_group);
}

void tag_rows(Batch *batch, const List *rows)
{
    examine_rows(batch, rows);
    for_each_group(batch, rows, ROW_DUE, tag_group);
}
