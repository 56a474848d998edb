#include "pg/support/server.h"

#include "utils/hsearch.h"

#include "pg/provenance/orphans.h"
#include "pg/support/table.h"
#include "pg/tagger/stopped.h"

/* A part that is 0 stands for any. */
typedef struct Hashes {
    int64 content, key;
} Hashes;

typedef struct Tally {
    Hashes hashes;
    int64 rows, auto_records, persons_records;
} Tally;

typedef struct Orphans {
    HTAB *claims;     /* the rows without a record, by key and by content */
    HTAB *candidates; /* the records that they could claim, by both */
} Orphans;

static HTAB *create_tallies(MemoryContext context)
{
    HASHCTL shape = {.keysize = sizeof(Hashes), .entrysize = sizeof(Tally), .hcxt = context};
    return hash_create("mlcseq orphans", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static Tally *find_tally(HTAB *tallies, int64 content, int64 key)
{
    return hash_search(tallies, &(Hashes){content, key}, HASH_FIND, NULL);
}

static Tally *enter_tally(HTAB *tallies, int64 content, int64 key)
{
    bool exists = false;
    Hashes hashes = {content, key};
    Tally *tally = hash_search(tallies, &hashes, HASH_ENTER, &exists);
    if (!exists)
        *tally = (Tally){.hashes = hashes};
    return tally;
}

typedef void (*RowVisitor)(const TaggedTable *table, const Fingerprint *fingerprint);

static void visit_leaf(const TaggedTable *table, const Tagger *tagger, Relation leaf,
                       RowVisitor visit)
{
    const TaggedTable *part = tagged_table_create(tagger, leaf);
    TupleTableSlot *row = table_slot_create(leaf, NULL);
    TableScanDesc scan = table_beginscan(leaf, GetActiveSnapshot(), 0, NULL, 0);
    MemoryContext scratch = new_context("mlcseq row");
    while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        NullableDatum tags = tags_in(part, row);
        if (!tags.isnull) {
            Fingerprint fingerprint = fingerprint_of(part->fingerprinter, row, tags);
            visit(table, &fingerprint);
        }
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
}

static void visit_rows(const TaggedTable *table, RowVisitor visit)
{
    const Tagger *own = table->row_tagger->tagger;
    const char *column = get_attname(own->table, own->tag_column, false);
    const List *leaves = leaf_tables(table->provenance.root);
    for (int i = 0; i < list_length(leaves); i++) {
        Relation leaf = try_table_open(list_nth_oid(leaves, i), AccessShareLock);
        if (!leaf)
            continue;
        const Tagger *tagger =
            last_tagger_of_column(leaf, get_attnum(RelationGetRelid(leaf), column));
        if (tagger && tagger->id == own->id)
            visit_leaf(table, tagger, leaf, visit);
        table_close(leaf, NoLock);
    }
}

static void add_claim(const TaggedTable *table, const Fingerprint *fingerprint)
{
    TagRecord record;
    if (provenance_find(&table->provenance, fingerprint, GetActiveSnapshot(), &record))
        return;
    enter_tally(table->orphans->claims, fingerprint->content_hash, 0)->rows++;
    enter_tally(table->orphans->claims, 0, fingerprint->key_hash)->rows++;
}

static void add_candidate(void *state, const Fingerprint *fingerprint, bool is_auto)
{
    const Orphans *orphans = state;
    if (!find_tally(orphans->claims, fingerprint->content_hash, 0) &&
        !find_tally(orphans->claims, 0, fingerprint->key_hash))
        return;
    Tally *tally =
        enter_tally(orphans->candidates, fingerprint->content_hash, fingerprint->key_hash);
    tally->auto_records += is_auto;
    tally->persons_records += !is_auto;
}

static void count_owner(const TaggedTable *table, const Fingerprint *fingerprint)
{
    Tally *tally =
        find_tally(table->orphans->candidates, fingerprint->content_hash, fingerprint->key_hash);
    if (tally)
        tally->rows++;
}

/* Of equal rows, any that has changed may be the person's. */
static void add_unowned(Tally *claim, const Tally *candidate)
{
    int64 unowned = candidate->auto_records + candidate->persons_records - candidate->rows;
    if (!claim || unowned <= 0)
        return;
    claim->persons_records += candidate->persons_records;
    claim->auto_records += Min(unowned, candidate->auto_records);
}

static void match_orphans(TaggedTable *table)
{
    Orphans *orphans = MemoryContextAlloc(table->context, sizeof(Orphans));
    *orphans = (Orphans){create_tallies(table->context), create_tallies(CurrentMemoryContext)};
    table->orphans = orphans;
    visit_rows(table, add_claim);
    provenance_visit(&table->provenance, fingerprint_layout(table->fingerprinter),
                     GetActiveSnapshot(), add_candidate, orphans);
    if (hash_get_num_entries(orphans->candidates) > 0)
        visit_rows(table, count_owner);

    HASH_SEQ_STATUS each;
    hash_seq_init(&each, orphans->candidates);
    for (const Tally *candidate; (candidate = hash_seq_search(&each));) {
        CHECK_FOR_INTERRUPTS();
        add_unowned(find_tally(orphans->claims, candidate->hashes.content, 0), candidate);
        add_unowned(find_tally(orphans->claims, 0, candidate->hashes.key), candidate);
    }
    hash_destroy(orphans->candidates);
    orphans->candidates = NULL;
}

Author author_among_orphans(TaggedTable *table, const Fingerprint *fingerprint)
{
    /* An error may have left the work half done. */
    if (!table->orphans || table->orphans->candidates)
        match_orphans(table);
    const Tally *by_key = find_tally(table->orphans->claims, 0, fingerprint->key_hash);
    const Tally *by_content = find_tally(table->orphans->claims, fingerprint->content_hash, 0);
    if (!by_key || !by_content)
        return AUTHOR_NONE;
    if (by_key->persons_records > 0 || by_content->persons_records > 0)
        return AUTHOR_PERSON;
    /* Where key_hash does not name one row, a spare record means that rows were deleted. */
    bool was_edited =
        fingerprint->is_unique ? by_key->auto_records > 0 : by_key->auto_records == by_key->rows;
    bool has_enough = was_edited || by_content->auto_records >= by_content->rows;
    return has_enough ? AUTHOR_TAGGER : AUTHOR_NONE;
}
