/*
 * Runs a statement with parameters through SPI. catalog/schema.h has the role and the search path
 * for those on the extension's own tables.
 */
#ifndef MLC_PG_SUPPORT_STATEMENT_H
#define MLC_PG_SUPPORT_STATEMENT_H

#define MAX_PARAMETERS 12

/* Start it zeroed. */
typedef struct Parameters {
    int count;
    Oid types[MAX_PARAMETERS];
    Datum values[MAX_PARAMETERS];
    char nulls[MAX_PARAMETERS];
} Parameters;

void add_parameter(Parameters *parameters, Oid type, Datum value);
void add_nullable_parameter(Parameters *parameters, Oid type, Datum value, bool is_null);
void add_string_parameter(Parameters *parameters, const char *string_or_null);

/* These two start a list, the second with a model's name. */
Parameters first_parameter(Oid type, Datum value);
Parameters name_key(const char *name);

/* Returns the number of rows. Any result is in SPI_tuptable. parameters may be NULL. */
uint64 execute_statement(const char *sql, Parameters *parameters);

/* The same, but it sees what is committed now, whatever the transaction's isolation level. */
uint64 execute_on_latest(const char *sql, Parameters *parameters);

/* Of SPI_tuptable, for a column that is never NULL. */
Datum result_value(uint64 row, int column);

void check_spi(int result, const char *sql);

#endif
