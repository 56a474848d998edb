/*
 * Copies the links of a new version's hierarchy into a table, where SQL can join and walk them. Its
 * key is a number, because two long labels may not fit in an index entry.
 */
#include "pg/support/server.h"

#include "model/predict/model.h"
#include "pg/catalog/catalog.h"
#include "pg/support/core.h"
#include "pg/support/statement.h"
#include "pg/support/values.h"

/* Enough to hide the cost of a statement. With the longest labels, an array takes 4 MB. */
#define LINKS_PER_INSERT 4096

typedef struct LinkWriter {
    const ModelReference *version;
    MemoryContext scratch;
    int32 written, waiting;
    MlcText labels[LINKS_PER_INSERT];
    MlcText parents[LINKS_PER_INSERT]; /* empty for a root, since no label is */
} LinkWriter;

static void insert_waiting_links(LinkWriter *writer)
{
    size_t count = (size_t)writer->waiting;
    MemoryContext caller_context = MemoryContextSwitchTo(writer->scratch);
    Parameters parameters = name_key(writer->version->name);
    add_parameter(&parameters, INT4OID, Int32GetDatum(writer->version->version));
    add_parameter(&parameters, INT4OID, Int32GetDatum(writer->written));
    add_parameter(&parameters, TEXTARRAYOID, server_text_array(writer->labels, count));
    add_parameter(&parameters, TEXTARRAYOID, server_text_array(writer->parents, count));
    execute_statement("INSERT INTO mlcseq.hierarchy (name, version, n, label, parent)"
                      " SELECT $1, $2, $3 + i - 1, label, nullif(parent, '')"
                      " FROM unnest($4, $5) WITH ORDINALITY AS link (label, parent, i)",
                      &parameters);
    MemoryContextSwitchTo(caller_context);
    MemoryContextReset(writer->scratch);
    writer->written += writer->waiting;
    writer->waiting = 0;
}

static void add_link(LinkWriter *writer, MlcText label, MlcText parent)
{
    if (writer->waiting == LINKS_PER_INSERT)
        insert_waiting_links(writer);
    writer->labels[writer->waiting] = label;
    writer->parents[writer->waiting++] = parent;
}

bool model_has_hierarchy(const MlcModel *model)
{
    for (uint32 label = 0; label < mlc_model_label_count(model); label++) {
        CHECK_FOR_INTERRUPTS();
        if (mlc_model_label_parents(model, label).count > 0)
            return true;
    }
    return false;
}

void catalog_insert_hierarchy(const NewVersion *version)
{
    Core *core = core_create();
    const MlcModel *model = mlc_model_open(&core->arena, version->image, version->bytes);
    core_check(core, model != NULL);
    if (!model_has_hierarchy(model))
        return;

    LinkWriter *writer = palloc0(sizeof(LinkWriter));
    writer->version = &version->model;
    writer->scratch = new_context("mlcseq hierarchy");
    for (uint32 label = 0; label < mlc_model_label_count(model); label++) {
        MlcText text = mlc_model_label(model, label);
        MlcList parents = mlc_model_label_parents(model, label);
        if (parents.count == 0)
            add_link(writer, text, mlc_text(""));
        for (uint32 i = 0; i < parents.count; i++)
            add_link(writer, text, mlc_model_label(model, parents.ids[i]));
    }
    insert_waiting_links(writer);
}
