#include "pg/support/server.h"

#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"

#include "pg/support/values.h"
#include "pg/tagger/choose.h"
#include "pg/trigger/suitable.h"

/* If none of this many labels fits, the others are not tried. */
#define MAX_LABELS_TRIED 10000

static const char *name_of(const RowTagger *row_tagger, AttrNumber column)
{
    return get_attname(row_tagger->root, column, false);
}

static Bitmapset *as_set(AttrNumber column)
{
    return bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber);
}

static bool is_in_partition_key(Oid root, const char *column)
{
    bool is_in_key = false;
    const List *tables = find_all_inheritors(root, AccessShareLock, NULL);
    for (int i = 0; i < list_length(tables) && !is_in_key; i++) {
        Relation table = table_open(list_nth_oid(tables, i), NoLock);
        is_in_key =
            has_partition_attrs(table, as_set(get_attnum(RelationGetRelid(table), column)), NULL);
        table_close(table, NoLock);
    }
    return is_in_key;
}

/* What else the column is for, or NULL. */
static const char *other_use(const RowTagger *row_tagger, Relation table, AttrNumber column)
{
    const Tagger *tagger = row_tagger->tagger;
    for (int i = 0; i < tagger->text_column_count; i++) {
        if (tagger->text_columns[i] == column)
            return "is a text column";
    }
    if (tagger->score_column == tagger->tag_column)
        return "cannot hold both the tag and its score";
    const List *taggers = taggers_of(table);
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *other = list_nth(taggers, i);
        if (other->tag_column != tagger->tag_column &&
            (other->tag_column == column || other->score_column == column))
            return "is filled by another tagger";
    }
    if (row_tagger->tags.form != TAG_FORM_SCALAR)
        return NULL;
    if (bms_overlap(as_set(column),
                    RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY)))
        return "is in the primary key";
    return is_in_partition_key(row_tagger->root, name_of(row_tagger, column))
               ? "is in the partition key"
               : NULL;
}

static void check_is_free(const RowTagger *row_tagger, Relation table, AttrNumber column)
{
    const char *use = other_use(row_tagger, table, column);
    if (use)
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("a tagger cannot fill column \"%s\", which %s", name_of(row_tagger, column),
                       use),
                errhint("Name another column. One that does not exist yet is added."));
}

static void check_score_column(const RowTagger *row_tagger, Relation table)
{
    const TagColumn *column = &row_tagger->tags;
    check_is_free(row_tagger, table, column->score_number);
    if (TupleDescAttr(RelationGetDescr(table), column->score_number - 1)->attnotnull)
        ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                errmsg("score column \"%s\" must allow NULL",
                       name_of(row_tagger, column->score_number)),
                errhint("A person's tag has no score. Use ALTER TABLE ... DROP NOT NULL."));
    /* As numeric(2, 2) does not. */
    (void)tag_column_score(column, 1);
}

static void check_list(const RowTagger *row_tagger)
{
    const TagOptions *options = &row_tagger->options;
    if (options->fallback.items || options->score_column)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" is for a column that holds one label, but \"%s\" is %s",
                       options->score_column ? "score_column" : "fallback",
                       name_of(row_tagger, row_tagger->tags.number),
                       format_type_be(row_tagger->tags.type)),
                errhint("Leave the option out, or first add the tag column as text."));
}

static void check_fallback(RowTagger *row_tagger)
{
    TagColumn *column = &row_tagger->tags;
    if (row_tagger->options.fallback.count != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"fallback\" must be one label, but has %zu",
                       row_tagger->options.fallback.count),
                errhint("Give a value of the column, as in {\"fallback\": \"other\"}."));
    tag_column_check_domain(column,
                            (NullableDatum){.value = tag_column_parse(column, column->fallback)});
}

static void check_scalar(RowTagger *row_tagger)
{
    const TagColumn *column = &row_tagger->tags;
    const char *name = name_of(row_tagger, column->number);
    if (row_tagger->options.k > 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"k\" is %lld, but column \"%s\" holds one label",
                       (long long)row_tagger->options.k, name),
                errhint("Leave it out, or give 1 for the best label however unsure."));
    if (column->has_variable_default)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the default of tag column \"%s\" is not a constant", name),
                errdetail("It could not be told from a person's tag."),
                errhint("Drop the default, and give its value as the option \"fallback\"."));
    if (row_tagger->options.fallback.items)
        check_fallback(row_tagger);
    else if (column->is_not_null && column->default_value.isnull && !column->may_default_to_empty)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("tag column \"%s\" is NOT NULL, and has no default", name),
                errhint("Give the option \"fallback\", for the rows that get no label."));
}

static void check_some_label_fits(RowTagger *row_tagger)
{
    for (uint32 id = 0; id < MAX_LABELS_TRIED && row_tagger_label(row_tagger, id).bytes; id++) {
        if (label_fits_type(row_tagger, row_tagger_label(row_tagger, id)))
            return;
    }
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("tag column \"%s\" is %s, but the model's labels are like \"%s\"",
                   name_of(row_tagger, row_tagger->tags.number),
                   format_type_be(row_tagger->tags.type),
                   TextDatumGetCString(server_text(row_tagger_label(row_tagger, 0)))),
            errhint("Train the model on values of that column."));
}

void check_columns_suit(RowTagger *row_tagger)
{
    Relation table = table_open(row_tagger->root, NoLock);
    Caller caller = row_tagger_become_owner(row_tagger);
    check_is_free(row_tagger, table, row_tagger->tags.number);
    if (row_tagger->tags.form == TAG_FORM_SCALAR)
        check_scalar(row_tagger);
    else
        check_list(row_tagger);
    if (row_tagger->tags.score_number)
        check_score_column(row_tagger, table);
    check_some_label_fits(row_tagger);
    restore_caller(&caller);
    table_close(table, NoLock);
}
