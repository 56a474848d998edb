/* The writes to the tables that hold the models. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "pg/catalog.h"
#include "pg/statement.h"

/* What fits on a page with the row's header and the longest key. */
#define CHUNK_BYTES (Min(BLCKSZ, 8192) - 192)

/* Enough to hide the cost of a statement, and few enough to stay in the CPU's cache. */
#define CHUNKS_PER_INSERT 64

#define WITH_KNOWN_ROLES "WITH known AS (SELECT array_agg(oid) || 0::oid AS roles FROM pg_roles)"

static Parameters version_key(const ModelReference *version)
{
    Parameters parameters = name_key(version->name);
    add_parameter(&parameters, INT4OID, Int32GetDatum(version->version));
    return parameters;
}

static void upsert_model(const NewVersion *version, Oid owner)
{
    Parameters parameters = version_key(&version->model);
    add_parameter(&parameters, OIDOID, ObjectIdGetDatum(owner));
    add_parameter(&parameters, BOOLOID, BoolGetDatum(version->is_active));
    execute_statement("INSERT INTO mlcseq.models AS m (name, owner, active_version, last_version)"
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
    execute_statement("INSERT INTO mlcseq.versions"
                      " (name, version, bytes, digest, labels, metrics, method, recipe, trained_at)"
                      " VALUES ($1, $2, $3, decode($4, 'hex'), $5, $6, $7, $8, clock_timestamp())",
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

    /* A custom plan would copy the batch into itself, as a constant. */
    SPIPlanPtr plan =
        SPI_prepare_cursor(sql, parameters.count, parameters.types, CURSOR_OPT_GENERIC_PLAN);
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
    Caller caller = begin_statements();
    upsert_model(version, owner);
    insert_version(version);
    insert_chunks(version);
    catalog_insert_hierarchy(version);
    end_statements(&caller);
}

void catalog_set_active(const ModelReference *version)
{
    Parameters key = version_key(version);
    execute_alone("UPDATE mlcseq.models SET active_version = $2 WHERE name = $1", &key);
}

/* It touches other roles' models in passing, so it must never wait for them or conflict. */
void catalog_forget_dropped_roles(void)
{
    if (IsolationUsesXactSnapshot() || !catalog_names_dropped_role())
        return;
    Caller caller = begin_statements();
    execute_statement(WITH_KNOWN_ROLES
                      " UPDATE mlcseq.models"
                      " SET owner = CASE WHEN owner = ANY (roles) THEN owner::oid ELSE 0 END,"
                      " grantees = ARRAY(SELECT unnest(grantees::oid[])"
                      " INTERSECT SELECT unnest(roles))"
                      " FROM known WHERE name IN (SELECT name FROM mlcseq.models AS m, known"
                      " WHERE NOT owner::oid || grantees::oid[] <@ roles"
                      " FOR UPDATE OF m SKIP LOCKED)",
                      NULL);
    execute_statement(
        WITH_KNOWN_ROLES
        " UPDATE mlcseq.jobs"
        " SET owner = CASE WHEN owner = ANY (roles) THEN owner::oid ELSE 0 END,"
        " submitter = CASE WHEN submitter = ANY (roles) THEN submitter::oid ELSE 0 END"
        " FROM known WHERE job IN (SELECT job FROM mlcseq.jobs AS j, known"
        " WHERE NOT ARRAY[owner::oid, submitter::oid] <@ roles"
        " FOR UPDATE OF j SKIP LOCKED)",
        NULL);
    end_statements(&caller);
}

void catalog_set_grant(const char *name, Oid role, bool is_granted)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, BOOLOID, BoolGetDatum(is_granted));
    if (role == ACL_ID_PUBLIC) {
        execute_alone("UPDATE mlcseq.models SET is_public = $2 WHERE name = $1", &parameters);
        return;
    }
    add_parameter(&parameters, OIDOID, ObjectIdGetDatum(role));
    execute_alone("UPDATE mlcseq.models SET grantees ="
                  " array_remove(grantees::oid[], $3) || ARRAY(SELECT $3 WHERE $2)"
                  " WHERE name = $1",
                  &parameters);
}

void catalog_set_default(const char *name)
{
    Parameters key = name_key(name);
    execute_alone("INSERT INTO mlcseq.default_model (singleton, name) VALUES (true, $1)"
                  " ON CONFLICT (singleton) DO UPDATE SET name = $1",
                  &key);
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
    Caller caller = begin_statements();
    Parameters key = name_key(name);
    execute_statement("DELETE FROM mlcseq.default_model WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.models WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.versions WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.chunks WHERE name = $1", &key);
    execute_statement("DELETE FROM mlcseq.hierarchy WHERE name = $1", &key);
    end_statements(&caller);
}
