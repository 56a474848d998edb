#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "pg/tag_queue.h"

#define MAX_ATTEMPTS 3

/* The wait after a first failure, or for a busy row. It grows with each failure. */
#define RETRY_MS 1000

/* A condition between these picks entries without waiting for any that another has taken. */
#define WHERE_UNLOCKED " WHERE ctid = ANY (ARRAY(SELECT ctid FROM mlcseq.tag_queue WHERE"
#define END_UNLOCKED " FOR UPDATE SKIP LOCKED))"

static Parameters tagger_key(const Tagger *tagger)
{
    Parameters parameters = {0};
    add_parameter(&parameters, INT8OID, Int64GetDatum(tagger->id));
    return parameters;
}

static void insert_entry(const Tagger *tagger, Datum key, TimestampTz due, int32 attempts,
                         const char *error)
{
    static SPIPlanPtr kept_plan;
    const char *sql = "INSERT INTO mlcseq.tag_queue (tagger, due, nonce, key, attempts, error)"
                      " VALUES ($1, $2, $3, $4, $5, $6)";
    Caller caller = begin_statements();
    Parameters parameters = tagger_key(tagger);
    add_parameter(&parameters, TIMESTAMPTZOID, TimestampTzGetDatum(due));
    add_parameter(&parameters, INT8OID, Int64GetDatum(pg_prng_int64(&pg_global_prng_state)));
    add_parameter(&parameters, TEXTARRAYOID, key);
    add_parameter(&parameters, INT4OID, Int32GetDatum(attempts));
    add_string_parameter(&parameters, error);

    if (!kept_plan) {
        SPIPlanPtr plan =
            SPI_prepare_cursor(sql, parameters.count, parameters.types, CURSOR_OPT_GENERIC_PLAN);
        check_spi(plan ? SPI_keepplan(plan) : SPI_result, sql);
        kept_plan = plan;
    }
    check_spi(SPI_execute_plan(kept_plan, parameters.values, parameters.nulls, false, 0), sql);
    end_statements(&caller);
    worker_launch_at_commit(&tagging_worker);
}

void tag_queue_add(const Tagger *tagger, Datum key)
{
    insert_entry(tagger, key, GetCurrentTimestamp(), 0, NULL);
}

/* A queue's statistics are always out of date, and would have each batch sort the whole backlog. */
static Caller begin_reading_in_order(void)
{
    Caller caller = begin_statements();
    set_until_restored("enable_seqscan", "off");
    set_until_restored("enable_bitmapscan", "off");
    set_until_restored("jit", "off");
    return caller;
}

static void copy_taken_rows(TakenRows *taken, MemoryContext context)
{
    MemoryContext spi_context = MemoryContextSwitchTo(context);
    taken->rows = palloc(taken->count * sizeof(BatchRow));
    for (int i = 0; i < taken->count; i++) {
        Datum values[3];
        bool nulls[3];
        heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, values, nulls);
        if (nulls[0] || nulls[1])
            elog(ERROR, "mlcseq.tag_queue holds a NULL");
        taken->rows[i] = (BatchRow){.key = PointerGetDatum(DatumGetArrayTypePCopy(values[0])),
                                    .attempts = DatumGetInt32(values[1])};
        taken->entries += DatumGetInt32(values[2]);
    }
    MemoryContextSwitchTo(spi_context);
}

TakenRows tag_queue_take(const Tagger *tagger, TimestampTz due, int limit)
{
    MemoryContext caller_context = CurrentMemoryContext;
    Caller caller = begin_reading_in_order();
    Parameters parameters = tagger_key(tagger);
    add_parameter(&parameters, TIMESTAMPTZOID, TimestampTzGetDatum(due));
    add_parameter(&parameters, INT4OID, Int32GetDatum(limit));

    /* A new text is a new start for a row that was given up. "+ 0" has it looked up by key. */
    TakenRows taken = {.tagger = tagger};
    taken.count = (int)execute_statement(
        "WITH taken AS (DELETE FROM mlcseq.tag_queue" WHERE_UNLOCKED
        " tagger = $1 AND due <= $2 ORDER BY due LIMIT $3" END_UNLOCKED " RETURNING *),"
        " forgiven AS (DELETE FROM mlcseq.tag_queue WHERE ctid = ANY (ARRAY("
        " SELECT failed.ctid FROM taken, LATERAL (SELECT ctid FROM mlcseq.tag_queue"
        " WHERE key = taken.key AND due = 'infinity' AND tagger + 0 = $1"
        " FOR UPDATE SKIP LOCKED) AS failed)))"
        " SELECT key::text[], min(attempts)::integer, count(*)::integer FROM taken GROUP BY key",
        &parameters);
    copy_taken_rows(&taken, caller_context);
    end_statements(&caller);
    return taken;
}

void tag_queue_put_back(const TakenRows *taken)
{
    TimestampTz now = GetCurrentTimestamp();
    for (const BatchRow *row = taken->rows; row < taken->rows + taken->count; row++) {
        if (!row->error && !row->is_busy)
            continue;
        int32 attempts = Max(0, Min(row->attempts, MAX_ATTEMPTS)) + (row->error ? 1 : 0);
        TimestampTz due = TimestampTzPlusMilliseconds(now, (int64)RETRY_MS * Max(attempts, 1));
        if (attempts >= MAX_ATTEMPTS)
            TIMESTAMP_NOEND(due);
        insert_entry(taken->tagger, row->key, due, attempts,
                     row->error ? row->error->message : NULL);
    }
}

void tag_queue_retry_failed(const Tagger *tagger)
{
    Parameters key = tagger_key(tagger);
    if (execute_alone("UPDATE mlcseq.tag_queue SET due = now(), attempts = 0" WHERE_UNLOCKED
                      " tagger = $1 AND due = 'infinity'" END_UNLOCKED,
                      &key) > 0)
        worker_launch_at_commit(&tagging_worker);
}

bool tag_queue_has_backlog(const Tagger *tagger)
{
    Caller caller = begin_reading_in_order();
    Parameters key = tagger_key(tagger);
    uint64 found = execute_statement(
        "SELECT FROM mlcseq.tag_queue WHERE tagger = $1 AND due < 'infinity' LIMIT 1", &key);
    end_statements(&caller);
    return found > 0;
}

/* The function reads the catalog after the snapshot is taken, so it knows any entry's tagger. */
void tag_queue_delete_orphans(void)
{
    (void)execute_alone("DELETE FROM mlcseq.tag_queue" WHERE_UNLOCKED
                        " tagger NOT IN (SELECT id FROM mlcseq_internal.taggers())" END_UNLOCKED,
                        NULL);
}
