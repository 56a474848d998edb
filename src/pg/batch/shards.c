#include "pg/support/server.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"

#include "pg/batch/batch.h"
#include "pg/batch/shards.h"
#include "pg/catalog/citus.h"

/* Each call has a new connection, so the place to go on from is kept on this side. Only a hint. */
static struct {
    Oid trigger;
    int64 shard;
    char answer[80];
} last_batch;

static const char *literal_or_null(const char *string)
{
    return string ? quote_literal_cstr(string) : "NULL";
}

/* The shard's connection would wait for this transaction, and no deadlock would be detected. */
static void check_table_is_not_held(Oid table)
{
    const List *parts = find_all_inheritors(table, AccessShareLock, NULL);
    bool is_held = false;
    for (int i = 0; i < list_length(parts); i++) {
        Relation part = table_open(list_nth_oid(parts, i), NoLock);
        is_held |= CheckRelationLockedByMe(part, ShareLock, true);
        table_close(part, NoLock);
    }
    if (is_held)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("cannot tag the shards of \"%s\" in a transaction that has altered or "
                       "locked it",
                       get_rel_name(table)),
                errhint("Commit first."));
}

void shards_check(const Tagger *tagger)
{
    citus_check_can_tag(tagger->table);
    check_table_is_not_held(tagger->table);
    (void)batch_end(batch_begin(tagger));
}

/* Returns the number of rows tagged. Citus does not pass on the shard's own warnings. */
static uint64 read_answer(const Shard *shard, const char *answer)
{
    char *next = NULL;
    uint64 tagged = strtoull(answer, &next, 10);
    unsigned long left_out = strtoul(next, NULL, 10);
    if (left_out > 0)
        ereport(WARNING,
                errmsg_plural("tagging shard %s left %lu row out",
                              "tagging shard %s left %lu rows out", left_out, shard->name,
                              left_out),
                errhint("The log of node %s:%d says why.", shard->host, shard->port));
    return tagged;
}

static uint64 tag_shard(const Tagger *tagger, Shard *shard, uint64 wanted)
{
    bool resumes = last_batch.trigger == tagger->trigger && last_batch.shard == shard->id;
    const char *column = get_attname(tagger->table, tagger->tag_column, false);
    char *command =
        psprintf("SELECT mlcseq_internal.tag_shard(%s, %s, %llu, %s)",
                 quote_literal_cstr(shard->name), quote_literal_cstr(column),
                 (unsigned long long)wanted, literal_or_null(resumes ? last_batch.answer : NULL));
    const char *answer = linitial(citus_run_for_shards(list_make1(shard), list_make1(command)));

    last_batch.trigger = tagger->trigger;
    last_batch.shard = shard->id;
    strlcpy(last_batch.answer, answer, sizeof(last_batch.answer));
    return read_answer(shard, answer);
}

uint64 shards_tag_batch(const Tagger *tagger, uint64 wanted)
{
    shards_check(tagger);
    const List *shards = citus_list_shards(tagger->table);
    int count = list_length(shards), first = 0;
    for (int i = 0; i < count; i++) {
        if (((const Shard *)list_nth(shards, i))->id == last_batch.shard)
            first = i;
    }
    uint64 tagged = 0;
    for (int i = 0; i < count && tagged < wanted; i++)
        tagged += tag_shard(tagger, list_nth(shards, (first + i) % count), wanted - tagged);
    return tagged;
}

/* A shard that has moved since is not done: its copy may have been made before it was tagged. */
static bool is_done(const ShardBackfill *backfill, const Shard *shard)
{
    for (int i = 0; i < list_length(backfill->done); i++) {
        const Shard *done = list_nth(backfill->done, i);
        if (done->id == shard->id && done->node == shard->node)
            return true;
    }
    return false;
}

List *shards_next_round(Oid table, const ShardBackfill *backfill)
{
    const List *shards = citus_list_shards(table);
    List *round = NIL, *busy_nodes = NIL;
    for (int i = 0; i < list_length(shards); i++) {
        Shard *shard = list_nth(shards, i);
        if (list_member_int(busy_nodes, shard->node) || is_done(backfill, shard))
            continue;
        round = lappend(round, shard);
        busy_nodes = lappend_int(busy_nodes, shard->node);
    }
    return round;
}

void shards_backfill(ShardBackfill *backfill, const List *round)
{
    List *commands = NIL;
    for (int i = 0; i < list_length(round); i++) {
        const Shard *shard = list_nth(round, i);
        commands =
            lappend(commands, psprintf("CALL mlcseq_internal.backfill_shard(%s, %s, %s, NULL)",
                                       quote_literal_cstr(shard->name),
                                       quote_literal_cstr(backfill->tag_column),
                                       literal_or_null(backfill->options)));
    }
    const List *answers = citus_run_for_shards(round, commands);
    for (int i = 0; i < list_length(round); i++) {
        const Shard *shard = list_nth(round, i);
        Shard *done = palloc(sizeof(Shard));
        *done = (Shard){.id = shard->id, .node = shard->node};
        backfill->done = lappend(backfill->done, done);
        backfill->tagged += read_answer(shard, list_nth(answers, i));
    }
}
