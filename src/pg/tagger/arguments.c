#include "pg/support/server.h"

#include "pg/support/table.h"
#include "pg/tagger/arguments.h"

Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
    if (PG_ARGISNULL(position))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name),
                errhint("Only the arguments model and options may be NULL."));
    return PG_GETARG_DATUM(position);
}

static void check_own_table(Oid table)
{
    const char *name = get_rel_name(table);
    if (!name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("table with OID %u does not exist", table),
                errhint("Give the table's name."));
    char kind = get_rel_relkind(table);
    if (kind == RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is a foreign table, whose changes a tagger cannot see", name),
                errhint("Tag it on a schedule, as under \"Managed servers\" in the manual."));
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a table", name),
                errhint("Only ordinary and partitioned tables can be tagged."));
    if (!has_privs_of_role(GetUserId(), table_owner(table)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of table %s", name),
                errhint("A tagger works with the owner's rights, so only the owner controls it."));
}

Tagger *lock_own_table(Oid table, const char *tag_column, LOCKMODE mode)
{
    /* Checked first too, so that a stranger cannot get in the queue for the lock. */
    check_own_table(table);
    LockRelationOid(table, mode);
    check_own_table(table);

    Relation relation = table_open(table, NoLock);
    Tagger *tagger = tagger_named(relation, tag_column);
    table_close(relation, NoLock);
    if (tagger && tagger->is_inherited) {
        const char *root = get_rel_name(tagger_root_table(tagger));
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("the tagger of column \"%s\" belongs to table \"%s\"", tag_column, root),
                errhint("Name that table, not its partition."));
    }
    return tagger;
}

Tagger *lock_own_tagger(Oid table, const char *tag_column, LOCKMODE mode)
{
    Tagger *tagger = lock_own_table(table, tag_column, mode);
    if (!tagger)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("column \"%s\" of table \"%s\" has no tagger", tag_column, get_rel_name(table)),
            errhint("mlc_auto_tag installs one, and the view mlc_taggers lists them."));
    return tagger;
}

Tagger *lock_tagger_argument(FunctionCallInfo fcinfo)
{
    Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "tbl"));
    Name tag_column = DatumGetName(required_argument(fcinfo, 1, "tag_column"));
    return lock_own_tagger(table, NameStr(*tag_column), RowExclusiveLock);
}

void set_text_columns(Tagger *tagger, ArrayType *names)
{
    Datum *columns = NULL;
    int count = 0;
    deconstruct_array(names, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &columns, NULL, &count);
    if (count < 1 || count > MAX_TEXT_COLUMNS)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("text_columns names %d columns", count),
                errhint("Name from 1 to %d.", MAX_TEXT_COLUMNS));
    for (int i = 0; i < count; i++)
        tagger->text_columns[i] = find_column(tagger->table, NameStr(*DatumGetName(columns[i])));
    tagger->text_column_count = count;
}
