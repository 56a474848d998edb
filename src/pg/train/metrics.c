#include "pg/support/server.h"

#include <math.h>

#include "utils/json.h"

#include "base/bits.h"
#include "pg/train/metrics.h"
#include "pg/support/values.h"

/* Longer histories are thinned out, so that the metrics fit in an export. */
#define MAX_EPOCHS_KEPT 3000
#define MAX_NAME_CHARS 80

/* As a further member of an object. */
static void append_number(StringInfo json, const char *name, double value)
{
    appendStringInfoChar(json, ',');
    escape_json(json, name);
    if (isfinite(value))
        appendStringInfo(json, ": %.15g", value);
    else
        appendStringInfoString(json, ": null");
}

static void append_epochs(StringInfo json, const MlcTrained *trained)
{
    bool is_first = true;
    for (uint32 member = 0; member < trained->member_count; member++) {
        const MlcHistory *history = trained->histories[member];
        size_t stride =
            mlc_divide_up(history->epochs.count * trained->member_count, MAX_EPOCHS_KEPT);
        for (size_t i = 0; i < history->epochs.count; i++) {
            const MlcEpoch *epoch = &history->epochs.items[i];
            if (i % stride != 0 && !epoch->is_kept)
                continue;
            appendStringInfo(json, "%s{\"member\": %u, \"epoch\": %zu, \"kept\": %s",
                             is_first ? ", \"epochs\": [" : ",", member + 1, i + 1,
                             epoch->is_kept ? "true" : "false");
            append_number(json, "loss", epoch->loss);
            append_number(json, "validation_loss", epoch->validation_loss);
            append_number(json, "validation_score", epoch->validation_score);
            append_number(json, "seconds", round(epoch->seconds * 1000) / 1000);
            for (size_t j = 0; epoch->is_kept && j < history->figures.count; j++)
                append_number(json, history->figures.items[j].name,
                              history->figures.items[j].value);
            appendStringInfoChar(json, '}');
            is_first = false;
        }
    }
    if (!is_first)
        appendStringInfoChar(json, ']');
}

static void append_field_weights(StringInfo json, const MlcSchema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        MlcText name = mlc_field_name(schema, &schema->fields[i]);
        appendStringInfoString(json, i == 0 ? ", \"fields\": {" : ", ");
        escape_json(json,
                    server_string(pnstrdup(name.bytes, mlc_text_prefix(name, MAX_NAME_CHARS))));
        appendStringInfo(json, ": %.2g", schema->fields[i].weight);
    }
    if (schema->count > 0)
        appendStringInfoChar(json, '}');
}

Datum metrics_as_jsonb(const MlcTrained *trained, const char *not_promoted)
{
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfoString(&json, "{\"measured_on\": ");
    if (trained->measured_on)
        escape_json(&json, trained->measured_on);
    else
        appendStringInfoString(&json, "null");

    for (size_t i = 0; i < trained->metrics.count; i++)
        append_number(&json, trained->metrics.items[i].name, trained->metrics.items[i].value);
    if (trained->unlabelled > 0)
        append_number(&json, "unlabelled_rows", trained->unlabelled);
    if (trained->runs_transformer)
        appendStringInfoString(&json, ", \"" RUNS_TRANSFORMER_KEY "\": true");
    if (trained->schema)
        append_field_weights(&json, trained->schema);
    append_epochs(&json, trained);
    if (not_promoted) {
        appendStringInfoString(&json, ", \"" NOT_PROMOTED_KEY "\": ");
        escape_json(&json, not_promoted);
    }
    appendStringInfoChar(&json, '}');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}
