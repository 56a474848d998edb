/* mlc_tag_batch, which does a part of a backfill in the caller's transaction. */
#include "pg/support/server.h"

#include "pg/batch/drain.h"
#include "pg/batch/shards.h"
#include "pg/batch/walk.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/arguments.h"

PG_FUNCTION_INFO_V1(mlcseq_tag_batch);
PG_FUNCTION_INFO_V1(mlcseq_tag_shard);

/* The most queue entries that are held in memory. */
#define ENTRIES_PER_STEP 1000

/*
 * Where the session's last call for a tagger stopped. Starting from the top at every call would
 * make a whole table cost the square of its size. These are only hints: a call goes full circle
 * before it returns fewer rows than are wanted.
 */
typedef struct Bookmark {
    Oid trigger;
    QueuePosition in_queue;
    WalkPosition in_table;
} Bookmark;

static Bookmark *bookmark_for(const Tagger *tagger)
{
    static List *bookmarks;
    for (int i = 0; i < list_length(bookmarks); i++) {
        Bookmark *known = list_nth(bookmarks, i);
        if (known->trigger == tagger->trigger)
            return known;
    }
    MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);
    Bookmark *bookmark = palloc(sizeof(Bookmark));
    *bookmark = (Bookmark){.trigger = tagger->trigger, .in_queue = queue_position_at(DT_NOBEGIN)};
    bookmarks = lappend(bookmarks, bookmark);
    MemoryContextSwitchTo(caller_context);
    return bookmark;
}

static uint64 tag_from_queue(const Tagger *tagger, uint64 wanted, QueuePosition *position)
{
    MemoryContext context = new_context("mlcseq step");
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    Drain drain = {.position = *position, .until = GetCurrentTimestamp(), .gives_up_at_once = true};
    for (; drain.tagged < wanted && !drain.is_finished; MemoryContextReset(context))
        drain_step(tagger, &drain, (int)Min(wanted - drain.tagged, ENTRIES_PER_STEP));
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    *position = drain.position;
    return drain.tagged;
}

static uint64 tag_from_table(const Tagger *tagger, uint64 wanted, WalkPosition *position,
                             Failures *failures)
{
    Batch *batch = batch_begin(tagger);
    Walk walk = {.partitions = leaf_tables(tagger->table), .failures = failures, .at = *position};
    while (batch->tagged < wanted && !(walk.is_finished && walk.end)) {
        if (walk.is_finished)
            walk = (Walk){.partitions = walk.partitions, .failures = failures, .end = position};
        walk_step(batch, &walk, wanted - batch->tagged);
    }
    *position = walk.at;
    return batch_end(batch);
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
    check_can_write("mlc_tag_batch()");
    uint64 wanted = row_count_argument(fcinfo);
    const Tagger *tagger = lock_tagger_argument(fcinfo);
    if (citus_has_shards(tagger->table))
        PG_RETURN_INT64((int64)shards_tag_batch(tagger, wanted));

    Bookmark *bookmark = bookmark_for(tagger);
    Failures failures = {.context = CurrentMemoryContext};
    uint64 tagged = tag_from_queue(tagger, wanted, &bookmark->in_queue);
    if (tagged < wanted)
        tagged += tag_from_table(tagger, wanted - tagged, &bookmark->in_table, &failures);
    if (tagged < wanted) {
        bookmark->in_queue = queue_position_at(DT_NOBEGIN);
        tagged += tag_from_queue(tagger, wanted - tagged, &bookmark->in_queue);
    }
    PG_RETURN_INT64((int64)tagged);
}

/* An answer is "tagged failed partition page item". Any position is safe to start from. */
static WalkPosition position_in_answer(const char *answer)
{
    char *next = NULL;
    (void)strtoull(answer, &next, 10);
    (void)strtoull(next, &next, 10);
    WalkPosition position = {.partition = (Oid)strtoul(next, &next, 10)};
    BlockNumber page = (BlockNumber)strtoul(next, &next, 10);
    ItemPointerSet(&position.after, page, (OffsetNumber)strtoul(next, NULL, 10));
    return position;
}

Datum mlcseq_tag_shard(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_tag_batch()");
    uint64 wanted = row_count_argument(fcinfo);
    const char *last_answer = optional_string_argument(fcinfo, 3);
    WalkPosition at = position_in_answer(last_answer ? last_answer : "");
    const Tagger *tagger = lock_tagger_argument(fcinfo);
    make_constraints_immediate();
    Failures failures = {.context = CurrentMemoryContext};
    uint64 tagged = tag_from_table(tagger, wanted, &at, &failures);
    const char *answer =
        psprintf(UINT64_FORMAT " " UINT64_FORMAT " %u %u %u", tagged, failures.count, at.partition,
                 ItemPointerGetBlockNumberNoCheck(&at.after), at.after.ip_posid);
    PG_RETURN_TEXT_P(cstring_to_text(answer));
}
