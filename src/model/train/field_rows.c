#include "model/train/field_rows.h"

#include "base/random.h"
#include "model/object_input.h"
#include "model/train/field_checks.h"
#include "model/train/field_weights.h"
#include "text/words.h"

/* With more rows, the weights flatter little, and choosing them again takes long. */
#define MOST_ROWS_WEIGHED_BY_FOLD 500

typedef MLC_VECTOR(MlcText) Texts;

static bool list_texts(const MlcFieldRows *rows, MlcArena *arena, Texts *texts)
{
    const MlcRowStore *store = rows->store;
    if (!MLC_RESERVE(arena, texts,
                     store->rows.count + rows->unlabelled->heap.count +
                         rows->examples->examples.count))
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], MLC_NO_FOLD))
            texts->items[texts->count++] = store->rows.items[i].text;
    }
    for (size_t i = 0; i < rows->unlabelled->heap.count; i++) {
        const MlcSampledText *text = &rows->unlabelled->heap.items[i];
        texts->items[texts->count++] = (MlcText){text->bytes, text->length};
    }
    bool has_rows = texts->count > 0;
    for (size_t i = 0; !has_rows && i < rows->examples->examples.count; i++)
        texts->items[texts->count++] = rows->examples->examples.items[i].text;
    return true;
}

static bool fit_schema(MlcFieldRows *rows)
{
    MlcRowStore *store = rows->store;
    MlcSchemaDraft *draft = &rows->draft;
    MLC_SCRATCH(scratch, store->arena->ctx);
    Texts texts = {0};
    if (!list_texts(rows, &scratch, &texts) ||
        !mlc_draft_schema(store->arena, texts.items, texts.count, draft))
        return false;
    if (draft->schema.count == 0)
        return true;
    if (!mlc_check_fields(store, draft) ||
        !mlc_weigh_fields(store, MLC_NO_FOLD, rows->options, draft))
        return false;
    mlc_rank_fields(draft);
    store->schema = draft->schema;
    bool reads_one = false;
    for (size_t i = 0; i < draft->schema.count; i++)
        reads_one |= draft->fields[i].weight > 0;
    return reads_one ||
           MLC_FAIL(scratch.ctx, MLC_BAD_DATA, "Add the fields from which the labels can be told.",
                    "nothing to train on: every field is empty, a key or a copy of the labels");
}

/* text is replaced only if the result has a word, or with always. */
static bool read_text(MlcRowStore *store, MlcObjectReader *reader, bool always, MlcText *text,
                      bool *has_word)
{
    MlcText read;
    if (!mlc_poll(store->arena->ctx) || !mlc_read_source(reader, mlc_field_source(*text), &read) ||
        !mlc_read_words(&store->tokens, read))
        return false;
    *has_word = store->tokens.list.count > 0;
    if (read.bytes == text->bytes || !(always || *has_word))
        return true;
    char *copy = mlc_pool_copy(store->arena, &store->field_texts, read.bytes, read.length);
    if (copy)
        *text = (MlcText){copy, read.length};
    return copy != NULL;
}

static bool read_rows(MlcRowStore *store, MlcObjectReader *reader, size_t first)
{
    bool *is_skipped = MLC_NEW(reader->arena, bool, store->rows.count), has_word;
    if (!is_skipped)
        return false;
    for (size_t i = first; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        if (!read_text(store, reader, true, &row->text, &has_word))
            return false;
        is_skipped[i] = !has_word && row->split != MLC_SPLIT_TEST;
    }
    mlc_skip_stored_rows(store, is_skipped);
    return true;
}

bool mlc_settle_fields(MlcFieldRows *rows)
{
    MlcRowStore *store = rows->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcObjectReader reader = {&scratch, &store->schema, .max_chars = store->max_chars};
    rows->waits_for_teacher = rows->options->teacher && !mlc_learns_a_label(store, MLC_NO_FOLD);
    if (!store->has_objects || rows->waits_for_teacher)
        return true;
    if (!fit_schema(rows) || !read_rows(store, &reader, 0))
        return false;
    for (size_t i = 0; i < rows->examples->examples.count; i++) {
        bool has_word;
        if (!read_text(store, &reader, true, &rows->examples->examples.items[i].text, &has_word))
            return false;
    }
    return true;
}

static bool read_unlabelled(MlcRowStore *store, MlcObjectReader *reader)
{
    MlcText *texts = MLC_NEW(store->arena, MlcText, store->unlabelled_count);
    uint32_t kept = 0;
    for (uint32_t i = 0; texts && i < store->unlabelled_count; i++) {
        bool has_word;
        texts[kept] = store->unlabelled[i];
        if (!read_text(store, reader, false, &texts[kept], &has_word))
            return false;
        kept += has_word;
    }
    store->skipped += store->unlabelled_count - kept;
    store->unlabelled = texts;
    store->unlabelled_count = kept;
    return texts != NULL;
}

static bool hide_giveaways(const MlcFieldRows *rows)
{
    MlcRowStore *store = rows->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcSchema schema = store->schema;
    MlcField *fields = MLC_NEW(&scratch, MlcField, schema.count);
    if (!fields)
        return false;
    bool has_one = false, has_word;
    for (size_t i = 0; i < schema.count; i++) {
        fields[i] = schema.fields[i];
        fields[i].weight = rows->draft.census[i].gives_label_away ? 0 : fields[i].weight;
        has_one |= rows->draft.census[i].gives_label_away;
    }
    schema.fields = fields;
    MlcObjectReader reader = {&scratch, &schema, .max_chars = store->max_chars};
    for (size_t i = 0; has_one && i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        /* An example is known by its text, and the version must have learnt just that. */
        bool is_hidden = row->number > 0 && row->split != MLC_SPLIT_TEST &&
                         mlc_derive_seed((uint64_t)rows->options->seed, i) % 2 == 0;
        if (is_hidden && !read_text(store, &reader, false, &row->text, &has_word))
            return false;
    }
    return true;
}

bool mlc_finish_field_rows(MlcFieldRows *rows)
{
    MlcRowStore *store = rows->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcObjectReader reader = {&scratch, &store->schema, .max_chars = store->max_chars};
    if (!store->has_objects)
        return true;
    if (rows->waits_for_teacher && !fit_schema(rows))
        return false;
    return read_rows(store, &reader, rows->waits_for_teacher ? 0 : mlc_given_rows(store)) &&
           read_unlabelled(store, &reader) && hide_giveaways(rows);
}

static float weight_in_schema(const void *schema, uint64_t id)
{
    const MlcField *field = mlc_find_field(schema, id);
    return field ? field->weight : 0;
}

/* The bytes of fields are the store's own, from read_text. */
static bool apply_weights(const MlcRowStore *store)
{
    for (size_t i = 0; i < store->rows.count + store->unlabelled_count; i++) {
        MlcText text = i < store->rows.count ? store->rows.items[i].text
                                             : store->unlabelled[i - store->rows.count];
        if (!mlc_poll_at(store->arena->ctx, i))
            return false;
        mlc_set_field_weights((char *)text.bytes, text.length, weight_in_schema, &store->schema);
    }
    return true;
}

bool mlc_weigh_fields_for_fold(MlcFieldRows *rows, uint8_t fold)
{
    const MlcRowStore *store = rows->store;
    MlcField *fields = rows->draft.fields;
    size_t count = store->schema.count;
    if (count < 2 ||
        store->split_counts[MLC_SPLIT_TRAIN] + store->derived_count > MOST_ROWS_WEIGHED_BY_FOLD)
        return true;
    if (!rows->weights) {
        rows->weights = MLC_NEW(store->arena, float, count);
        if (!rows->weights)
            return false;
        for (size_t i = 0; i < count; i++)
            rows->weights[i] = fields[i].weight;
    }
    for (size_t i = 0; i < count; i++)
        fields[i].weight = rows->weights[i];
    return (fold == MLC_NO_FOLD || mlc_weigh_fields(store, fold, rows->options, &rows->draft)) &&
           apply_weights(store);
}
