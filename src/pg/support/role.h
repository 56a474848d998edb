/* Running as another role, and what the current one may do. */
#ifndef MLC_PG_SUPPORT_ROLE_H
#define MLC_PG_SUPPORT_ROLE_H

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

bool role_exists(Oid role);
bool can_become(Oid role); /* by SET ROLE */
bool owns_database(void);
bool owns_table(Oid table);

#endif
