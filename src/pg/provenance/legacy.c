#include "pg/support/server.h"

#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/catalog/recipe.h"
#include "pg/provenance/legacy.h"
#include "pg/provenance/query_columns.h"

#define LEGACY_RELEASE "1.0.0"

enum {
    VERSIONS_NAME = 1,
    VERSIONS_VERSION,
    VERSIONS_RECIPE = 9
};

/* An imported version has no recipe, and was trained elsewhere. */
static bool may_have_learnt(const RowTagger *row_tagger, Relation versions, HeapTuple row)
{
    bool is_null = false;
    Datum stored = heap_getattr(row, VERSIONS_RECIPE, RelationGetDescr(versions), &is_null);
    if (is_null)
        return false;
    const char *query = recipe_from_jsonb(stored).query;
    const Tagger *tagger = row_tagger->tagger;
    return !query || query_may_read(query, row_tagger->root,
                                    get_attname(tagger->table, tagger->tag_column, false));
}

/* Newest first, since that is likeliest to have written a row. */
static List *legacy_version_numbers(const RowTagger *row_tagger, const char *name)
{
    static const Oid types[] = {TEXTOID, INT4OID, ANYOID, ANYOID,  ANYOID,
                                ANYOID,  ANYOID,  ANYOID, JSONBOID};
    Oid versions = citus_local_copy(direct_table_require("versions"));
    Relation table = direct_table_open(versions, types, lengthof(types), AccessShareLock);
    AttrNumber stored_by = get_attnum(versions, "stored_by");

    ScanKeyData key;
    ScanKeyInit(&key, VERSIONS_NAME, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(name));
    SysScanDesc scan = direct_table_scan(table, GetActiveSnapshot(), &key, 1);
    List *numbers = NIL;
    for (HeapTuple row; (row = systable_getnext(scan));) {
        bool is_legacy =
            stored_by <= 0 || strcmp(TextDatumGetCString(direct_table_value(table, row, stored_by)),
                                     LEGACY_RELEASE) == 0;
        if (is_legacy && !may_have_learnt(row_tagger, table, row))
            numbers =
                lcons_int(DatumGetInt32(direct_table_value(table, row, VERSIONS_VERSION)), numbers);
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    return numbers;
}

/* NULL if the tagger's options do not fit that version, which can then have tagged no row. */
static RowTagger *open_version(const RowTagger *row_tagger, const ModelReference *version)
{
    RowTagger *copy = palloc(sizeof(RowTagger));
    *copy = *row_tagger;
    StoredImage stored = find_usable_image(version, GetActiveSnapshot());
    return row_tagger_use_image(copy, &stored) ? copy : NULL;
}

List *legacy_versions(const RowTagger *row_tagger)
{
    List *versions = NIL;
    ModelReference model = parse_model_reference(row_tagger->tagger->model);
    if (!role_may_use_model(row_tagger->owner, model.name))
        return NIL;

    Caller caller = become_restricted(row_tagger->owner);
    const List *numbers = legacy_version_numbers(row_tagger, model.name);
    for (int i = 0; i < list_length(numbers); i++) {
        model.version = list_nth_int(numbers, i);
        RowTagger *version = open_version(row_tagger, &model);
        if (version)
            versions = lappend(versions, version);
        else
            mlc_clear_error(&row_tagger->core->ctx);
    }
    restore_caller(&caller);
    return versions;
}

/* The tagger added the column as text[], so making a value of it runs no user's code. */
bool legacy_versions_give(const List *versions, TupleTableSlot *row, NullableDatum tags)
{
    for (int i = 0; i < list_length(versions); i++) {
        RowTagger *version = list_nth(versions, i);
        MlcText text = row_tagger_read_text(version, row);
        if (version->tags.type != TEXTARRAYOID || !text.bytes)
            return false;
        Labels labels = row_tagger_labels_of(version, text, NIL);
        TagValue predicted = tag_column_value(&version->tags, labels.items, labels.count);
        if (tag_values_equal(&version->tags, predicted.tags, tags))
            return true;
    }
    return false;
}
