#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/batch/steps.h"
#include "pg/batch/write.h"
#include "pg/support/subtransaction.h"
#include "pg/worker/worker.h"

/* Rows are seldom locked between their prediction and their write, so this is ample. */
#define MAX_KEPT_PREDICTIONS 10000

/* Rows of one partition, and the one that a step has come to. */
typedef struct Run {
    Batch *batch;
    BatchRow **rows;
    int count, next;
    bool is_alone; /* the next rows failed together, so each is predicted by itself */
} Run;

/* The tags of a row that turned out to be busy, for when it is tried again. */
typedef struct KeptPrediction {
    int64 hashes[2]; /* of the text, which is one tagger's, and of the model */
    char *tags;
} KeptPrediction;

static HTAB *kept_predictions;
static MemoryContext kept_context;

static void keep_prediction(const Batch *batch, const BatchRow *row)
{
    if (!kept_context)
        kept_context =
            AllocSetContextCreate(TopMemoryContext, "mlcseq kept tags", ALLOCSET_SMALL_SIZES);
    if (!kept_predictions || hash_get_num_entries(kept_predictions) >= MAX_KEPT_PREDICTIONS) {
        kept_predictions = NULL;
        MemoryContextReset(kept_context);
        HASHCTL shape = {
            .keysize = sizeof(int64[2]), .entrysize = sizeof(KeptPrediction), .hcxt = kept_context};
        kept_predictions =
            hash_create("mlcseq kept tags", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    }
    int64 key[] = {row->text_hash, batch->root->row_tagger->model_hash};
    if (hash_search(kept_predictions, key, HASH_FIND, NULL))
        return;
    char *tags = MemoryContextStrdup(kept_context, row->tags);
    ((KeptPrediction *)hash_search(kept_predictions, key, HASH_ENTER, NULL))->tags = tags;
}

static void use_kept_prediction(const Batch *batch, BatchRow *row)
{
    int64 key[] = {row->text_hash, batch->root->row_tagger->model_hash};
    const KeptPrediction *kept =
        kept_predictions ? hash_search(kept_predictions, key, HASH_FIND, NULL) : NULL;
    if (kept) {
        row->tags = pstrdup(kept->tags);
        row->state = ROW_PREDICTED;
    }
}

/* After an error, the step goes on behind the row that it had come to. */
static void run_step(Run *run, void (*step)(void *run))
{
    for (run->next = 0; run->next < run->count; run->next++) {
        ErrorData *error = attempt(step, run);
        if (error && run->next == run->count)
            ReThrowError(error);
        if (error) {
            run->rows[run->next]->state = ROW_FAILED;
            run->rows[run->next]->error = error;
            run->is_alone = true;
        }
    }
}

static RowState examine_row(const Partition *partition, BatchRow *row)
{
    const TaggedTable *table = partition->table;
    if (!table ||
        !table_tuple_fetch_row_version(partition->relation, &row->location, GetActiveSnapshot(),
                                       partition->row) ||
        !row_tagger_meets_condition(table->row_tagger, partition->row))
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
    Run *run = argument;
    Caller caller = row_tagger_become_owner(run->batch->root->row_tagger);
    Partition partition = batch_open_partition(run->batch, run->rows[0]->partition);
    for (; run->next < run->count; run->next++) {
        CHECK_FOR_INTERRUPTS();
        BatchRow *row = run->rows[run->next];
        if (row->state == ROW_FOUND)
            row->state = examine_row(&partition, row);
    }
    batch_close_partition(&partition);
    restore_caller(&caller);
}

/* Lets a transformer encode the next rows together. Returns the index after the last of them. */
static int expect_group(const Run *run)
{
    MlcText texts[MLC_BATCH_TEXTS];
    size_t count = 0;
    int end = run->next;
    for (; end < run->count && count < (run->is_alone ? 1 : MLC_BATCH_TEXTS); end++) {
        if (run->rows[end]->state == ROW_DUE)
            texts[count++] = run->rows[end]->text;
    }
    if (count > 0)
        row_tagger_expect(run->batch->root->row_tagger, texts, count);
    return end;
}

static void predict_step(void *argument)
{
    Run *run = argument;
    RowTagger *row_tagger = run->batch->root->row_tagger;
    Caller caller = row_tagger_become_owner(row_tagger);
    for (int group_end = run->next; run->next < run->count; run->next++) {
        CHECK_FOR_INTERRUPTS();
        BatchRow *row = run->rows[run->next];
        if (row->state != ROW_DUE)
            continue;
        worker_end_user_code();
        if (run->next >= group_end)
            group_end = expect_group(run);
        size_t count = 0;
        const MlcText *labels = row_tagger_labels_of(row_tagger, row->text, &count);
        worker_begin_user_code();
        TagColumn *column = &row_tagger->tags;
        row->tags = tag_column_print(column, tag_column_value(column, labels, count));
        row->state = ROW_PREDICTED;
    }
    restore_caller(&caller);
}

static void examine_run(Run *run)
{
    run_step(run, examine_step);
    fail_hidden_rows(run->batch, run->rows, run->count);
}

static void tag_run(Run *run)
{
    for (int i = 0; i < run->count; i++) {
        if (run->rows[i]->state == ROW_DUE)
            use_kept_prediction(run->batch, run->rows[i]);
    }
    run_step(run, predict_step);

    /* An error may have ended the last prediction. */
    worker_begin_user_code();
    write_rows(run->batch, run->rows, run->count);
    for (int i = 0; i < run->count; i++) {
        if (run->rows[i]->state == ROW_BUSY && run->rows[i]->tags)
            keep_prediction(run->batch, run->rows[i]);
    }
}

/* For the rows of each partition that are in that state. */
static void for_each_run(Batch *batch, const List *rows, RowState state, void (*action)(Run *run))
{
    BatchRow **chosen = palloc((size_t)list_length(rows) * sizeof(BatchRow *));
    for (int next = 0; next < list_length(rows);) {
        Run run = {.batch = batch, .rows = chosen};
        for (; next < list_length(rows); next++) {
            BatchRow *row = list_nth(rows, next);
            if (run.count > 0 && row->partition != chosen[0]->partition)
                break;
            if (row->state == state)
                chosen[run.count++] = row;
        }
        if (run.count > 0)
            action(&run);
    }
    pfree(chosen);
}

void examine_rows(Batch *batch, const List *rows)
{
    for_each_run(batch, rows, ROW_FOUND, examine_run);
}

void tag_rows(Batch *batch, const List *rows)
{
    examine_rows(batch, rows);
    for_each_run(batch, rows, ROW_DUE, tag_run);
}
