#include "pg/support/server.h"

#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "optimizer/optimizer.h"
#include "rewrite/rowsecurity.h"

#include "pg/provenance/fingerprint.h"
#include "pg/support/values.h"
#include "pg/tagger/choose.h"
#include "pg/trigger/suitable.h"

/* If none of this many labels fits, the others are not tried. */
#define MAX_LABELS_TRIED 10000

static const char *name_of(const RowTagger *row_tagger, AttrNumber column)
{
    return get_attname(row_tagger->tags.table, column, false);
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
    for (int i = 0; i < tagger->text_column_count && !tagger->links; i++) {
        if (tagger->text_columns[i] == column)
            return "holds the text";
    }
    if (row_tagger->tags.score_number == row_tagger->tags.number)
        return "cannot hold both the tag and its score";
    const List *links = link_columns_in(RelationGetRelid(table));
    for (int i = 0; i < list_length(links); i++) {
        const LinkColumns *other = list_nth(links, i);
        if (other->tagger != tagger->id && (other->label == column || other->score == column))
            return "is filled by another tagger";
    }
    const List *taggers = taggers_of(table);
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *other = list_nth(taggers, i);
        if (other->tag_column != tagger->tag_column &&
            (other->tag_column == column || other->score_column == column))
            return "is filled by another tagger";
    }
    if (row_tagger->tags.form != TAG_FORM_SCALAR || tagger->links)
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

static bool is_link_key(const LinkColumns *links, AttrNumber column)
{
    for (int i = 0; i < links->key_count; i++) {
        if (links->keys[i] == column)
            return true;
    }
    return false;
}

static __attribute__((noreturn)) void report_unsuitable(Relation junction, const char *problem,
                                                        const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
            errmsg("a tagger cannot fill junction table \"%s\", %s",
                   RelationGetRelationName(junction), problem),
            errhint("%s", hint));
}

static void check_link_columns(const RowTagger *row_tagger, Relation junction)
{
    const LinkColumns *links = row_tagger->tagger->links;
    const RowKey *own = link_key(links),
                 *other = linked_key(links, row_tagger->root, row_tagger->root);
    for (int i = 0; i < own->count; i++) {
        if (!types_hash_alike(own->types[i], other->types[i]))
            report_unsuitable(junction,
                              psprintf("whose column \"%s\" is %s, but refers to %s",
                                       name_of(row_tagger, own->columns[i]),
                                       format_type_be(own->types[i]),
                                       format_type_be(other->types[i])),
                              "Give the two columns the same type.");
    }
    for (int i = 0; i < junction->rd_att->natts; i++) {
        const FormData_pg_attribute *column = TupleDescAttr(junction->rd_att, i);
        AttrNumber number = column->attnum;
        if (column->attnotnull && !column->atthasdef && !column->attidentity &&
            !column->attisdropped && number != links->label && number != links->score &&
            !is_link_key(links, number) && !get_typdefault(column->atttypid))
            report_unsuitable(junction,
                              psprintf("whose column \"%s\" is NOT NULL, and has no default",
                                       NameStr(column->attname)),
                              "Give it a default in the database.");
    }
}

static void check_link_constraints(const RowTagger *row_tagger, Relation junction)
{
    const LinkColumns *links = row_tagger->tagger->links;
    const List *keys = copyObjectImpl(RelationGetFKeyList(junction));
    for (int i = 0; i < list_length(keys); i++) {
        const ForeignKeyCacheInfo *key = list_nth(keys, i);
        int labels = 0, others = 0;
        for (int j = 0; j < key->nkeys; j++) {
            labels += key->conkey[j] == links->label;
            others += key->conkey[j] != links->label && !is_link_key(links, key->conkey[j]);
        }
        if (labels > 0 && others > 0)
            report_unsuitable(junction,
                              psprintf("whose key \"%s\" needs a value that the row does not give",
                                       get_constraint_name(key->conoid)),
                              "Add that column to the foreign key to the tagged table.");
    }
    const List *indexes = RelationGetIndexList(junction);
    for (int i = 0; i < list_length(indexes); i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        bool is_on_row = index->rd_index->indisunique && !RelationGetIndexPredicate(index);
        for (int j = 0; j < index->rd_index->indnkeyatts; j++)
            is_on_row = is_on_row && is_link_key(links, index->rd_index->indkey.values[j]);
        index_close(index, NoLock);
        if (is_on_row)
            report_unsuitable(junction, "which allows only one link for each row",
                              "Keep the label in a column of the tagged table.");
    }
}

static void check_links(const RowTagger *row_tagger, Relation junction)
{
    const TagColumn *column = &row_tagger->tags;
    if (column->form != TAG_FORM_SCALAR)
        report_unsuitable(junction,
                          psprintf("whose column \"%s\" is %s", name_of(row_tagger, column->number),
                                   format_type_be(column->type)),
                          "A link has one label, such as a text or a foreign key.");
    if (row_tagger->options.fallback.items)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"fallback\" cannot be used with \"into\""),
                errhint("Leave it out. A row without a sure label gets no link."));
    check_link_columns(row_tagger, junction);
    check_link_constraints(row_tagger, junction);
}

void check_columns_suit(RowTagger *row_tagger)
{
    Relation table = table_open(row_tagger->tags.table, NoLock);
    Caller caller = row_tagger_become_owner(row_tagger);
    check_is_free(row_tagger, table, row_tagger->tags.number);
    if (row_tagger->tagger->links)
        check_links(row_tagger, table);
    else if (row_tagger->tags.form == TAG_FORM_SCALAR)
        check_scalar(row_tagger);
    else
        check_list(row_tagger);
    if (row_tagger->tags.score_number)
        check_score_column(row_tagger, table);
    check_some_label_fits(row_tagger);
    restore_caller(&caller);
    table_close(table, NoLock);
}

static bool reads_column(Node *expression, AttrNumber column)
{
    const List *read = pull_vars_of_level(expression, 0);
    for (int i = 0; i < list_length(read); i++) {
        const Var *each = list_nth(read, i);
        if (IsA(each, Var) && each->varattno == column)
            return true;
    }
    return false;
}

/* As in UNIQUE (id, category_id), which is there for a foreign key, and refuses no label. */
static bool extends_primary_key(Relation table, Relation index, const Bitmapset *columns)
{
    const Bitmapset *key = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
    return key && index->rd_index->indisunique && bms_is_subset(key, columns);
}

static bool index_may_refuse(Relation table, Relation index, AttrNumber column)
{
    const FormData_pg_index *form = index->rd_index;
    if (!form->indisunique && !form->indisexclusion)
        return false;
    Bitmapset *columns = NULL;
    for (int i = 0; i < form->indnkeyatts; i++)
        columns = bms_join(columns, as_set(form->indkey.values[i]));
    if (!form->indisprimary && extends_primary_key(table, index, columns))
        return false;
    return bms_overlap(columns, as_set(column)) ||
           reads_column((Node *)RelationGetIndexExpressions(index), column) ||
           reads_column((Node *)RelationGetIndexPredicate(index), column);
}

/* For instance 'policy "own_rows"', or NULL. */
static const char *unforeseen_refusal(Relation table, AttrNumber column)
{
    const List *indexes = RelationGetIndexList(table);
    for (int i = 0; i < list_length(indexes); i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        bool may_refuse = index_may_refuse(table, index, column);
        index_close(index, NoLock);
        if (may_refuse)
            return psprintf("constraint \"%s\"", get_rel_name(list_nth_oid(indexes, i)));
    }
    const List *policies = table->rd_rsdesc ? table->rd_rsdesc->policies : NIL;
    for (int i = 0; i < list_length(policies); i++) {
        const RowSecurityPolicy *policy = list_nth(policies, i);
        Expr *check = policy->with_check_qual ? policy->with_check_qual : policy->qual;
        if (policy->polcmd != ACL_SELECT_CHR && policy->polcmd != ACL_DELETE_CHR &&
            reads_column((Node *)check, column))
            return psprintf("policy \"%s\"", policy->policy_name);
    }
    return NULL;
}

static void check_column_is_foreseen(Oid root, AttrNumber column)
{
    const char *name = get_attname(root, column, false);
    const List *tables = find_all_inheritors(root, AccessShareLock, NULL);
    for (int i = 0; i < list_length(tables); i++) {
        Relation table = table_open(list_nth_oid(tables, i), NoLock);
        const char *rule = i == 0 || table->rd_rel->relispartition
                               ? unforeseen_refusal(table, get_attnum(table->rd_id, name))
                               : NULL;
        table_close(table, NoLock);
        if (rule)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("%s could refuse what the tagger writes to column \"%s\"", rule, name),
                    errdetail("That would fail the statement that writes the row."),
                    errhint("Use the option {\"mode\": \"queued\"}, under which such a row is "
                            "stored and counts as failed."));
    }
}

void check_refusals_are_foreseen(const Tagger *tagger)
{
    if (tagger->tag_column)
        check_column_is_foreseen(tagger->table, tagger->tag_column);
    if (tagger->score_column)
        check_column_is_foreseen(tagger->table, tagger->score_column);
}
