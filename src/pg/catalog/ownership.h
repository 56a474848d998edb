/*
 * A model's owner, where the server can see it.
 *
 * REASSIGN OWNED, DROP OWNED and DROP ROLE know only of catalog objects, and the first fires no
 * event trigger. So each model has a shell type of its name in the schema mlcseq_models, and
 * whoever owns that type owns the model. A shell type cannot be used, renamed or moved, and its
 * owner changes with no privilege on the schema. As a member of the extension it is left out of
 * dumps, kept by pg_upgrade, and dropped with the extension.
 *
 * A trigger on mlcseq.models makes the type follow each write of the column owner, on every node of
 * a Citus cluster. That column lags behind REASSIGN OWNED, and counts only where there is no type.
 */
#ifndef MLC_PG_CATALOG_OWNERSHIP_H
#define MLC_PG_CATALOG_OWNERSHIP_H

/*
 * DROP OWNED gives this last_version to the models that it is about to delete. Their types are
 * left to that command, which reaches a Citus worker by another connection than the deletion does.
 */
#define BEING_DROPPED 0

typedef struct Ownership {
    Oid owner;
    bool needs_repair; /* by writing that owner to the model's row */
} Ownership;

/* snapshot is the one that found the row, since a later model may have taken its name. */
Ownership ownership_find(const char *name, Oid owner_in_row, Snapshot snapshot);

/* Drops the types that these roles own, on this server only. */
void ownership_drop_types(const List *roles);

#endif
