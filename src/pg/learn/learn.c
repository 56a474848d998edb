#include "pg/support/server.h"

#include "base/hash.h"
#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/catalog/examples.h"
#include "pg/catalog/recipe.h"
#include "pg/learn/learn.h"
#include "pg/learn/sweep.h"
#include "pg/support/locks.h"
#include "pg/support/query.h"
#include "pg/support/values.h"
#include "pg/worker/worker.h"

static ModelRow find_latest_own_model(const char *name)
{
    ModelRow row;
    if (!find_own_model(name, &row))
        report_missing_model(name);
    return row;
}

/*
 * Keeps the model from being dropped, and pushes a snapshot. The owner is checked before the lock
 * too, so that a stranger cannot hold a drop up.
 */
static StoredImage begin_learning(const ModelReference *model)
{
    (void)find_latest_own_model(model->name);
    examples_lock_for_writing(model->name);
    push_statement_snapshot();
    StoredImage stored = find_own_image(model, GetActiveSnapshot());
    if (IsolationUsesXactSnapshot()) {
        ModelRow latest = find_latest_own_model(model->name);
        if (!is_same_model(&latest, &stored.row))
            report_concurrent_change(model->name);
    }
    return stored;
}

static void end_learning(const ExampleTable *table)
{
    examples_close(table);
    PopActiveSnapshot();
    CommandCounterIncrement();
}

static LOCKTAG take_turn(const ExampleTable *table, const char *name)
{
    const char *key = examples_are_distributed(table) ? "@turn" : psprintf("%s@turn", name);
    LOCKTAG turn = lock_tag(MyDatabaseId, LOCK_KIND_MODEL, mlc_hash_bytes(key, strlen(key)));
    (void)LockAcquire(&turn, ExclusiveLock, false, false);
    return turn;
}

/*
 * For a transaction that has replaced what may be the last row. Were it to commit during another's
 * turn, that scan could find the old row gone, miss the new one, and use their number again.
 */
static void outlast_turn(const ExampleTable *table, const char *name)
{
    if (examples_are_distributed(table))
        return;
    LOCKTAG turn = take_turn(table, name);
    (void)LockRelease(&turn, ExclusiveLock, false);
}

static int64 insert_with_next_number(const ExampleTable *table, const char *name, uint64 key,
                                     const MlcPackedExample *example)
{
    SnapshotData uncommitted_too = {0};
    InitDirtySnapshot(uncommitted_too);
    LOCKTAG turn = take_turn(table, name);
    int64 last = examples_last_number(table, &uncommitted_too);
    int64 number = Min(Max(last, 0), MLC_EXAMPLE_NUMBERS) + 1;
    examples_insert(table, number, key, example);
    if (!examples_are_distributed(table))
        (void)LockRelease(&turn, ExclusiveLock, false);
    return number;
}

/* These scans take no MVCC snapshot, so SERIALIZABLE finds no conflict between two learners. */
static void remove_earlier(const ExampleTable *table, uint64 key, int64 number)
{
    uint64 own = U64FromFullTransactionId(GetTopFullTransactionId());
    ExampleScan scan = examples_scan_key(table, &key, SnapshotSelf);
    while (examples_next(&scan)) {
        if (scan.row.number >= number)
            continue;
        (void)examples_replace_by_tombstone(table, &scan.row, false);
        /* That call removed those before it. */
        if (scan.row.writer.xid == own)
            break;
    }
    examples_end_scan(&scan);
}

static int64 store_example(const ExampleTable *table, const char *name, uint64 key,
                           const MlcPackedExample *example)
{
    int64 number = insert_with_next_number(table, name, key, example);
    remove_earlier(table, key, number);
    sweep_if_due(table, number);
    return number;
}

/*
 * Only a worker adds the job (job/retrain.c), so a learner neither waits nor fails for it. It asks
 * too for the numbers before its own that it cannot see, whose transactions may not commit.
 */
static void ask_for_retraining_if_due(const ExampleTable *table, const StoredImage *stored,
                                      int64 number)
{
    if (stored->retrain_after <= 0)
        return;
    int64 trained = catalog_last_trained_example(stored->model.name, GetActiveSnapshot());
    int64 seen = Max(examples_last_number(table, GetActiveSnapshot()), trained);
    if (number > seen && (number - trained) % stored->retrain_after < number - seen)
        worker_launch_at_commit(WORKER_TRAINING);
}

static MlcText cut_to_limit(MlcText body)
{
    if (body.length <= MLC_MAX_EXAMPLE_BYTES)
        return body;
    body.length = MLC_MAX_EXAMPLE_BYTES;
    for (int i = 0; i < 3 && (body.bytes[body.length] & 0xC0) == 0x80; i++)
        body.length--;
    return body;
}

static uint64 key_of(Core *core, MlcText body)
{
    uint64 key = 0;
    core_check(core, mlc_example_key(&core->ctx, body, &key));
    return key;
}

static void check_size(MlcText body)
{
    if (body.length > MLC_MAX_EXAMPLE_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("the text has %zu bytes, but an example can have at most %d", body.length,
                       MLC_MAX_EXAMPLE_BYTES),
                errhint("Give its start, as in left(body, 100000)."));
}

static __attribute__((noreturn)) void report_retired(const char *name, MlcText label)
{
    const char *shown = server_string(pnstrdup(label.bytes, label.length));
    const char *quoted = quote_literal_cstr(shown);
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("label \"%s\" has been retired", shown),
            errhint("Leave it out, or bring it back with mlc_relabel('%s', %s, %s).", name, quoted,
                    quoted));
}

/* The one that the version was trained with. A known label is never split, so few rows need it. */
static const char *separator_for(const MlcRow *row, const MlcModel *model,
                                 const ModelReference *version)
{
    for (size_t i = 0; i < row->label_count; i++) {
        if (mlc_model_find_label(model, row->labels[i]) == MLC_NO_ID)
            return label_separator_of(model, version, GetActiveSnapshot());
    }
    return NULL;
}

/* The result is good until the predictor's next use. */
static MlcPackedExample prepare(Predictor *predictor, const MlcRow *row, const char *separator,
                                MlcPreparedExample *prepared)
{
    MlcArena *scratch = &predictor->scratch;
    const MlcExample *example = &prepared->example;
    MlcPackedExample packed = {.body = row->input.body, .learnt_at = GetCurrentTimestamp()};
    mlc_arena_release(scratch);
    core_check(predictor->core,
               mlc_model_prepare_example(predictor->model, scratch, row, separator, prepared) &&
                   mlc_pack_labels(scratch, example->labels, example->label_count, &packed.labels));
    packed.encoding = example->encoding;
    return packed;
}

const MlcSchema *schema_for_examples(const ModelReference *model)
{
    push_statement_snapshot();
    StoredImage stored = find_own_image(model, GetActiveSnapshot());
    const Predictor *predictor = open_model_without_examples(&stored, GetActiveSnapshot());
    PopActiveSnapshot();
    return mlc_model_schema(predictor->model);
}

bool learn_example(const ModelReference *model, const MlcRow *given, LearnMode mode)
{
    MlcRow row = *given;
    if (mode == LEARN_STRICTLY)
        check_size(row.input.body);
    row.input.body = cut_to_limit(row.input.body);

    StoredImage stored = begin_learning(model);
    ExampleTable table = examples_open(model->name, RowExclusiveLock);
    Predictor *predictor = open_model_without_examples(&stored, GetActiveSnapshot());
    bool is_learnt = mode == LEARN_STRICTLY || key_of(predictor->core, row.input.body) != 0;
    if (is_learnt) {
        MlcPreparedExample prepared;
        const char *separator = separator_for(&row, predictor->model, &stored.model);
        MlcPackedExample packed = prepare(predictor, &row, separator, &prepared);
        if (mode == LEARN_STRICTLY && prepared.retired.length > 0)
            report_retired(model->name, prepared.retired);
        int64 number = store_example(&table, model->name, prepared.key, &packed);
        check_limits_if_due(&table, model->name, number, stored.last_example);
        ask_for_retraining_if_due(&table, &stored, number);
    }
    end_learning(&table);
    return is_learnt;
}

bool find_example(const char *name, MlcText body, MlcExample *example)
{
    Core *core = core_create();
    body = cut_to_limit(body);
    uint64 key = key_of(core, body);
    ExampleTable table = examples_open(name, AccessShareLock);
    ExampleScan scan = examples_scan_key(&table, &key, SnapshotSelf);
    bool is_found = key != TOMBSTONE_KEY && examples_next(&scan);
    if (is_found) {
        MlcText labels = examples_read(&scan).labels;
        MlcPackedExample packed = {.body = body, .labels = copy_text(labels)};
        core_check(core, mlc_unpack_example(&core->arena, &packed, scan.row.number, example));
    }
    examples_end_scan(&scan);
    examples_close(&table);
    return is_found;
}

/* Sets has_lost if another transaction deleted one of the rows first. */
static bool remove_key(const ExampleTable *table, uint64 key, Snapshot snapshot, bool *has_lost)
{
    bool has_removed = false;
    *has_lost = false;
    PushActiveSnapshot(snapshot);
    ExampleScan scan = examples_scan_key(table, &key, GetActiveSnapshot());
    while (examples_next(&scan)) {
        bool is_removed = examples_replace_by_tombstone(table, &scan.row, true);
        has_removed |= is_removed;
        *has_lost |= !is_removed;
    }
    examples_end_scan(&scan);
    PopActiveSnapshot();
    return has_removed;
}

bool forget_example(const char *name, MlcText body, LearnMode mode)
{
    ModelReference model = parse_model_name(name);
    uint64 key = key_of(core_create(), cut_to_limit(body));
    (void)begin_learning(&model);
    ExampleTable table = examples_open(name, RowExclusiveLock);
    if (examples_are_distributed(&table))
        (void)take_turn(&table, name);

    /* Whoever got to a row first may have put another in its place. */
    bool has_removed = false;
    for (bool has_lost = key != TOMBSTONE_KEY; has_lost;) {
        Snapshot snapshot = mode == LEARN_STRICTLY ? GetTransactionSnapshot() : GetLatestSnapshot();
        has_removed |= remove_key(&table, key, snapshot, &has_lost);
        if (has_lost && mode == LEARN_STRICTLY && IsolationUsesXactSnapshot())
            report_concurrent_change(name);
        CommandCounterIncrement();
    }
    if (has_removed)
        outlast_turn(&table, name);
    end_learning(&table);
    return has_removed;
}

static void renew_encoding(Predictor *predictor, const ExampleScan *scan)
{
    MlcArena *scratch = &predictor->scratch;
    MlcPackedExample packed = examples_read(scan);
    MlcExample example;
    mlc_arena_release(scratch);
    core_check(predictor->core,
               mlc_unpack_example(scratch, &packed, scan->row.number, &example) &&
                   mlc_renew_encoding(predictor->model, scratch, &example, &packed.encoding));
    if (packed.encoding.length > 0)
        (void)examples_rewrite(scan->table, &scan->row, &packed);
}

void encode_examples(const ModelReference *version)
{
    push_statement_snapshot();
    Snapshot snapshot = GetActiveSnapshot();
    if (examples_last_number_of(version->name, snapshot) == 0) {
        PopActiveSnapshot();
        return;
    }
    StoredImage stored = find_own_image(version, snapshot);
    Predictor *predictor = open_model_without_examples(&stored, snapshot);
    ExampleTable table = examples_open(version->name, RowExclusiveLock);
    MemoryContext row_context = new_context("mlcseq example");
    ExampleScan scan = examples_scan_numbers(&table, snapshot);
    while (examples_next(&scan)) {
        MemoryContext caller_context = MemoryContextSwitchTo(row_context);
        if (scan.row.key != TOMBSTONE_KEY)
            renew_encoding(predictor, &scan);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(row_context);
    }
    examples_end_scan(&scan);
    MemoryContextDelete(row_context);
    outlast_turn(&table, version->name);
    end_learning(&table);
}

static void store_relabellings(Core *core, const char *name, MlcRelabellings relabellings)
{
    MlcText packed;
    core_check(core, mlc_pack_relabellings(&core->arena, relabellings, &packed));
    catalog_set_relabellings(name, packed);
}

MlcRelabelPlan relabel(const ModelReference *model, MlcText label, const MlcText *new_label,
                       const char **separator)
{
    (void)lock_existing_model(model->name);
    push_statement_snapshot();
    StoredImage stored = find_own_image(model, GetActiveSnapshot());
    const Predictor *predictor =
        open_model_predictor(open_model_with_overlay(&stored, GetActiveSnapshot()));
    *separator = label_separator_of(predictor->model, &stored.model, GetActiveSnapshot());
    PopActiveSnapshot();

    Core *core = core_create();
    MlcRelabelPlan plan;
    core_check(core,
               mlc_model_plan_relabel(predictor->model, &core->arena, label, new_label, &plan));
    store_relabellings(core, model->name, (MlcRelabellings){plan.all.items, plan.all.count});
    return plan;
}

typedef struct Export {
    Core *core;
    MlcBytes bytes;
    bool has_examples;
} Export;

static void export_example(void *state, int64 number, const MlcPackedExample *example)
{
    Export *export = state;
    export->has_examples = true;
    core_check(export->core, mlc_export_example(&export->core->arena, &export->bytes, example));
}

MlcText export_overlay(const char *name, Snapshot snapshot)
{
    Export export = {.core = core_create()};
    MlcText relabellings = catalog_relabellings(name, snapshot);
    core_check(export.core,
               mlc_export_relabellings(&export.core->arena, &export.bytes, relabellings));
    (void)examples_visit(name, snapshot, export_example, &export);
    if (!export.has_examples && relabellings.length == 0)
        return mlc_text("");
    return (MlcText){(const char *)export.bytes.items, export.bytes.count};
}

static void import_relabellings(Core *core, const char *name, MlcText *export)
{
    MlcArena *arena = &core->arena;
    MlcRelabellings imported, own, joined = {0};
    MlcText packed = catalog_relabellings(name, GetActiveSnapshot());
    core_check(core, mlc_import_relabellings(arena, export, &imported) &&
                         mlc_unpack_relabellings(arena, packed, &own) &&
                         mlc_join_relabellings(arena, imported, own, &joined));
    store_relabellings(core, name, joined);
}

static bool has_example_since(const ExampleTable *table, uint64 key, TimestampTz time)
{
    ExampleScan scan = examples_scan_key(table, &key, SnapshotSelf);
    bool found = examples_next(&scan) && examples_read(&scan).learnt_at >= time;
    examples_end_scan(&scan);
    return found;
}

void import_overlay(const ModelReference *version, MlcText export)
{
    const char *name = version->name;
    Core *core = core_create_for_import();
    push_statement_snapshot();
    import_relabellings(core, name, &export);

    ExampleTable table = examples_open(name, RowExclusiveLock);
    MemoryContext row_context = new_context("mlcseq example");
    while (export.length > 0) {
        MemoryContext caller_context = MemoryContextSwitchTo(row_context);
        MlcPackedExample example;
        core_check(core, mlc_import_example(&core->ctx, &export, &example));
        uint64 key = key_of(core, example.body);
        if (key == TOMBSTONE_KEY || !IS_VALID_TIMESTAMP(example.learnt_at))
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("an example of the export has no word, or an impossible time"),
                    errhint("Import all the rows of one call of mlc_export, unchanged."));
        if (!has_example_since(&table, key, example.learnt_at)) {
            int64 number = store_example(&table, name, key, &example);
            check_limits_if_due(&table, name, number, number);
        }
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(row_context);
    }
    int64 last = examples_last_number(&table, SnapshotSelf);
    end_learning(&table);
    catalog_set_last_example(version, last);

    /* What the version cannot follow would fail every prediction. */
    push_statement_snapshot();
    StoredImage stored = find_own_image(version, GetActiveSnapshot());
    (void)open_model_with_overlay(&stored, GetActiveSnapshot());
    PopActiveSnapshot();
}
