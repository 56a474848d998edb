#include "pg/support/server.h"

#include "catalog/pg_db_role_setting.h"
#include "utils/formatting.h"
#include "utils/guc_tables.h"

#include "pg/support/role.h"
#include "pg/support/settings.h"
#include "pg/train/recipe_settings.h"

typedef struct Setting {
    const char *name;
    const char *value; /* NULL for one that is not set */
} Setting;

static List *add_setting(List *list, const char *name, const char *value)
{
    Setting *setting = palloc(sizeof(Setting));
    *setting = (Setting){name, value};
    return lappend(list, setting);
}

static const Setting *find_setting(const List *list, const char *name)
{
    for (int i = 0; i < list_length(list); i++) {
        const Setting *setting = list_nth(list, i);
        if (pg_strcasecmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

static const char *scalar_as_string(const char *name, const JsonbValue *value)
{
    switch (value->type) {
    case jbvNull:
        return NULL;
    case jbvString:
        return pnstrdup(value->val.string.val, (size_t)value->val.string.len);
    case jbvBool:
        return value->val.boolean ? "true" : "false";
    case jbvNumeric:
        return DatumGetCString(
            DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
    default:
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the value of setting \"%s\" is a JSON array or object", name),
                errhint("Write it as a string, as in {\"settings\": {\"app.tenant\": \"7\"}}."));
    }
}

/* object may be NULL. */
static List *settings_from_jsonb(struct varlena *object)
{
    if (!object)
        return NIL;
    List *list = NIL;
    JsonbIterator *each = JsonbIteratorInit(&((Jsonb *)object)->root);
    JsonbValue item;
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&each, &item, true)) != WJB_DONE;) {
        if (token != WJB_KEY)
            continue;
        const char *name = scalar_as_string("", &item);
        (void)JsonbIteratorNext(&each, &item, true);
        list = add_setting(list, name, scalar_as_string(name, &item));
    }
    return list;
}

static void add_string(ArrayBuildState *array, const char *string)
{
    (void)accumArrayResult(array, string ? CStringGetTextDatum(string) : (Datum)0, !string, TEXTOID,
                           CurrentMemoryContext);
}

static struct varlena *settings_to_jsonb(const List *list)
{
    ArrayBuildState *pairs = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int i = 0; i < list_length(list); i++) {
        const Setting *setting = list_nth(list, i);
        add_string(pairs, setting->name);
        add_string(pairs, setting->value);
    }
    return (struct varlena *)DatumGetPointer(
        DirectFunctionCall1(jsonb_object, makeArrayResult(pairs, CurrentMemoryContext)));
}

static List *settings_option(const Recipe *recipe)
{
    return settings_from_jsonb(recipe_object_option(recipe, "settings"));
}

/* Those that matter to a query only if it asks for them. */
static bool is_read_by_name(const char *name)
{
    return strchr(name, '.') || pg_strcasecmp(name, "application_name") == 0;
}

/* Others, such as timeouts and planner costs, change no row. */
static bool can_change_results(const struct config_generic *setting)
{
    if (setting->context != PGC_USERSET || strcmp(setting->name, "client_encoding") == 0)
        return false;
    return is_read_by_name(setting->name) || setting->group == CLIENT_CONN_LOCALE ||
           setting->group == COMPAT_OPTIONS_PREVIOUS ||
           strcmp(setting->name, "transform_null_equals") == 0;
}

/* NULL if the server does not know it. */
static const struct config_generic *server_setting(const char *name)
{
    int count = 0;
    struct config_generic **all = server_settings(&count);
    for (int i = 0; i < count; i++) {
        if (pg_strcasecmp(all[i]->name, name) == 0)
            return all[i];
    }
    return NULL;
}

static bool is_worth_capturing(const struct config_generic *setting)
{
    if (!can_change_results(setting))
        return false;
    /* A later session's driver may give these as it connects, which no reset undoes. */
    if (strcmp(setting->name, "TimeZone") == 0 || strcmp(setting->name, "DateStyle") == 0 ||
        strcmp(setting->name, "application_name") == 0)
        return true;
    /* One that was set and reset is empty, which is not the same as unset. */
    if (setting->source == PGC_S_DEFAULT)
        return (setting->flags & GUC_CUSTOM_PLACEHOLDER) != 0;
    /* What an administrator has set for the queries' role stays the administrator's to change. */
    bool is_own_session = GetAuthenticatedUserId() == GetUserId();
    return setting->source >= (is_own_session ? PGC_S_CLIENT : PGC_S_USER);
}

static const char *session_user_name(void)
{
    return GetUserNameFromId(GetSessionUserId(), false);
}

void recipe_capture_session(Recipe *recipe)
{
    int count = 0;
    struct config_generic **all = server_settings(&count);
    List *captured = NIL;
    for (int i = 0; i < count; i++) {
        const char *name = all[i]->name;
        if (is_worth_capturing(all[i]))
            captured = add_setting(captured, name, GetConfigOptionByName(name, NULL, false));
    }
    recipe->session_settings = settings_to_jsonb(captured);
    recipe->session_user = session_user_name();
}

static bool is_named(const SettingsRead *read, const char *name)
{
    for (int i = 0; i < list_length(read->named); i++) {
        if (pg_strcasecmp(((const NamedSetting *)list_nth(read->named, i))->name, name) == 0)
            return true;
    }
    return false;
}

void recipe_keep_settings_read(Recipe *recipe, const SettingsRead *read)
{
    recipe->session_user = read->reads_session_user ? session_user_name() : NULL;
    if (!recipe->session_settings)
        return;

    const List *captured = settings_from_jsonb(recipe->session_settings);
    const List *given = settings_option(recipe);
    List *kept = NIL;
    for (int i = 0; i < list_length(captured); i++) {
        Setting *setting = list_nth(captured, i);
        const Setting *override = find_setting(given, setting->name);
        bool is_read =
            !is_read_by_name(setting->name) || read->may_read_any || is_named(read, setting->name);
        if (is_read && !(override && override->value))
            kept = lappend(kept, setting);
    }
    for (int i = 0; i < list_length(read->named); i++) {
        const char *name = ((const NamedSetting *)list_nth(read->named, i))->name;
        if (is_read_by_name(name) && !server_setting(name) && !find_setting(given, name))
            kept = add_setting(kept, name, NULL);
    }
    recipe->session_settings = settings_to_jsonb(kept);
}

static void forget_session_settings(void)
{
    int count = 0;
    struct config_generic **all = server_settings(&count);
    for (int i = 0; i < count; i++) {
        const struct config_generic *setting = all[i];
        if (!can_change_results(setting))
            continue;
        /* A reset would only bring back what ALTER ROLE or the connection gave, say, app.tenant. */
        if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) && setting->reset_source >= PGC_S_USER)
            set_until_restored(setting->name, "");
        else if (setting->source == PGC_S_SESSION)
            set_until_restored(setting->name, NULL);
    }
}

/* is_own_session: the role has logged in here, and so has its limits already, or its own SET. */
static void apply_role_setting(const char *assignment, bool is_own_session)
{
    size_t length = strcspn(assignment, "=");
    const char *name = pnstrdup(assignment, length);
    const struct config_generic *known = server_setting(name);
    if (assignment[length] == '\0' || (known && is_own_session && !can_change_results(known)))
        return;
    /* These are about a session or a transaction, and not about a query. */
    if (known && ((known->flags & (GUC_NO_RESET_ALL | GUC_NOT_WHILE_SEC_REST)) ||
                  strcmp(known->name, "client_encoding") == 0 ||
                  strcmp(known->name, "transaction_timeout") == 0))
        return;
    /* As at a login, the right to set it was checked when it was stored. */
    (void)set_config_option(name, assignment + length + 1, PGC_SUSET, PGC_S_SESSION,
                            GUC_ACTION_SAVE, true, WARNING, false);
}

/* Either OID may be 0, for all. */
static void apply_role_settings(Oid database, Oid role, bool is_own_session)
{
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(database));
    ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(role));
    Relation table = table_open(DbRoleSettingRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(table, DbRoleSettingDatidRolidIndexId, true, NULL, lengthof(keys), keys);
    HeapTuple row = systable_getnext(scan);
    bool is_null = true;
    Datum value = 0;
    if (HeapTupleIsValid(row))
        value =
            heap_getattr(row, Anum_pg_db_role_setting_setconfig, RelationGetDescr(table), &is_null);
    if (!is_null) {
        ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
        while (array_iterate(each, &value, &is_null)) {
            if (!is_null)
                apply_role_setting(TextDatumGetCString(value), is_own_session);
        }
    }
    systable_endscan(scan);
    table_close(table, AccessShareLock);
}

void apply_login_settings(bool is_own_session)
{
    Oid role = GetUserId();
    apply_role_settings(InvalidOid, InvalidOid, is_own_session);
    apply_role_settings(MyDatabaseId, InvalidOid, is_own_session);
    apply_role_settings(InvalidOid, role, is_own_session);
    apply_role_settings(MyDatabaseId, role, is_own_session);
}

/* Leaves out those that the other list names. */
static void apply_settings(const List *list, const List *overridden)
{
    for (int i = 0; i < list_length(list); i++) {
        const Setting *setting = list_nth(list, i);
        if (setting->value && !find_setting(overridden, setting->name))
            set_until_restored(setting->name, setting->value);
    }
}

void recipe_replace_session_settings(const Recipe *recipe, bool is_job)
{
    forget_session_settings();
    apply_login_settings(!is_job && GetAuthenticatedUserId() == GetUserId());
    apply_settings(settings_from_jsonb(recipe->session_settings), settings_option(recipe));

    /* Unless it is named, the session's temporary schema comes first and can hide a table. */
    const char *path = recipe->search_path;
    bool is_empty = path[strspn(path, " \t\r\n\f")] == '\0';
    set_until_restored("search_path", psprintf("%s%spg_temp", path, is_empty ? "" : ", "));

    /* A policy that reads a missing setting would quietly give a model of the wrong rows. */
    bool has_settings = recipe->session_settings || recipe_object_option(recipe, "settings");
    set_until_restored("row_security", has_settings ? "on" : "off");
}

void recipe_apply_settings_option(const Recipe *recipe)
{
    apply_settings(settings_option(recipe), NIL);
}

void recipe_check_settings_option(const Recipe *recipe)
{
    (void)settings_option(recipe);
}

/* Once the session's own are gone: whether it has a value from an administrator or an extension. */
static bool is_configured(const struct config_generic *setting)
{
    if (!(setting->flags & GUC_CUSTOM_PLACEHOLDER))
        return true;
    if (setting->reset_source > PGC_S_DEFAULT && setting->reset_source < PGC_S_USER)
        return true;
    return GetConfigOptionByName(setting->name, NULL, false)[0] != '\0';
}

static void check_setting(const Recipe *recipe, const NamedSetting *named, bool is_rerun)
{
    const char *name = named->name;
    const Setting *first = find_setting(settings_from_jsonb(recipe->session_settings), name);
    if ((first && first->value) || find_setting(settings_option(recipe), name))
        return;

    const struct config_generic *known = server_setting(name);
    if (known && is_configured(known))
        return;

    /* A session cannot forget a name that it has set: it reads as empty from then on. */
    bool was_unset = first || (recipe->session_settings && !is_rerun);
    if (was_unset && (!known || !named->tells_empty))
        return;
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("the query reads setting \"%s\", which may not be as in its first training", name),
        was_unset ? errdetail("It was not set then, but in this session it is empty.")
                  : errdetail("The recipe has no value for it."),
        errhint("Give the option {\"settings\": {\"%s\": \"a value\"}}, or null for none.", name));
}

static bool names_session_user(const char *query)
{
    return query && strstr(asc_tolower(query, strlen(query)), "session_user");
}

static void check_session_user(const Recipe *recipe, bool is_rerun)
{
    /* Whoever writes it into a job's own query is asking for the job's role. */
    if (!is_rerun && (names_session_user(recipe->query) || names_session_user(recipe->taxonomy)))
        return;
    const char *first =
        recipe->session_user ? recipe->session_user : GetUserNameFromId(GetUserId(), false);
    if (strcmp(first, session_user_name()) != 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the query reads session_user, which is \"%s\" here and not \"%s\"",
                       session_user_name(), first),
                errhint("Call mlc_train in a session of that role."));
}

void recipe_check_settings_read(const Recipe *recipe, const SettingsRead *read, bool is_rerun)
{
    for (int i = 0; i < list_length(read->named); i++) {
        const NamedSetting *named = list_nth(read->named, i);
        if (is_read_by_name(named->name))
            check_setting(recipe, named, is_rerun);
    }
    if (read->reads_session_user)
        check_session_user(recipe, is_rerun);
}
