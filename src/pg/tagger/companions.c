#include "pg/support/server.h"

#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"

#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/tagger/companions.h"

int64 companion_id(const Trigger *trigger)
{
    return trigger->tgnargs > 0 ? strtoll(trigger->tgargs[0], NULL, 10) : -1;
}

static void create(const char *kind, Oid table, const char *prefix, const Tagger *tagger,
                   const char *definition)
{
    const char *name = unused_trigger_name(table, prefix, tagger_column_name(tagger));
    SPI_connect();
    (void)execute_statement(psprintf("CREATE %s %s %s", kind, quote_identifier(name), definition),
                            NULL);
    SPI_finish();
}

static char *column_list(const LinkColumns *links)
{
    StringInfo list = makeStringInfo();
    appendStringInfoString(list, quote_identifier(get_attname(links->table, links->label, false)));
    for (int i = 0; i < links->key_count; i++)
        appendStringInfo(list, ", %s",
                         quote_identifier(get_attname(links->table, links->keys[i], false)));
    if (links->score)
        appendStringInfo(list, ", %s",
                         quote_identifier(get_attname(links->table, links->score, false)));
    return list->data;
}

/* FROM has a trigger dropped with the other table. */
static void create_for_links(const Tagger *tagger, bool learns, bool has_foreign_key,
                             const char *id)
{
    const LinkColumns *links = tagger->links;
    const char *table = qualified_name(tagger->table), *junction = qualified_name(links->table);
    const char *events =
        psprintf("INSERT OR DELETE OR UPDATE OF %s ON %s", column_list(links), junction);
    create("TRIGGER", links->table, "zz_mlc_link", tagger,
           psprintf("BEFORE %s FOR EACH ROW EXECUTE FUNCTION mlcseq_internal.watch_link(%s, '%d')",
                    events, id, links->key_count));
    /* It must fire before the foreign key's own trigger, whose name starts with "RI_". */
    create("CONSTRAINT TRIGGER", tagger->table, "MLC_unlink", tagger,
           psprintf("AFTER DELETE ON %s FROM %s FOR EACH ROW"
                    " EXECUTE FUNCTION mlcseq_internal.follow_row(%s)",
                    table, junction, id));
    /* Only the commit shows whether a link was removed, or deleted along with its label. */
    if (!learns)
        events = psprintf("DELETE ON %s", junction);
    if (learns || has_foreign_key)
        create("CONSTRAINT TRIGGER", links->table, "zz_mlc_edit", tagger,
               psprintf("AFTER %s FROM %s INITIALLY DEFERRED FOR EACH ROW"
                        " WHEN (mlcseq_internal.is_persons_write(%s))"
                        " EXECUTE FUNCTION mlcseq_internal.watch_link(%s)",
                        events, table, id, id));
}

void create_companions(const Tagger *tagger, bool learns, bool has_foreign_key)
{
    const char *id = psprintf("'%lld'", (long long)tagger->id);
    const char *table = qualified_name(tagger->table);
    const char *call = psprintf("EXECUTE FUNCTION mlcseq_internal.follow_row(%s)", id);
    if (tagger->links)
        create_for_links(tagger, learns, has_foreign_key, id);
    else if (learns)
        create("TRIGGER", tagger->table, "zz_mlc_learn", tagger,
               psprintf("AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s", table, call));
    if (learns)
        create("TRIGGER", tagger->table, "zz_mlc_forget", tagger,
               psprintf("BEFORE TRUNCATE ON %s %s", table, call));
}

void drop_companions(Oid table, int64 id)
{
    Oid on_rows = trigger_function("follow_row"), on_links = trigger_function("watch_link");
    ObjectAddresses *found = new_object_addresses();
    Relation relation = table_open(table, AccessShareLock);
    for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &relation->trigdesc->triggers[i];
        if (trigger->tgisclone || (trigger->tgfoid != on_rows && trigger->tgfoid != on_links))
            continue;
        int64 own = companion_id(trigger);
        if (own == id || (trigger->tgfoid == on_rows && !tagger_with_id(relation, own)))
            add_exact_object_address(&(ObjectAddress){TriggerRelationId, trigger->tgoid, 0}, found);
    }
    table_close(relation, NoLock);
    performMultipleDeletions(found, DROP_RESTRICT, 0);
    CommandCounterIncrement();
}
