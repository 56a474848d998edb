#include "pg/support/server.h"

#include "catalog/pg_inherits.h"

#include "pg/batch/batch.h"
#include "pg/batch/shards.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/schema.h"

typedef struct Shard {
    int64 id;
    char *name; /* qualified and quoted */
    int32 node;
    char *host;
    int32 port;
} Shard;

/* Each call has a new connection, so the place to go on from is kept on this side. Only a hint. */
static struct {
    Oid trigger;
    int64 shard;
    char answer[80];
} last_batch;

static char *result_string(uint64 row, int column)
{
    char *string = SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);
    return string ? string : "";
}

/* In the order of their ids. */
static List *list_shards(Oid table)
{
    MemoryContext caller_context = CurrentMemoryContext;
    Parameters key = first_parameter(REGCLASSOID, ObjectIdGetDatum(table));
    const char *schema = get_namespace_name(get_rel_namespace(table));

    /* shard_name leaves out the schema if that is public. */
    Caller caller = begin_statements();
    uint64 count = execute_on_latest(
        "SELECT shardid, parts[cardinality(parts)], groupid, nodename, nodeport"
        " FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)"
        " JOIN pg_dist_node USING (groupid), parse_ident(shard_name($1, shardid)) AS parts"
        " WHERE logicalrelid = $1 AND noderole = 'primary' ORDER BY shardid",
        &key);
    MemoryContextSwitchTo(caller_context);
    List *shards = NIL;
    for (uint64 i = 0; i < count; i++) {
        Shard *shard = palloc(sizeof(Shard));
        *shard = (Shard){
            .id = DatumGetInt64(result_value(i, 1)),
            .name = quote_qualified_identifier(schema, result_string(i, 2)),
            .node = DatumGetInt32(result_value(i, 3)),
            .host = result_string(i, 4),
            .port = DatumGetInt32(result_value(i, 5)),
        };
        shards = lappend(shards, shard);
    }
    end_statements(&caller);
    return shards;
}

static Parameters hosts_ports_and_commands(const List *shards, const List *commands)
{
    ArrayBuildState *hosts = NULL, *ports = NULL, *texts = NULL;
    MemoryContext context = CurrentMemoryContext;
    for (int i = 0; i < list_length(shards); i++) {
        const Shard *shard = list_nth(shards, i);
        Datum command = CStringGetTextDatum(list_nth(commands, i));
        hosts = accumArrayResult(hosts, CStringGetTextDatum(shard->host), false, TEXTOID, context);
        ports = accumArrayResult(ports, Int32GetDatum(shard->port), false, INT4OID, context);
        texts = accumArrayResult(texts, command, false, TEXTOID, context);
    }
    Parameters parameters = first_parameter(TEXTARRAYOID, makeArrayResult(hosts, context));
    add_parameter(&parameters, INT4ARRAYOID, makeArrayResult(ports, context));
    add_parameter(&parameters, TEXTARRAYOID, makeArrayResult(texts, context));
    return parameters;
}

/*
 * Runs a command for each shard on its node, all at once, and returns the value that each gives, as
 * text. Each has a new connection as the current role, and is no part of this transaction.
 */
static List *run_for_shards(const List *shards, const List *commands)
{
    MemoryContext caller_context = CurrentMemoryContext;
    Parameters parameters = hosts_ports_and_commands(shards, commands);
    SPI_connect();
    (void)execute_statement("SELECT success, result"
                            " FROM pg_catalog.master_run_on_worker($1, $2, $3, true)",
                            &parameters);
    MemoryContextSwitchTo(caller_context);

    List *results = NIL;
    for (int i = 0; i < list_length(shards); i++) {
        const Shard *shard = list_nth(shards, i);
        char *result = result_string((uint64)i, 2);
        /* Citus passes on neither the SQLSTATE nor the detail. */
        if (!DatumGetBool(result_value((uint64)i, 1)))
            ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                    errmsg("could not tag shard %s: %s", shard->name, result),
                    errhint("The log of node %s:%d has more. Another call goes on from here.",
                            shard->host, shard->port));
        results = lappend(results, result);
    }
    SPI_finish();
    return results;
}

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

/* Fails now, with its own SQLSTATE, for what would fail on every shard. */
static void check_shards(const Tagger *tagger)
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
    const char *answer = linitial(run_for_shards(list_make1(shard), list_make1(command)));

    last_batch.trigger = tagger->trigger;
    last_batch.shard = shard->id;
    strlcpy(last_batch.answer, answer, sizeof(last_batch.answer));
    return read_answer(shard, answer);
}

uint64 shards_tag_batch(const Tagger *tagger, uint64 wanted)
{
    check_shards(tagger);
    const List *shards = list_shards(tagger->table);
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

typedef struct ShardBackfill {
    const char *tag_column;
    const char *options; /* JSON, or NULL */
    List *done;          /* of Shard */
    uint64 tagged;
} ShardBackfill;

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

/* A shard that is not done for each node that has one, or NIL. The table must be locked. */
static List *next_round(Oid table, const ShardBackfill *backfill)
{
    const List *shards = list_shards(table);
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

/* The table need not be locked. What it adds to done lives in the current memory context. */
static void backfill_round(ShardBackfill *backfill, const List *round)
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
    const List *answers = run_for_shards(round, commands);
    for (int i = 0; i < list_length(round); i++) {
        const Shard *shard = list_nth(round, i);
        Shard *done = palloc(sizeof(Shard));
        *done = (Shard){.id = shard->id, .node = shard->node};
        backfill->done = lappend(backfill->done, done);
        backfill->tagged += read_answer(shard, list_nth(answers, i));
    }
}

/* No lock is held during a round, so a change to the table waits only for the shards' batches. */
void shards_backfill(Backfill *backfill, const char *options)
{
    MemoryContext lasting_context = CurrentMemoryContext;
    ShardBackfill shards = {.tag_column = NameStr(backfill->tag_column), .options = options};
    for (;;) {
        check_shards(backfill_begin_transaction(backfill));
        const List *round = next_round(backfill->table, &shards);
        PopActiveSnapshot();
        MemoryContextSwitchTo(lasting_context);
        SPI_commit();
        if (!round)
            return;

        backfill_round(&shards, round);
        MemoryContextReset(backfill->batch_context);
        backfill->tagged = shards.tagged;
        if (backfill_should_report(backfill))
            ereport(NOTICE,
                    errmsg("tagging \"%s\": %llu rows tagged, %d shards are done",
                           NameStr(backfill->table_name), (unsigned long long)backfill->tagged,
                           list_length(shards.done)),
                    errhidecontext(true));
    }
}
