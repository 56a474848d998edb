/*
 * The extension's own SQL: fixed statements with parameters, run in the caller's transaction as the
 * tables' owner, with a search path that the caller cannot add to.
 */
#ifndef MLC_PG_SUPPORT_STATEMENT_H
#define MLC_PG_SUPPORT_STATEMENT_H

#pragma GCC visibility push(hidden)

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

/* A model's name as the first parameter. */
Parameters name_key(const char *name);

typedef struct Caller {
    Oid user;
    int security_context;
    int settings_level;
} Caller;

/*
 * Becomes a role that cannot SET ROLE, and whose changes to settings end with it. After an error,
 * the abort of the transaction does the work of restore_caller.
 */
Caller become_restricted(Oid role);
void restore_caller(const Caller *caller);

/* Changes a setting, with the current role's rights, until the innermost restore_caller. */
void set_until_restored(const char *name, const char *value);

/* Until AtEOXact_GUC with the result, values print so that they read back the same. */
int begin_exact_printing(void);

/* Statements go between these two, which also connect to SPI and disconnect. */
Caller begin_statements(void);
void end_statements(const Caller *caller);

/* Returns the number of rows. Any result is in SPI_tuptable. parameters may be NULL. */
uint64 execute_statement(const char *sql, Parameters *parameters);

/* The same, but it sees what is committed now, whatever the transaction's isolation level. */
uint64 execute_on_latest(const char *sql, Parameters *parameters);

/* execute_statement, for a statement that needs no other and whose result is not read. */
uint64 execute_alone(const char *sql, Parameters *parameters);

void check_spi(int result, const char *sql);

#pragma GCC visibility pop

#endif
