#include "pg/support/server.h"

#include "access/transam.h"
#include "utils/hsearch.h"

#include "base/bits.h"
#include "base/hash.h"
#include "pg/cache/overlay.h"
#include "pg/catalog/examples.h"
#include "pg/support/values.h"

/* Whose writes a snapshot sees. Transactions are given with their epoch. */
typedef struct Visibility {
    uint64 xmax;
    uint64 *running; /* in order */
    size_t running_count;
    Writer own; /* the first of this transaction's commands that it does not see; xid may be 0 */
} Visibility;

typedef struct HeldExample {
    int64 number;
    Writer writer;
    uint64 hash;
    uint64 comparison; /* the last that found its row */
} HeldExample;

/* Of the rows that have been followed. */
typedef struct NewestWriters {
    uint64 other;
    Writer own; /* in this backend's transaction of that time; xid may be 0 */
} NewestWriters;

struct Overlay {
    MlcModel *model;
    Core *core;
    bool has_examples;
    bool is_changing;

    uint64 row_stamp; /* of the model's row that the relabellings are from, or 0 */
    uint64 relabellings_hash;

    HTAB *held; /* NULL until there is a row */
    uint64 examples_hash;
    uint64 comparisons;
    Visibility seen; /* when the rows were last read */
    NewestWriters newest;
    uint64 rollbacks;     /* examples_rollbacks at that time */
    MlcArena scratch;     /* for one row */
    MemoryContext buffer; /* likewise */
    MemoryContextCallback release;
};

static void release_scratch(void *arena)
{
    mlc_arena_release(arena);
}

Overlay *overlay_create(MlcModel *model, Core *core, bool has_examples)
{
    Overlay *overlay = MemoryContextAllocZero(core->context, sizeof(Overlay));
    overlay->model = model;
    overlay->core = core;
    overlay->has_examples = has_examples;
    overlay->scratch.ctx = &core->ctx;
    overlay->release = (MemoryContextCallback){.func = release_scratch, .arg = &overlay->scratch};
    MemoryContextRegisterResetCallback(core->context, &overlay->release);
    return overlay;
}

bool overlay_is_sound(const Overlay *overlay)
{
    return !overlay->is_changing;
}

uint64 overlay_hash(const Overlay *overlay)
{
    return overlay->relabellings_hash + overlay->examples_hash;
}

static void follow_relabellings(Overlay *overlay, const char *name, const ModelRow *row,
                                Snapshot snapshot)
{
    uint64 stamp = row->has_relabellings ? row->stamp : 0;
    if (stamp == overlay->row_stamp)
        return;
    MlcText packed = catalog_relabellings(name, snapshot);
    uint64 hash = packed.length > 0 ? mlc_hash_bytes(packed.bytes, packed.length) : 0;
    if (hash != overlay->relabellings_hash) {
        MlcRelabellings relabellings;
        overlay->is_changing = true;
        core_check(overlay->core,
                   mlc_unpack_relabellings(&overlay->scratch, packed, &relabellings) &&
                       mlc_model_set_relabellings(overlay->model, relabellings));
        mlc_arena_release(&overlay->scratch);
    }
    overlay->relabellings_hash = hash;
    overlay->row_stamp = stamp;
}

/* No transaction of a snapshot is 2^31 or more from the next. */
static uint64 with_epoch(TransactionId xid, uint64 next)
{
    return next + (uint64)(int64)(int32)(xid - (TransactionId)next);
}

/* A standby lists all running transactions as subtransactions. */
static Visibility visibility_of(Snapshot snapshot)
{
    uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());
    bool is_standby = snapshot->takenDuringRecovery;
    const TransactionId *running = is_standby ? snapshot->subxip : snapshot->xip;
    Visibility visibility = {
        .xmax = with_epoch(snapshot->xmax, next_xid),
        .running_count = is_standby ? (size_t)snapshot->subxcnt : snapshot->xcnt,
        .own = {U64FromFullTransactionId(GetTopFullTransactionIdIfAny()), snapshot->curcid},
    };
    visibility.running = palloc(visibility.running_count * sizeof(uint64));
    for (size_t i = 0; i < visibility.running_count; i++)
        visibility.running[i] = with_epoch(running[i], next_xid);
    qsort(visibility.running, visibility.running_count, sizeof(uint64), compare_int64);
    return visibility;
}

static bool has_ended(const Visibility *visibility, uint64 xid)
{
    return xid < visibility->xmax && xid != visibility->own.xid &&
           !bsearch(&xid, visibility->running, visibility->running_count, sizeof(xid),
                    compare_int64);
}

static bool sees(const Visibility *visibility, Writer writer)
{
    return writer.xid == visibility->own.xid ? writer.command < visibility->own.command
                                             : has_ended(visibility, writer.xid);
}

/* Whether now sees the writer of every row that has been followed. */
static bool sees_all_followed(const Overlay *overlay, const Visibility *now)
{
    const Visibility *before = &overlay->seen;
    if (overlay->newest.own.xid != 0 &&
        (overlay->rollbacks != examples_rollbacks || !sees(now, overlay->newest.own)))
        return false;
    for (size_t i = 0; i < now->running_count && now->running[i] <= overlay->newest.other; i++) {
        if (has_ended(before, now->running[i]))
            return false;
    }
    return now->xmax >= before->xmax || now->xmax > overlay->newest.other;
}

/* The first transaction that may have ended since before, or that was its own. */
static uint64 first_new_writer(const Visibility *before, const Visibility *now)
{
    uint64 first = before->xmax;
    if (before->own.xid != 0 && before->own.xid != now->own.xid)
        first = Min(first, before->own.xid);
    for (size_t i = 0; i < before->running_count; i++) {
        if (has_ended(now, before->running[i]))
            return Min(first, before->running[i]);
    }
    return first;
}

static void note_writer(NewestWriters *newest, const Visibility *now, Writer writer)
{
    if (writer.xid != now->own.xid)
        newest->other = Max(newest->other, writer.xid);
    else if (newest->own.xid != writer.xid || newest->own.command < writer.command)
        newest->own = writer;
}

static void start_holding(Overlay *overlay)
{
    HASHCTL table = {
        .keysize = sizeof(int64), .entrysize = sizeof(HeldExample), .hcxt = overlay->core->context};
    overlay->buffer =
        AllocSetContextCreate(overlay->core->context, "mlcseq example", ALLOCSET_SMALL_SIZES);
    overlay->held =
        hash_create("mlcseq examples", 256, &table, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void remove_example(Overlay *overlay, int64 number)
{
    const HeldExample *held = hash_search(overlay->held, &number, HASH_FIND, NULL);
    if (!held)
        return;
    overlay->is_changing = true;
    overlay->examples_hash -= held->hash;
    (void)hash_search(overlay->held, &number, HASH_REMOVE, NULL);
    core_check(overlay->core, mlc_model_remove_example(overlay->model, number));
}

/* Returns the example's hash. */
static uint64 give_to_model(Overlay *overlay, const ExampleScan *scan)
{
    MemoryContext caller_context = MemoryContextSwitchTo(overlay->buffer);
    MlcPackedExample packed = examples_read(scan);
    MlcExample example;
    core_check(overlay->core,
               mlc_unpack_example(&overlay->scratch, &packed, scan->row.number, &example) &&
                   mlc_model_add_example(overlay->model, &example));
    uint64 hash =
        mlc_mix(mlc_example_hash(mlc_hash_bytes(packed.body.bytes, packed.body.length), &example));
    mlc_arena_release(&overlay->scratch);
    MemoryContextSwitchTo(caller_context);
    MemoryContextReset(overlay->buffer);
    return hash;
}

/* A number may be used again after a rollback, but not by the same command. */
static void hold_example(Overlay *overlay, const ExampleScan *scan)
{
    const ExampleRow *row = &scan->row;
    HeldExample *held = hash_search(overlay->held, &row->number, HASH_FIND, NULL);
    if (!held || held->writer.xid != row->writer.xid ||
        held->writer.command != row->writer.command) {
        remove_example(overlay, row->number);
        overlay->is_changing = true;
        uint64 hash = give_to_model(overlay, scan);
        held = hash_search(overlay->held, &row->number, HASH_ENTER, NULL);
        held->writer = row->writer;
        held->hash = hash;
        overlay->examples_hash += hash;
    }
    held->comparison = overlay->comparisons;
}

/* The scan has found its first row, or none. */
static void compare_all(Overlay *overlay, ExampleScan *scan, const Visibility *now)
{
    overlay->comparisons++;
    NewestWriters newest = {0};
    for (; scan->tuple; (void)examples_next(scan)) {
        note_writer(&newest, now, scan->row.writer);
        if (scan->row.key != TOMBSTONE_KEY)
            hold_example(overlay, scan);
    }
    HASH_SEQ_STATUS each;
    hash_seq_init(&each, overlay->held);
    for (const HeldExample *held; (held = hash_seq_search(&each));) {
        CHECK_FOR_INTERRUPTS();
        if (held->comparison != overlay->comparisons)
            remove_example(overlay, held->number);
    }
    overlay->newest = newest;
}

/* False if it meets a sign that tombstones have gone. */
static bool follow_scan(Overlay *overlay, ExampleScan scan, const Visibility *now)
{
    bool is_complete = true;
    while (is_complete && examples_next(&scan)) {
        if (sees(&overlay->seen, scan.row.writer))
            continue;
        note_writer(&overlay->newest, now, scan.row.writer);
        is_complete = !scan.row.follows_pruning;
        if (scan.row.key == TOMBSTONE_KEY)
            remove_example(overlay, scan.row.number);
        else
            hold_example(overlay, &scan);
    }
    examples_end_scan(&scan);
    return is_complete;
}

/* This transaction's earlier rows are stepped over, or a loop would read them again and again. */
static bool follow_new_rows(Overlay *overlay, const ExampleTable *table, const Visibility *now,
                            Snapshot snapshot)
{
    const Visibility *before = &overlay->seen;
    uint64 first = first_new_writer(before, now), last = now->xmax - 1, own = now->own.xid;
    if (overlay->newest.own.xid != own) {
        overlay->newest.other = Max(overlay->newest.other, overlay->newest.own.xid);
        overlay->newest.own = (Writer){0};
    }
    struct {
        uint64 first, last;
        CommandId command;
    } ranges[] = {
        {first, own == 0 ? last : Min(last, own - 1), FirstCommandId},
        {Max(own, 1), own, before->own.xid == own ? before->own.command : FirstCommandId},
        {Max(first, own + 1), own == 0 ? 0 : last, FirstCommandId},
    };
    for (size_t i = 0; i < lengthof(ranges); i++) {
        if (ranges[i].first <= ranges[i].last &&
            !follow_scan(overlay,
                         examples_scan_writers(table, ranges[i].first, ranges[i].last,
                                               ranges[i].command, snapshot),
                         now))
            return false;
    }
    return true;
}

static void remember(Overlay *overlay, const Visibility *now)
{
    size_t bytes = now->running_count * sizeof(uint64);
    uint64 *running =
        memcpy(MemoryContextAlloc(overlay->core->context, bytes), now->running, bytes);
    if (overlay->seen.running)
        pfree(overlay->seen.running);
    overlay->seen = *now;
    overlay->seen.running = running;
    overlay->rollbacks = examples_rollbacks;
}

/* While no example is held, the one probe that finds no row is all the work. */
static void follow_examples(Overlay *overlay, const char *name, Snapshot snapshot)
{
    ExampleTable table = examples_open(name, AccessShareLock);
    Visibility now = overlay->held ? visibility_of(snapshot) : (Visibility){0};
    if (!overlay->held || !sees_all_followed(overlay, &now) ||
        !follow_new_rows(overlay, &table, &now, snapshot)) {
        ExampleScan scan = examples_scan_numbers(&table, snapshot);
        if (examples_next(&scan) && !overlay->held) {
            overlay->is_changing = true;
            start_holding(overlay);
            now = visibility_of(snapshot);
        }
        if (overlay->held)
            compare_all(overlay, &scan, &now);
        examples_end_scan(&scan);
    }
    if (overlay->held)
        remember(overlay, &now);
    examples_close(&table);
}

bool overlay_follow(Overlay *overlay, const char *name, const ModelRow *row, Snapshot snapshot)
{
    follow_relabellings(overlay, name, row, snapshot);
    if (overlay->has_examples)
        follow_examples(overlay, name, snapshot);
    if (!overlay->is_changing)
        return false;
    core_check(overlay->core, mlc_model_settle(overlay->model));
    overlay->is_changing = false;
    return true;
}
