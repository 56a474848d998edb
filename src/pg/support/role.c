#include "pg/support/server.h"

#include "catalog/pg_database.h"

#include "pg/support/role.h"

#if PG_VERSION_NUM >= 160000
#define pg_database_ownercheck(...) object_ownercheck(DatabaseRelationId, __VA_ARGS__)
#define pg_class_ownercheck(...) object_ownercheck(RelationRelationId, __VA_ARGS__)
#else
#define member_can_set_role is_member_of_role
#endif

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

bool role_exists(Oid role)
{
    return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role));
}

bool can_become(Oid role)
{
    return member_can_set_role(GetUserId(), role);
}

bool owns_database(void)
{
    return pg_database_ownercheck(MyDatabaseId, GetUserId());
}

bool owns_table(Oid table)
{
    return pg_class_ownercheck(table, GetUserId());
}
