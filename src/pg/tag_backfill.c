/*
 * mlc_backfill and mlc_tag_batch. They walk the table by page, so they need no key and no index,
 * and they keep no state: the rows that still lack tags are the work that is left.
 * For a table that has shards, tag_shards.c has each node run the same walk over its own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/access.h"
#include "pg/citus.h"
#include "pg/settings.h"
#include "pg/tag_attempt.h"
#include "pg/tag_install.h"
#include "pg/tag_queue.h"
#include "pg/tag_shards.h"
#include "pg/values.h"

PG_FUNCTION_INFO_V1(mlcseq_backfill);
PG_FUNCTION_INFO_V1(mlcseq_backfill_shard);
PG_FUNCTION_INFO_V1(mlcseq_tag_batch);
PG_FUNCTION_INFO_V1(mlcseq_tag_shard);

#define PAGES_PER_STEP 32

/* Where rows to tag are rare, this bounds how long mlc_backfill keeps the first one locked. */
#define STEPS_PER_TRANSACTION 32

/* The most queue entries that are held in memory. */
#define ENTRIES_PER_STEP 1000

/* A row that changes faster than it can be predicted must not keep mlc_backfill going for ever. */
#define MAX_PASSES 10

/* Partitions are walked in the order of their OIDs. All zeros is the start. */
typedef struct Position {
    Oid partition;
    ItemPointerData after;
} Position;

typedef struct Walk {
    Position at;
    const Position *end; /* or NULL for the table's */
    BlockNumber pages;   /* of the partition when the walk came to it, or 0 if not known */
    bool is_finished;
    bool is_quiet;
    uint64 rows_tried, rows_busy, failures;
} Walk;

/* In the order of their OIDs. Foreign tables have no pages to walk. */
static List *partitions_of(Oid table)
{
    if (get_rel_relkind(table) == RELKIND_RELATION)
        return list_make1_oid(table);
    const List *tables = find_all_inheritors(table, NoLock, NULL);
    List *partitions = NIL;
    for (int i = 0; i < list_length(tables); i++) {
        if (get_rel_relkind(list_nth_oid(tables, i)) == RELKIND_RELATION)
            partitions = lappend_oid(partitions, list_nth_oid(tables, i));
    }
    list_sort(partitions, list_oid_cmp);
    return partitions;
}

static BlockNumber count_pages(Oid partition)
{
    Relation relation = try_table_open(partition, AccessShareLock);
    if (!relation)
        return 0;
    BlockNumber pages = RelationGetNumberOfBlocks(relation);
    table_close(relation, NoLock);
    return pages;
}

static BlockNumber page_of(const Position *position)
{
    return ItemPointerGetBlockNumberNoCheck(&position->after);
}

static bool has_reached(const Position *at, const Position *end)
{
    return at->partition > end->partition ||
           (at->partition == end->partition &&
            ItemPointerCompare((ItemPointer)&at->after, (ItemPointer)&end->after) >= 0);
}

/* Moves on to a partition that has pages left. False at the end of the walk. */
static bool find_pages(Walk *walk, const List *partitions)
{
    for (int i = 0; i < list_length(partitions); i++) {
        Oid partition = list_nth_oid(partitions, i);
        if (partition < walk->at.partition)
            continue;
        if (partition > walk->at.partition) {
            walk->at = (Position){.partition = partition};
            walk->pages = 0;
        }
        if (walk->pages == 0)
            walk->pages = count_pages(partition);
        if (page_of(&walk->at) < walk->pages)
            return !walk->end || !has_reached(&walk->at, walk->end);
    }
    return false;
}

static void count_outcomes(const Batch *batch, Walk *walk, const BatchRow *rows, int count)
{
    walk->rows_tried += count;
    for (const BatchRow *row = rows; row < rows + count; row++) {
        if (!row->error)
            walk->rows_busy += row->is_busy;
        else if (batch->root->options.on_error == ON_ERROR_FAIL)
            ReThrowError(row->error);
        else if (walk->is_quiet)
            walk->failures++;
        else
            warn_of_untagged_row(batch->root->root, row->error, &walk->failures);
    }
}

/* Tries up to limit rows of the next few pages. */
static void step(Batch *batch, const List *partitions, Walk *walk, uint64 limit)
{
    walk->is_finished = !find_pages(walk, partitions);
    if (walk->is_finished)
        return;
    Position next = {.partition = walk->at.partition};
    BlockNumber page = page_of(&walk->at);
    ItemPointerSet(&next.after, page + Min(PAGES_PER_STEP, walk->pages - page), 0);
    ItemPointerData before = next.after;
    if (walk->end && has_reached(&next, walk->end)) {
        next = *walk->end;
        ItemPointerSet(&before, page_of(&next), next.after.ip_posid + 1);
    }

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq step", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    int count = 0;
    BatchRow *rows = batch_find_rows(batch, next.partition, walk->at.after, before,
                                     (int)Min(limit, PG_INT32_MAX), &count);
    batch_tag_rows(batch, rows, count);
    count_outcomes(batch, walk, rows, count);
    walk->at.after = (uint64)count == limit ? rows[count - 1].location : next.after;
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
}

/* Tags rows that were due at that time, and counts them in tagged. False if there were none. */
static bool tag_from_queue(const Tagger *tagger, TimestampTz due, uint64 limit, uint64 *tagged)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq step", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    TakenRows taken = tag_queue_take(tagger, due, (int)Min(limit, ENTRIES_PER_STEP));
    if (taken.count > 0) {
        Batch *batch = batch_begin(tagger);
        batch_tag_rows(batch, taken.rows, taken.count);
        tag_queue_put_back(&taken);
        *tagged += batch_end(batch);
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    return taken.count > 0;
}

/*
 * Starting from the top at every call would make a whole table cost the square of its size. The
 * walk's start is only a hint: a call goes full circle before it returns fewer rows than are
 * wanted.
 */
static uint64 tag_from_table(const Tagger *tagger, uint64 wanted, Walk *walk)
{
    Position origin = walk->at;
    Batch *batch = batch_begin(tagger);
    const List *partitions = partitions_of(tagger->table);
    while (batch->tagged < wanted && !(walk->is_finished && walk->end)) {
        if (walk->is_finished)
            *walk = (Walk){.end = &origin, .failures = walk->failures};
        step(batch, partitions, walk, wanted - batch->tagged);
    }
    walk->end = NULL;
    return batch_end(batch);
}

static const Tagger *lock_tagger_argument(FunctionCallInfo fcinfo)
{
    Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "tbl"));
    Name tag_column = DatumGetName(required_argument(fcinfo, 1, "tag_column"));
    return lock_own_tagger(table, NameStr(*tag_column), RowExclusiveLock);
}

static uint64 row_count_argument(FunctionCallInfo fcinfo)
{
    int64 n = DatumGetInt64(required_argument(fcinfo, 2, "n"));
    if (n < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("n must not be negative, but is %lld", (long long)n),
                errhint("Give the most rows to tag, or leave n out for 1000."));
    return (uint64)n;
}

Datum mlcseq_tag_batch(PG_FUNCTION_ARGS)
{
    static Oid last_trigger;
    static Position last_position;

    check_can_write("mlc_tag_batch()");
    uint64 tagged = 0, wanted = row_count_argument(fcinfo);
    const Tagger *tagger = lock_tagger_argument(fcinfo);
    if (citus_has_shards(tagger->table))
        PG_RETURN_INT64((int64)shards_tag_batch(tagger, wanted));

    TimestampTz now = GetCurrentTimestamp();
    while (tagged < wanted && tag_from_queue(tagger, now, wanted - tagged, &tagged))
        CHECK_FOR_INTERRUPTS();
    if (tagged < wanted) {
        Walk walk = {.at = last_trigger == tagger->trigger ? last_position : (Position){0}};
        tagged += tag_from_table(tagger, wanted - tagged, &walk);
        last_trigger = tagger->trigger;
        last_position = walk.at;
    }
    PG_RETURN_INT64((int64)tagged);
}

/* An answer is "tagged failed partition page item". Any position is safe to start from. */
static Position position_in_answer(const char *answer)
{
    char *next = NULL;
    (void)strtoull(answer, &next, 10);
    (void)strtoull(next, &next, 10);
    Position position = {.partition = (Oid)strtoul(next, &next, 10)};
    BlockNumber page = (BlockNumber)strtoul(next, &next, 10);
    ItemPointerSet(&position.after, page, (OffsetNumber)strtoul(next, NULL, 10));
    return position;
}

Datum mlcseq_tag_shard(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_tag_batch()");
    uint64 wanted = row_count_argument(fcinfo);
    const char *last_answer = optional_string_argument(fcinfo, 3);
    Walk walk = {.at = position_in_answer(last_answer ? last_answer : "")};
    const Tagger *tagger = lock_tagger_argument(fcinfo);
    make_constraints_immediate();
    uint64 tagged = tag_from_table(tagger, wanted, &walk);
    const char *answer =
        psprintf(UINT64_FORMAT " " UINT64_FORMAT " %u %u %u", tagged, walk.failures,
                 walk.at.partition, page_of(&walk.at), walk.at.after.ip_posid);
    PG_RETURN_TEXT_P(cstring_to_text(answer));
}

typedef struct Backfill {
    Oid table;
    NameData table_name, tag_column;
    BackfillOptions options;
    uint64 tagged, left_out;
    int report_interval_ms; /* -1 for no reports */
    TimestampTz next_report;
    MemoryContext batch_context;
} Backfill;

/* The lock ended with the last batch, so the tagger may have been replaced. */
static const Tagger *begin_transaction(const Backfill *backfill)
{
    MemoryContextSwitchTo(backfill->batch_context);
    PushActiveSnapshot(GetTransactionSnapshot());
    make_constraints_immediate();
    return lock_own_tagger(backfill->table, NameStr(backfill->tag_column), RowExclusiveLock);
}

static void commit_transaction(const Backfill *backfill)
{
    PopActiveSnapshot();
    MemoryContextSwitchTo(MemoryContextGetParent(backfill->batch_context));
    MemoryContextReset(backfill->batch_context);
    SPI_commit();
}

static int percent_walked(const Walk *walk, const List *partitions)
{
    double done = page_of(&walk->at), all = walk->pages;
    for (int i = 0; i < list_length(partitions); i++) {
        Oid partition = list_nth_oid(partitions, i);
        double pages = partition == walk->at.partition ? 0 : count_pages(partition);
        all += pages;
        done += partition < walk->at.partition ? pages : 0;
    }
    return (int)(100 * done / Max(all, 1));
}

static bool take_turn_to_report(Backfill *backfill)
{
    TimestampTz now = GetCurrentTimestamp();
    if (backfill->report_interval_ms < 0 || now < backfill->next_report)
        return false;
    backfill->next_report = TimestampTzPlusMilliseconds(now, (int64)backfill->report_interval_ms);
    return true;
}

static void report_progress(Backfill *backfill, const Walk *walk, const List *partitions, int pass)
{
    if (walk->is_finished || !take_turn_to_report(backfill))
        return;
    int percent = percent_walked(walk, partitions);
    ereport(NOTICE,
            errmsg("tagging \"%s\": %llu rows tagged, pass %d is %d%% done",
                   NameStr(backfill->table_name), (unsigned long long)backfill->tagged, pass,
                   percent),
            errhidecontext(true));
}

static Walk run_pass(Backfill *backfill, int pass)
{
    Walk walk = {.is_quiet = pass > 1};
    while (!walk.is_finished) {
        Batch *batch = batch_begin(begin_transaction(backfill));
        batch->overwrite = backfill->options.overwrite;
        batch->may_wait = pass > 1;
        const List *partitions = partitions_of(backfill->table);
        uint64 goal = walk.rows_tried + (uint64)backfill->options.batch_size;
        for (int i = 0; i < STEPS_PER_TRANSACTION && !walk.is_finished && walk.rows_tried < goal;
             i++)
            step(batch, partitions, &walk, goal - walk.rows_tried);

        backfill->tagged += batch->tagged;
        report_progress(backfill, &walk, partitions, pass);
        (void)batch_end(batch);
        commit_transaction(backfill);
    }
    return walk;
}

/* Most of these rows have their tags by now, so this mainly brings mlc_taggers up to date. */
static void settle_queue(Backfill *backfill)
{
    tag_queue_retry_failed(begin_transaction(backfill));
    commit_transaction(backfill);

    TimestampTz now = GetCurrentTimestamp();
    for (bool has_more = true; has_more; commit_transaction(backfill))
        has_more = tag_from_queue(begin_transaction(backfill), now,
                                  (uint64)backfill->options.batch_size, &backfill->tagged);
}

static void warn_of_rows_left(const Backfill *backfill, const Walk *last)
{
    if (last->failures > 0 || last->rows_busy > 0)
        ereport(WARNING,
                errmsg("tagging \"%s\" left rows out: %llu failed, and %llu kept changing",
                       NameStr(backfill->table_name), (unsigned long long)last->failures,
                       (unsigned long long)last->rows_busy),
                errhint("Another call of mlc_backfill tries them again."));
}

/* An update can move a row to a page that the walk has passed, so one pass is not enough. */
static void run_backfill(Backfill *backfill)
{
    Walk walk = run_pass(backfill, 1);
    for (int pass = 2; pass <= MAX_PASSES && (pass == 2 || walk.rows_busy > 0); pass++)
        walk = run_pass(backfill, pass);
    settle_queue(backfill);
    backfill->left_out = walk.failures + walk.rows_busy;
    warn_of_rows_left(backfill, &walk);
}

/* No lock is held during a round, so a change to the table waits only for the shards' batches. */
static void run_backfill_on_shards(Backfill *backfill, const char *options)
{
    MemoryContext lasting_context = CurrentMemoryContext;
    ShardBackfill shards = {.tag_column = NameStr(backfill->tag_column), .options = options};
    for (;;) {
        shards_check(begin_transaction(backfill));
        const List *round = shards_next_round(backfill->table, &shards);
        PopActiveSnapshot();
        MemoryContextSwitchTo(lasting_context);
        SPI_commit();
        if (!round)
            return;

        shards_backfill(&shards, round);
        MemoryContextReset(backfill->batch_context);
        backfill->tagged = shards.tagged;
        if (take_turn_to_report(backfill))
            ereport(NOTICE,
                    errmsg("tagging \"%s\": %llu rows tagged, %d shards are done",
                           NameStr(backfill->table_name), (unsigned long long)backfill->tagged,
                           list_length(shards.done)),
                    errhidecontext(true));
    }
}

static void check_can_commit(FunctionCallInfo fcinfo)
{
    const CallContext *call = (const CallContext *)fcinfo->context;
    if (!call || !IsA(call, CallContext) || call->atomic)
        ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
                errmsg("mlc_backfill commits, so it cannot run inside a transaction or a function"),
                errhint("Call it on its own, or repeat mlc_tag_batch until that returns 0."));
}

/* Only the counts of the result are still valid. */
static Backfill backfill_from_arguments(FunctionCallInfo fcinfo, int report_interval_ms)
{
    check_can_commit(fcinfo);
    SPI_connect_ext(SPI_OPT_NONATOMIC);

    Jsonb *options = (Jsonb *)optional_jsonb_argument(fcinfo, 2);
    Backfill backfill = {
        .table = DatumGetObjectId(required_argument(fcinfo, 0, "tbl")),
        .tag_column = *DatumGetName(required_argument(fcinfo, 1, "tag_column")),
        .options = parse_backfill_options(core_json((struct varlena *)options)),
        .report_interval_ms = report_interval_ms,
        .next_report =
            TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64)(report_interval_ms / 2)),
    };
    backfill.batch_context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq backfill", ALLOCSET_DEFAULT_SIZES);
    (void)lock_tagger_argument(fcinfo);
    namestrcpy(&backfill.table_name, get_rel_name(backfill.table));
    bool has_shards = citus_has_shards(backfill.table);
    const char *json = options ? JsonbToCString(NULL, &options->root, (int)VARSIZE(options)) : NULL;

    /* What the caller has done so far is not subject to make_constraints_immediate. */
    SPI_commit();
    if (has_shards)
        run_backfill_on_shards(&backfill, json);
    else
        run_backfill(&backfill);
    if (report_interval_ms >= 0)
        ereport(NOTICE,
                errmsg("tagging \"%s\": %llu rows tagged", NameStr(backfill.table_name),
                       (unsigned long long)backfill.tagged),
                errhidecontext(true));
    SPI_finish();
    return backfill;
}

Datum mlcseq_backfill(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_backfill()");
    (void)backfill_from_arguments(fcinfo, settings.progress_interval_ms);
    PG_RETURN_VOID();
}

Datum mlcseq_backfill_shard(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_backfill()");
    Backfill done = backfill_from_arguments(fcinfo, -1);
    Datum answer =
        CStringGetTextDatum(psprintf(UINT64_FORMAT " " UINT64_FORMAT, done.tagged, done.left_out));
    bool is_null = false;
    TupleDesc columns = NULL;
    (void)get_call_result_type(fcinfo, NULL, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), &answer, &is_null));
}
