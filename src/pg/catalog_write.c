/*
 * Every write to the extension's tables. They are fixed statements with parameters, run in the
 * caller's transaction as the tables' owner, with a search path that the caller cannot add to.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "pg/catalog.h"

/* What fits on a page with the row's header and the longest key. */
#define CHUNK_BYTES (Min(BLCKSZ, 8192) - 192)

/* Enough to hide the cost of a statement, and few enough to stay in the CPU's cache. */
#define CHUNKS_PER_INSERT 64

#define MAX_PARAMETERS 12

typedef struct Parameters {
    int count;
    Oid types[MAX_PARAMETERS];
    Datum values[MAX_PARAMETERS];
    char nulls[MAX_PARAMETERS];
} Parameters;

typedef struct Caller {
    Oid user;
    int security_context;
    int settings_level;
} Caller;

/* After an error, the abort of the transaction undoes all of this. */
static Caller begin_writing(void)
{
    Caller caller;
    GetUserIdAndSecContext(&caller.user, &caller.security_context);
    SetUserIdAndSecContext(catalog_owner(), caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                                SECURITY_RESTRICTED_OPERATION);
    caller.settings_level = NewGUCNestLevel();
    (void)set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                            GUC_ACTION_SAVE, true, 0, false);
    SPI_connect();
    return caller;
}

static void end_writing(const Caller *caller)
{
    SPI_finish();
    AtEOXact_GUC(false, caller->settings_level);
    SetUserIdAndSecContext(caller->user, caller->security_context);
}

static void add_nullable(Parameters *parameters, Oid type, Datum value, bool is_null)
{
    Assert(parameters->count < MAX_PARAMETERS);
    parameters->types[parameters->count] = type;
    parameters->values[parameters->count] = value;
    parameters->nulls[parameters->count] = is_null ? 'n' : ' ';
    parameters->count++;
}

static void add(Parameters *parameters, Oid type, Datum value)
{
    add_nullable(parameters, type, value, false);
}

static void add_string(Parameters *parameters, const char *string)
{
    add_nullable(parameters, TEXTOID, string ? CStringGetTextDatum(string) : 0, !string);
}

static Parameters name_key(const char *name)
{
    Parameters parameters = {0};
    add_string(&parameters, name);
    return parameters;
}

static Parameters version_key(const ModelReference *version)
{
    Parameters parameters = name_key(version->name);
    add(&parameters, INT4OID, Int32GetDatum(version->version));
    return parameters;
}

static void check_spi(int result, const char *sql)
{
    if (result < 0)
        elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
}

static void execute(const char *sql, Parameters *parameters)
{
    check_spi(SPI_execute_with_args(sql, parameters->count, parameters->types, parameters->values,
                                    parameters->nulls, false, 0),
              sql);
}

static void upsert_model(const ModelReference *version, Oid owner)
{
    Parameters parameters = version_key(version);
    add(&parameters, REGROLEOID, ObjectIdGetDatum(owner));
    execute("INSERT INTO mlcseq.models (name, owner, active_version, last_version)"
            " VALUES ($1, $3, $2, $2)"
            " ON CONFLICT (name) DO UPDATE SET active_version = $2, last_version = $2",
            &parameters);
}

static void insert_version(const NewVersion *version)
{
    const Recipe *recipe = &version->recipe;
    Digest digest = digest_of(version->image, version->bytes);
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(&digest, hex);

    Parameters parameters = version_key(&version->model);
    add(&parameters, INT8OID, Int64GetDatum((int64)version->bytes));
    add_string(&parameters, hex);
    add(&parameters, INT4OID, Int32GetDatum(version->labels));
    add(&parameters, JSONBOID, version->metrics);
    add_string(&parameters, recipe->method);
    add_string(&parameters, recipe->query);
    add_string(&parameters, recipe->taxonomy);
    add_nullable(&parameters, JSONBOID, PointerGetDatum(recipe->options), !recipe->options);
    add_string(&parameters, recipe->search_path);
    execute("INSERT INTO mlcseq.versions"
            " (name, version, bytes, digest, labels, metrics, method, trained_at, recipe)"
            " VALUES ($1, $2, $3, decode($4, 'hex'), $5, $6, $7, clock_timestamp(),"
            " jsonb_build_object('method', $7, 'query', $8, 'taxonomy', $9,"
            " 'options', coalesce($10, '{}'), 'search_path', $11))",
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
    add(&parameters, INT4OID, Int32GetDatum(CHUNK_BYTES));
    Datum *first_chunk = &parameters.values[parameters.count];
    add(&parameters, INT4OID, Int32GetDatum(0));
    add(&parameters, BYTEAOID, PointerGetDatum(batch));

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
    Caller caller = begin_writing();
    upsert_model(&version->model, owner);
    insert_version(version);
    insert_chunks(version);
    end_writing(&caller);
}

void catalog_set_default(const char *name)
{
    Caller caller = begin_writing();
    Parameters key = name_key(name);
    execute("INSERT INTO mlcseq.default_model (singleton, name) VALUES (true, $1)"
            " ON CONFLICT (singleton) DO UPDATE SET name = $1",
            &key);
    end_writing(&caller);
}

void catalog_delete_version(const ModelReference *version)
{
    Caller caller = begin_writing();
    Parameters key = version_key(version);
    execute("DELETE FROM mlcseq.versions WHERE name = $1 AND version = $2", &key);
    execute("DELETE FROM mlcseq.chunks WHERE name = $1 AND version = $2", &key);
    end_writing(&caller);
}

void catalog_delete_model(const char *name)
{
    Caller caller = begin_writing();
    Parameters key = name_key(name);
    execute("DELETE FROM mlcseq.default_model WHERE name = $1", &key);
    execute("DELETE FROM mlcseq.models WHERE name = $1", &key);
    execute("DELETE FROM mlcseq.versions WHERE name = $1", &key);
    execute("DELETE FROM mlcseq.chunks WHERE name = $1", &key);
    end_writing(&caller);
}
