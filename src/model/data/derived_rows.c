#include "model/data/derived_rows.h"

#include "base/key_table.h"
#include "base/unicode.h"
#include "model/label_words.h"

static bool store_line(MlcRowStore *store, uint32_t id, MlcText line, MlcBytes *buffer)
{
    MlcRow row = {.weight = 1};
    MlcText text;
    bool is_useful;
    if (!mlc_label_words(store->arena, line, buffer, &row.input.body) ||
        !mlc_read_row_text(store, &row, &text, &is_useful))
        return false;
    if (!is_useful)
        return true;
    text.bytes = mlc_pool_copy(store->arena, &store->texts, text.bytes, text.length);
    return text.bytes && mlc_append_row(store, MLC_FROM_NAME, text, (MlcList){&id, 1});
}

static bool store_lines(MlcRowStore *store, uint32_t id, MlcText lines, MlcBytes *buffer)
{
    while (lines.length > 0) {
        MlcText line = mlc_take_line(&lines);
        if (!mlc_poll(store->arena->ctx) || !store_line(store, id, line, buffer))
            return false;
    }
    return true;
}

bool mlc_store_name_rows(MlcRowStore *store, MlcLabelSpace *space, bool rests_on_names)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcBytes buffer = {0};
    const uint8_t *is_parent = mlc_flag_parents(&scratch, &space->hierarchy);
    const bool *is_learnt = mlc_flag_learnt_labels(&scratch, store);
    if (!is_parent || !is_learnt)
        return false;
    for (uint32_t id = 0; id < store->label_set.labels.count; id++) {
        uint32_t label = space->renumbered[id];
        if (label == MLC_NO_ID || is_learnt[id])
            continue;
        bool is_named = mlc_dictionary_name(&space->dictionary, label).length > 0;
        size_t rows_before = store->rows.count;
        if ((!is_parent[label] || (rests_on_names && is_named)) &&
            !store_lines(store, id, space->texts[label], &buffer))
            return false;
        space->learnt_count += store->rows.count > rows_before;
    }
    return true;
}
