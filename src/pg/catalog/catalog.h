/*
 * The tables in the schema mlcseq that hold the models.
 *
 * A version is one immutable image, stored in rows, so transactions, backups and replication treat
 * it as any other data. It is cut into chunks that fill a page each, since TOAST would make four
 * rows a page, each with an index entry. A flat model's labels are only in the image, because a row
 * for each could take longer to write than the model to train. A hierarchy is also copied to a
 * table, for SQL to walk; prediction never reads that.
 *
 * A model's relabellings are in its own row, and its examples in a table of theirs (examples.h).
 *
 * No role has a grant on the tables. They have no sequences, foreign keys or policies, so they
 * restore in any order. Roles are stored by OID, so a renamed role keeps its rights.
 *
 * Reads are direct scans (read.c), and writes are SQL run as the tables' owner (write.c). On Citus
 * a read therefore sees this node's copy, and a write reaches all nodes. Writes start only on the
 * coordinator, because the locks on names are its own.
 *
 * Nothing declared here checks a privilege or takes a lock on a name. A reader goes through
 * access.h, and a writer through change.h.
 */
#ifndef MLC_PG_CATALOG_CATALOG_H
#define MLC_PG_CATALOG_CATALOG_H

#include "utils/uuid.h"

#include "model/predict/model.h"
#include "pg/support/digest.h"
#include "pg/support/name.h"

typedef struct ModelRow {
    Oid owner;
    bool owner_needs_repair; /* see ownership.h */
    int32 active_version;
    int32 last_version;
    ItemPointerData location; /* changes with every update of the row */
    uint64 stamp;             /* the same, but it does not recur; never 0 */

    /* These are zero until the extension has been updated. */
    bool can_learn;
    pg_uuid_t id; /* tells it from an earlier model of the same name */
    bool has_relabellings;
} ModelRow;

static inline bool is_same_model(const ModelRow *a, const ModelRow *b)
{
    return memcmp(&a->id, &b->id, sizeof(a->id)) == 0;
}

typedef struct Grants {
    bool is_public;
    List *roles; /* of OIDs */
} Grants;

/* What it takes to find a version's image and to check it. */
typedef struct StoredImage {
    ModelReference model; /* with its version's number */
    size_t bytes;
    Digest digest;
    bool is_pretrained;
    int64 last_example;  /* the number of the last that there was when its training began */
    int32 retrain_after; /* that option, or 0 */
    ModelRow row;        /* set by access.h */
} StoredImage;

/* Reading: read.c. */

List *catalog_model_names(Snapshot snapshot);
bool catalog_find_model(const char *name, Snapshot snapshot, ModelRow *row);

/* Under the latest snapshot. All zeros if the model does not exist. */
ModelRow catalog_latest_row(const char *name);

Grants catalog_grants(const char *name, Snapshot snapshot);
bool catalog_find_image(const char *name, int32 version, Snapshot snapshot, StoredImage *image);

/* Packed as in model/overlay_bytes.h. Empty if there are none, or no such model. */
MlcText catalog_relabellings(const char *name, Snapshot snapshot);

/* The highest last_example of a model's versions. */
int64 catalog_last_trained_example(const char *name, Snapshot snapshot);

/* NULL if there is no such version. */
char *catalog_method(const ModelReference *version, Snapshot snapshot);

/* The jsonb metrics of a version that exists. */
struct varlena *catalog_metrics(const ModelReference *version, Snapshot snapshot);

/* The jsonb recipe of a version that exists, or NULL if it has none. */
struct varlena *catalog_recipe(const ModelReference *version, Snapshot snapshot);

/* Adds a model's rows of mlcseq.versions to the result of a function that returns such rows. */
void catalog_copy_versions(const char *name, bool with_recipes, Snapshot snapshot,
                           const ReturnSetInfo *result);

/* The default model's name, or NULL. */
char *catalog_default_model(Snapshot snapshot);

/* Whether mlc_set_default chose it. One from release 1.0.0 counts as chosen. */
bool catalog_default_is_chosen(Snapshot snapshot);

/* Whether more than one name holds trained versions. */
bool catalog_has_several_models(Snapshot snapshot);

/* Opens a table of the schema for reading, or on Citus, this node's copy of it. */
Relation catalog_open_local(const char *name);

/* A Digest for every version that exists or that a running transaction is adding or dropping. */
List *catalog_digests_in_use(void);

/* Takes the locks that catalog_read_chunks needs, so that it will not have to wait. */
void catalog_lock_chunks(void);

/* Fills buffer with image->bytes bytes. False if the chunks do not add up to exactly that. */
bool catalog_read_chunks(const StoredImage *image, Snapshot snapshot, uint8 *buffer);

/* Whether a model or a job holds the OID of a dropped role, or a model that of a former owner. */
bool catalog_names_dropped_role(void);

/* Writing: write.c. */

typedef struct NewVersion {
    ModelReference model;
    const uint8 *image;
    size_t bytes;
    Digest digest;
    int32 labels; /* 0 for a pretrained model */
    const char *method;
    Datum recipe;  /* jsonb, or 0 */
    Datum metrics; /* jsonb */
    bool is_active;
    int64 last_example;
    int32 retrain_after;
} NewVersion;

/* owner is used only if the model is new, in which case the version is the active one. */
void catalog_add_version(const NewVersion *version, Oid owner);
void catalog_set_active(const ModelReference *version);

/* The part of catalog_add_version that is in hierarchy.c. It needs begin_statements. */
void catalog_insert_hierarchy(const NewVersion *version);

/* Whether any label has a parent. If none has, the model has no rows in mlc_hierarchy. */
bool model_has_hierarchy(const MlcModel *model);

/*
 * Blanks the OIDs of dropped roles, before the server's counter can come round to them again, and
 * brings the column owner up to date.
 */
void catalog_forget_dropped_roles(void);

/* role may be ACL_ID_PUBLIC. */
void catalog_set_grant(const char *name, Oid role, bool is_granted);

void catalog_set_last_example(const ModelReference *version, int64 number);
void catalog_set_relabellings(const char *name, MlcText packed);
void catalog_set_default(const char *name, bool is_chosen);
void catalog_mark_being_dropped(const char *name);
void catalog_delete_version(const ModelReference *version);

/* The database is left with no default if this model was it. */
void catalog_delete_model(const char *name);

#endif
