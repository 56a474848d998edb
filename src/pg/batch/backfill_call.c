/* The procedure mlc_backfill, and its counterpart for one Citus shard. */
#include "pg/support/server.h"

#include "pg/batch/shards.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"
#include "pg/tagger/arguments.h"

PG_FUNCTION_INFO_V1(mlcseq_backfill);
PG_FUNCTION_INFO_V1(mlcseq_backfill_shard);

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
    backfill.batch_context = new_context("mlcseq backfill");
    backfill.failures.context = CurrentMemoryContext;
    (void)lock_tagger_argument(fcinfo);
    namestrcpy(&backfill.table_name, get_rel_name(backfill.table));
    bool has_shards = citus_has_shards(backfill.table);
    const char *json = options ? JsonbToCString(NULL, &options->root, (int)VARSIZE(options)) : NULL;

    /* What the caller has done so far is not subject to make_constraints_immediate. */
    SPI_commit();
    if (has_shards)
        shards_backfill(&backfill, json);
    else
        backfill_table(&backfill);
    if (report_interval_ms >= 0)
        ereport(NOTICE,
                errmsg_plural("tagging \"%s\": %llu row tagged", "tagging \"%s\": %llu rows tagged",
                              backfill.tagged, NameStr(backfill.table_name),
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
    Datum answer = CStringGetTextDatum(
        psprintf(UINT64_FORMAT " " UINT64_FORMAT, done.tagged, done.failures.count + done.busy));
    bool is_null = false;
    TupleDesc columns = NULL;
    (void)get_call_result_type(fcinfo, NULL, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), &answer, &is_null));
}
