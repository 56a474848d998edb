/* The extension's own objects in this database, and the SQL that is run on them. */
#ifndef MLC_PG_CATALOG_SCHEMA_H
#define MLC_PG_CATALOG_SCHEMA_H

#include "pg/support/role.h"
#include "pg/support/statement.h"

/* Between a new library and ALTER EXTENSION UPDATE, models can be read but not changed. */
bool extension_is_updated(void);
void check_extension_is_updated(void);

/* The extension's version in this database. */
char *extension_version(void);

/* The type mlcseq.role. */
Oid schema_role_type(void);

/* A table or an index in the schema mlcseq. Both fail if it is missing. */
Oid schema_find_relation(const char *name, const char *suffix);
Oid schema_lock_table(const char *name);

/* One of those tables, or its copy on Citus, and not one that a role has put beside them. */
bool schema_has_table(Relation table);

void schema_report_altered(const char *relation) __attribute__((noreturn));

/*
 * Statements go between these two, which also connect to SPI and disconnect. They run as the
 * tables' owner, under a search path that the caller cannot add to, so they must be fixed text
 * with parameters.
 */
Caller begin_statements(void);
void end_statements(const Caller *caller);

/* execute_statement, for a statement that needs no other and whose result is not read. */
uint64 execute_alone(const char *sql, Parameters *parameters);

#endif
