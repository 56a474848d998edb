#include "pg/support/server.h"

#include "utils/guc.h"

#include "pg/catalog/catalog.h"
#include "pg/support/statement.h"

void add_nullable_parameter(Parameters *parameters, Oid type, Datum value, bool is_null)
{
    Assert(parameters->count < MAX_PARAMETERS);
    parameters->types[parameters->count] = type;
    parameters->values[parameters->count] = value;
    parameters->nulls[parameters->count] = is_null ? 'n' : ' ';
    parameters->count++;
}

void add_parameter(Parameters *parameters, Oid type, Datum value)
{
    add_nullable_parameter(parameters, type, value, false);
}

void add_string_parameter(Parameters *parameters, const char *string_or_null)
{
    Datum value = string_or_null ? CStringGetTextDatum(string_or_null) : 0;
    add_nullable_parameter(parameters, TEXTOID, value, !string_or_null);
}

Parameters name_key(const char *name)
{
    Parameters parameters = {0};
    add_string_parameter(&parameters, name);
    return parameters;
}

Caller become_restricted(Oid role)
{
    Caller caller;
    GetUserIdAndSecContext(&caller.user, &caller.security_context);
    SetUserIdAndSecContext(role, caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                     SECURITY_RESTRICTED_OPERATION);
    caller.settings_level = NewGUCNestLevel();
    return caller;
}

void restore_caller(const Caller *caller)
{
    AtEOXact_GUC(false, caller->settings_level);
    SetUserIdAndSecContext(caller->user, caller->security_context);
}

void set_until_restored(const char *name, const char *value)
{
    (void)set_config_option(name, value, superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION,
                            GUC_ACTION_SAVE, true, 0, false);
}

int begin_exact_printing(void)
{
    int settings_level = NewGUCNestLevel();
    set_until_restored("datestyle", "ISO");
    set_until_restored("intervalstyle", "postgres");
    set_until_restored("extra_float_digits", "3");
    return settings_level;
}

Caller begin_statements(void)
{
    Caller caller = become_restricted(catalog_owner());
    set_until_restored("search_path", "pg_catalog, pg_temp");
    /* SPI wants one, and a worker or a procedure may be without. */
    PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
    SPI_connect();
    return caller;
}

void end_statements(const Caller *caller)
{
    SPI_finish();
    PopActiveSnapshot();
    restore_caller(caller);
}

void check_spi(int result, const char *sql)
{
    if (result < 0)
        elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
}

uint64 execute_statement(const char *sql, Parameters *parameters)
{
    Parameters none = {0};
    if (!parameters)
        parameters = &none;
    check_spi(SPI_execute_with_args(sql, parameters->count, parameters->types, parameters->values,
                                    parameters->nulls, false, 0),
              sql);
    return SPI_processed;
}

uint64 execute_on_latest(const char *sql, Parameters *parameters)
{
    Parameters none = {0};
    if (!parameters)
        parameters = &none;
    SPIPlanPtr plan = SPI_prepare(sql, parameters->count, parameters->types);
    check_spi(plan ? 0 : SPI_result, sql);
    check_spi(SPI_execute_snapshot(plan, parameters->values, parameters->nulls, GetLatestSnapshot(),
                                   InvalidSnapshot, false, true, 0),
              sql);
    return SPI_processed;
}

uint64 execute_alone(const char *sql, Parameters *parameters)
{
    Caller caller = begin_statements();
    uint64 rows = execute_statement(sql, parameters);
    end_statements(&caller);
    return rows;
}
