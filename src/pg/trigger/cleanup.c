#include "pg/support/server.h"

#include "pg/batch/queue.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/catalog/schema.h"
#include "pg/provenance/provenance.h"
#include "pg/tagger/stopped.h"
#include "pg/trigger/cleanup.h"
#include "pg/worker/worker.h"

static bool lists_id(const List *taggers, int64 id)
{
    for (int i = 0; i < list_length(taggers); i++) {
        const TaggerId *tagger = list_nth(taggers, i);
        if (tagger->id == id && OidIsValid(tagger->table))
            return true;
    }
    return false;
}

/* ids are those that the table had before the taggers were listed. */
static void delete_rows_of_others(const char *table, const int64 *ids, int count,
                                  const List *taggers)
{
    const char *sql = psprintf("DELETE FROM mlcseq.%1$s WHERE ctid = ANY (ARRAY(SELECT ctid"
                               " FROM mlcseq.%1$s WHERE tagger = $1 FOR UPDATE SKIP LOCKED))",
                               table);
    for (int i = 0; i < count; i++) {
        Parameters key = first_parameter(INT8OID, Int64GetDatum(ids[i]));
        if (!lists_id(taggers, ids[i]))
            (void)execute_alone(sql, &key);
    }
}

static void drop_distributed_provenance(const List *taggers)
{
    List *names = NIL;
    for (int i = 0; i < list_length(taggers); i++) {
        const TaggerId *tagger = list_nth(taggers, i);
        if (OidIsValid(tagger->table))
            names = lappend(names, provenance_table_name(tagger->id));
    }
    citus_drop_other_provenance(names);
}

void clean_up_dropped_taggers(void)
{
    int queued_count = 0, recorded_count = 0, counted_count = 0;
    const int64 *queued = indexed_tagger_ids(direct_table_require("tag_queue"), &queued_count);
    const int64 *recorded =
        indexed_tagger_ids(direct_table_require("tag_provenance"), &recorded_count);
    const int64 *counted = indexed_tagger_ids(direct_table_require("tag_counts"), &counted_count);

    /* Another transaction may be stopping or restarting one, which then shows in either list. */
    List *stopped = list_stopped_tagger_ids();
    InvalidateCatalogSnapshot();
    const List *running = list_tagger_ids();
    stopped = list_concat(stopped, list_stopped_tagger_ids());

    const List *all = list_concat_copy(running, stopped);
    delete_rows_of_others("tag_queue", queued, queued_count, all);
    delete_rows_of_others("tag_provenance", recorded, recorded_count, all);
    delete_rows_of_others("tag_counts", counted, counted_count, all);
    for (int i = 0; i < queued_count; i++) {
        if (lists_id(running, queued[i]) && tag_queue_has_backlog(queued[i]))
            worker_launch_at_commit(WORKER_TAGGING);
    }
    for (int i = 0; i < list_length(stopped); i++) {
        const TaggerId *tagger = list_nth(stopped, i);
        if (!OidIsValid(tagger->table))
            forget_stopped_tagger(tagger->id);
    }
    if (citus_is_installed())
        drop_distributed_provenance(all);
}
