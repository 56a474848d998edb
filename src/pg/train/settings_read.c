/*
 * The server has no hook on current_setting, and one run need not take every branch, so this goes
 * by the rewritten query. A function that is not the server's own may read anything. Its source is
 * still searched for names, which lets a rerun notice that it lacks one.
 */
#include "pg/support/server.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/formatting.h"
#include "utils/plancache.h"

#include "pg/support/statement.h"
#include "pg/train/settings_read.h"

#define SPACES " \t\r\n"

typedef struct Search {
    SettingsRead *read;
    List *functions_seen;
} Search;

static bool search_node(Node *node, void *state);

static void add_name(SettingsRead *read, const char *name, size_t length, bool tells_empty)
{
    NamedSetting *setting = palloc(sizeof(NamedSetting));
    *setting = (NamedSetting){asc_tolower(name, length), tells_empty};
    read->named = lappend(read->named, setting);
}

static void search_source(SettingsRead *read, const char *source)
{
    static const char call[] = "current_setting", wrapper[] = "nullif(";
    const char *text = asc_tolower(source, strlen(source));
    read->reads_session_user |= strstr(text, "session_user") != NULL;
    for (const char *at = text; (at = strstr(at, call)); at += strlen(call)) {
        CHECK_FOR_INTERRUPTS();
        const char *name = at + strlen(call);
        name += strspn(name, SPACES "(");
        if (*name++ != '\'')
            continue;
        size_t length = strcspn(name, "'");
        if (name[length] == '\0')
            return;
        const char *after = name + length + 1;
        after += strspn(after, SPACES);
        bool is_wrapped = (size_t)(at - text) >= strlen(wrapper) &&
                          strncmp(at - strlen(wrapper), wrapper, strlen(wrapper)) == 0;
        if (*after == ',' || *after == ')')
            add_name(read, name, length, !is_wrapped);
    }
}

/* The server's own functions that run a query, or list the settings. */
static bool is_open_ended(const char *name)
{
    return strstr(name, "_to_xml") || strcmp(name, "ts_stat") == 0 ||
           strcmp(name, "ts_rewrite") == 0 || strcmp(name, "pg_show_all_settings") == 0;
}

static void search_body(Search *search, HeapTuple function)
{
    bool is_null = false;
    Datum tree = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &is_null);
    if (!is_null) {
        (void)search_node(stringToNode(TextDatumGetCString(tree)), search);
        return;
    }
    Datum source = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &is_null);
    if (!is_null)
        search_source(search->read, TextDatumGetCString(source));
}

static bool search_function(Oid oid, void *state)
{
    Search *search = state;
    if (list_member_oid(search->functions_seen, oid))
        return false;
    search->functions_seen = lappend_oid(search->functions_seen, oid);
    HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for function %u", oid);

    const FormData_pg_proc *function = (Form_pg_proc)GETSTRUCT(row);
    if (oid < FirstNormalObjectId) {
        search->read->may_read_any |= is_open_ended(NameStr(function->proname));
        search->read->reads_session_user |= oid == F_SESSION_USER;
    } else if (function->prolang != ClanguageId || function->provolatile != PROVOLATILE_IMMUTABLE) {
        /* Only C is trusted to be immutable: in SQL that label is a common way to gain speed. */
        search->read->may_read_any = true;
        search_body(search, row);
    }
    return false;
}

static const char *text_constant(const Node *node)
{
    while (IsA(node, RelabelType))
        node = (const Node *)((const RelabelType *)node)->arg;
    if (!IsA(node, Const))
        return NULL;
    const Const *constant = (const Const *)node;
    bool is_text = constant->consttype == TEXTOID || constant->consttype == VARCHAROID;
    return is_text && !constant->constisnull ? TextDatumGetCString(constant->constvalue) : NULL;
}

static bool is_current_setting(const Node *node)
{
    if (!IsA(node, FuncExpr))
        return false;
    Oid function = ((const FuncExpr *)node)->funcid;
    return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
}

static bool search_current_setting(Search *search, const FuncExpr *call, bool tells_empty)
{
    const char *name = text_constant(linitial(call->args));
    if (name)
        add_name(search->read, name, strlen(name), tells_empty);
    else
        search->read->may_read_any = true;
    return search_node((Node *)call->args, search);
}

static bool search_node(Node *node, void *state)
{
    Search *search = state;
    if (!node)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, search_node, search, 0);
    if (is_current_setting(node))
        return search_current_setting(search, (FuncExpr *)node, true);
    if (IsA(node, NullIfExpr)) {
        const List *arguments = ((NullIfExpr *)node)->args;
        const char *other = text_constant(lsecond(arguments));
        if (other && other[0] == '\0' && is_current_setting(linitial(arguments)))
            return search_current_setting(search, linitial(arguments), false);
    }
    if (IsA(node, SQLValueFunction) && ((SQLValueFunction *)node)->op == SVFOP_SESSION_USER)
        search->read->reads_session_user = true;
    (void)check_functions_in_node(node, search_function, search);
    return expression_tree_walker(node, search_node, search);
}

void find_settings_read(const char *sql, SettingsRead *read)
{
    MemoryContext caller_context = CurrentMemoryContext;
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare(sql, 0, NULL);
    check_spi(plan ? 0 : SPI_result, sql);
    MemoryContextSwitchTo(caller_context);

    const List *statements = SPI_plan_get_plan_sources(plan);
    Search search = {.read = read};
    for (int i = 0; i < list_length(statements); i++) {
        const CachedPlanSource *statement = list_nth(statements, i);
        (void)search_node((Node *)statement->query_list, &search);
    }
    SPI_finish();
}
