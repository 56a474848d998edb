/*
 * The writes to the tables that hold the models. Citus repeats them on other nodes, where a role
 * has another OID, so roles are passed as mlcseq.role, which travels as a name, and never cast to
 * oid.
 */
#include "pg/support/server.h"

#include "pg/catalog/catalog.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/examples.h"
#include "pg/catalog/ownership.h"
#include "pg/catalog/schema.h"
#include "pg/support/statement.h"
#include "pg/support/values.h"

/* What fits on a page with the row's header and the longest key. */
#define CHUNK_BYTES (Min(BLCKSZ, 8192) - 192)

/* Enough to hide the cost of a statement, and few enough to stay in the CPU's cache. */
#define CHUNKS_PER_INSERT 64

static Parameters version_key(const ModelReference *version)
{
    Parameters parameters = name_key(version->name);
    add_parameter(&parameters, INT4OID, Int32GetDatum(version->version));
    return parameters;
}

/* For a statement that changes the model's row. The next change will go by what it reads there. */
static void change_model(const char *name, const char *sql, Parameters *parameters)
{
    if (!citus_has_models()) {
        execute_alone(sql, parameters);
        return;
    }
    ModelRow before = catalog_latest_row(name);
    execute_alone(sql, parameters);
    ModelRow after = catalog_latest_row(name);
    if (ItemPointerCompare(&before.location, &after.location) == 0)
        citus_report_unseen_write();
}

static void upsert_model(const NewVersion *version, Oid owner)
{
    Parameters parameters = version_key(&version->model);
    add_parameter(&parameters, schema_role_type(), ObjectIdGetDatum(owner));
    add_parameter(&parameters, BOOLOID, BoolGetDatum(version->is_active));
    change_model(version->model.name,
                 "INSERT INTO mlcseq.models AS m (name, owner, active_version, last_version)"
                 " VALUES ($1, $3, $2, $2) ON CONFLICT (name) DO UPDATE SET last_version = $2,"
                 " active_version = CASE WHEN $4 THEN $2 ELSE m.active_version END",
                 &parameters);
}

static void insert_version(const NewVersion *version)
{
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(&version->digest, hex);

    Parameters parameters = version_key(&version->model);
    add_parameter(&parameters, INT8OID, Int64GetDatum((int64)version->bytes));
    add_string_parameter(&parameters, hex);
    add_parameter(&parameters, INT4OID, Int32GetDatum(version->labels));
    add_parameter(&parameters, JSONBOID, version->metrics);
    add_string_parameter(&parameters, version->method);
    add_nullable_parameter(&parameters, JSONBOID, version->recipe, version->recipe == 0);
    add_string_parameter(&parameters, extension_version());
    add_parameter(&parameters, INT8OID, Int64GetDatum(version->last_example));
    add_parameter(&parameters, INT4OID, Int32GetDatum(version->retrain_after));
    execute_statement("INSERT INTO mlcseq.versions (name, version, bytes, digest, labels, metrics,"
                      " method, recipe, stored_by, last_example, retrain_after, trained_at)"
                      " VALUES ($1, $2, $3, decode($4, 'hex'), $5, $6, $7, $8, $9, $10, $11,"
                      " clock_timestamp())",
                      &parameters);
}

static void insert_chunks(const NewVersion *version)
{
    const char *sql = "INSERT INTO mlcseq.chunks (name, version, n, chunk)"
                      " SELECT $1, $2, $4 + i, substr($5, 1 + i * $3, $3)"
                      " FROM generate_series(0, (length($5) - 1) / $3) AS i";
    const size_t batch_bytes = (size_t)CHUNKS_PER_INSERT * CHUNK_BYTES;
    bytea *batch = palloc(VARHDRSZ + batch_bytes);

    Parameters parameters = version_key(&version->model);
    add_parameter(&parameters, INT4OID, Int32GetDatum(CHUNK_BYTES));
    Datum *first_chunk = &parameters.values[parameters.count];
    add_parameter(&parameters, INT4OID, Int32GetDatum(0));
    add_parameter(&parameters, BYTEAOID, PointerGetDatum(batch));

    /* A custom plan would copy the batch into itself, as a constant. Citus makes no other kind. */
    int kind = citus_has_models() ? CURSOR_OPT_CUSTOM_PLAN : CURSOR_OPT_GENERIC_PLAN;
    SPIPlanPtr plan = SPI_prepare_cursor(sql, parameters.count, parameters.types, kind);
    check_spi(plan ? 0 : SPI_result, sql);

    for (size_t at = 0; at < version->bytes; at += batch_bytes) {
        size_t length = Min(version->bytes - at, batch_bytes);
        SET_VARSIZE(batch, VARHDRSZ + length);
        memcpy(VARDATA(batch), version->image + at, length);
        *first_chunk = Int32GetDatum((int32)(at / CHUNK_BYTES));
        check_spi(SPI_execute_plan(plan, parameters.values, parameters.nulls, false, 0), sql);
    }
}

void catalog_add_version(const NewVersion *version, Oid owner)
{
    upsert_model(version, owner);
    Caller caller = begin_statements();
    insert_version(version);
    insert_chunks(version);
    catalog_insert_hierarchy(version);
    end_statements(&caller);
}

void catalog_set_active(const ModelReference *version)
{
    Parameters key = version_key(version);
    change_model(version->name, "UPDATE mlcseq.models SET active_version = $2 WHERE name = $1",
                 &key);
}

typedef struct Roles {
    Oid owner;
    bool rewrites_owner;
    List *grantees;
} Roles;

/* A model's roles as they are now. Returns whether its row says otherwise. */
static bool find_living_roles(const char *name, Roles *living)
{
    ModelRow row = catalog_latest_row(name);
    PushActiveSnapshot(GetLatestSnapshot());
    const List *grantees = catalog_grants(name, GetActiveSnapshot()).roles;
    PopActiveSnapshot();

    *living = (Roles){.owner = role_exists(row.owner) ? row.owner : InvalidOid};
    living->rewrites_owner = living->owner != row.owner || row.owner_needs_repair;
    for (int i = 0; i < list_length(grantees); i++) {
        if (role_exists(list_nth_oid(grantees, i)))
            living->grantees = lappend_oid(living->grantees, list_nth_oid(grantees, i));
    }
    return living->rewrites_owner || list_length(living->grantees) != list_length(grantees);
}

static bool try_lock_row(const char *name)
{
    Parameters key = name_key(name);
    return execute_alone("SELECT 1 FROM mlcseq.models WHERE name = $1 FOR UPDATE SKIP LOCKED",
                         &key) > 0;
}

static Parameters name_and_grantees(const char *name, const List *grantees)
{
    Oid type = schema_role_type();
    Parameters parameters = name_key(name);
    add_parameter(&parameters, get_array_type(type), oid_array(grantees, type));
    return parameters;
}

static void forget_in_model(const char *name)
{
    Roles living;
    if (!find_living_roles(name, &living) || !try_lock_row(name))
        return;
    /* The row may have changed before it was locked. */
    if (!find_living_roles(name, &living))
        return;
    Parameters parameters = name_and_grantees(name, living.grantees);
    /* Any write of the owner sets the type's, which could undo a REASSIGN OWNED of this moment. */
    if (!living.rewrites_owner) {
        change_model(name, "UPDATE mlcseq.models SET grantees = $2 WHERE name = $1", &parameters);
        return;
    }
    add_parameter(&parameters, schema_role_type(), ObjectIdGetDatum(living.owner));
    change_model(name, "UPDATE mlcseq.models SET grantees = $2, owner = $3 WHERE name = $1",
                 &parameters);
}

/* It touches other roles' models in passing, so it must never wait for them or conflict. */
void catalog_forget_dropped_roles(void)
{
    if (IsolationUsesXactSnapshot() || !catalog_names_dropped_role())
        return;
    PushActiveSnapshot(GetLatestSnapshot());
    const List *names = catalog_model_names(GetActiveSnapshot());
    PopActiveSnapshot();
    for (int i = 0; i < list_length(names); i++)
        forget_in_model(list_nth(names, i));

    /* This table stays on one server. */
    execute_alone("WITH known AS (SELECT array_agg(oid) || 0::oid AS roles FROM pg_roles)"
                  " UPDATE mlcseq.jobs"
                  " SET owner = CASE WHEN owner = ANY (roles) THEN owner::oid ELSE 0 END,"
                  " submitter = CASE WHEN submitter = ANY (roles) THEN submitter::oid ELSE 0 END"
                  " FROM known WHERE job IN (SELECT job FROM mlcseq.jobs AS j, known"
                  " WHERE NOT ARRAY[owner::oid, submitter::oid] <@ roles"
                  " FOR UPDATE OF j SKIP LOCKED)",
                  NULL);
}

void catalog_set_grant(const char *name, Oid role, bool is_granted)
{
    if (role == ACL_ID_PUBLIC) {
        Parameters parameters = name_key(name);
        add_parameter(&parameters, BOOLOID, BoolGetDatum(is_granted));
        change_model(name, "UPDATE mlcseq.models SET is_public = $2 WHERE name = $1", &parameters);
        return;
    }
    Roles living;
    (void)find_living_roles(name, &living);
    List *others = list_difference_oid(living.grantees, list_make1_oid(role));
    Parameters parameters =
        name_and_grantees(name, is_granted ? lappend_oid(others, role) : others);
    change_model(name, "UPDATE mlcseq.models SET grantees = $2 WHERE name = $1", &parameters);
}

void catalog_set_last_example(const ModelReference *version, int64 number)
{
    Parameters parameters = version_key(version);
    add_parameter(&parameters, INT8OID, Int64GetDatum(number));
    execute_alone("UPDATE mlcseq.versions SET last_example = $3 WHERE name = $1 AND version = $2",
                  &parameters);
}

void catalog_set_relabellings(const char *name, MlcText packed)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, BYTEAOID,
                  PointerGetDatum(cstring_to_text_with_len(packed.bytes, (int)packed.length)));
    change_model(name, "UPDATE mlcseq.models SET relabellings = $2 WHERE name = $1", &parameters);
}

void catalog_set_default(const char *name, bool is_chosen)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, BOOLOID, BoolGetDatum(is_chosen));
    execute_alone("INSERT INTO mlcseq.default_model (singleton, name, is_chosen)"
                  " VALUES (true, $1, $2)"
                  " ON CONFLICT (singleton) DO UPDATE SET name = $1, is_chosen = $2",
                  &parameters);
}

void catalog_mark_being_dropped(const char *name)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, INT4OID, Int32GetDatum(BEING_DROPPED));
    change_model(name, "UPDATE mlcseq.models SET last_version = $2 WHERE name = $1", &parameters);
}

void catalog_delete_version(const ModelReference *version)
{
    Caller caller = begin_statements();
    Parameters key = version_key(version);
    execute_statement("DELETE FROM mlcseq.versions WHERE name = $1 AND version = $2", &key);
    execute_statement("DELETE FROM mlcseq.chunks WHERE name = $1 AND version = $2", &key);
    execute_statement("DELETE FROM mlcseq.hierarchy WHERE name = $1 AND version = $2", &key);
    end_statements(&caller);
}

void catalog_delete_model(const char *name)
{
    examples_delete_all(name);
    Parameters key = name_key(name);
    change_model(name, "DELETE FROM mlcseq.models WHERE name = $1", &key);
    Caller caller = begin_statements();
    execute_statement("DELETE FROM mlcseq.default_model WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.versions WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.chunks WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.hierarchy WHERE name = $1", &key);
    end_statements(&caller);
}
