#include "pg/support/server.h"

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

Parameters first_parameter(Oid type, Datum value)
{
    Parameters parameters = {0};
    add_parameter(&parameters, type, value);
    return parameters;
}

Parameters name_key(const char *name)
{
    Parameters parameters = {0};
    add_string_parameter(&parameters, name);
    return parameters;
}

Datum result_value(uint64 row, int column)
{
    bool is_null = false;
    return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column, &is_null);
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
