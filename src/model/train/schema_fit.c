#include "model/train/schema_fit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/key_table.h"
#include "base/order.h"
#include "base/random.h"
#include "text/object.h"

#define SAMPLED_ROWS 4096
#define MOST_NAME_CHARS 200

/* Items with more words than this on average are texts, such as the messages of a thread. */
#define MOST_CATEGORY_WORDS 4

/* A quantity is a code if its values come this many times on average. */
#define USES_OF_A_CODE 5

/* An encoder reads only so many tokens, so longer fields come after the shorter ones. */
#define SHORT_FIELD_BYTES 200
#define LIGHTEST_PROSE 0.25F

typedef struct SeenField {
    uint64_t id; /* first, for sorting */
    MlcText name;
    MlcFieldCensus census;
    size_t last_row; /* from 1 */

    /* Of lists of numbers: the commonest length by majority vote (Boyer and Moore). */
    size_t width;
    uint64_t lead, misfits;
    bool has_fractions;

    MLC_VECTOR(double) sample; /* quantities, or an embedding's sums and then its sum of squares */
    uint64_t sampled;
    MlcKeyTable distinct; /* see sample_distinct */
} SeenField;

typedef struct Drafter {
    MlcArena *scratch;
    MlcKeyTable places;
    MLC_VECTOR(SeenField) seen;
    MLC_VECTOR(float) embedding;
} Drafter;

bool mlc_is_sampled(const MlcFieldCensus *census, size_t row)
{
    return mlc_scale32((uint32_t)mlc_derive_seed(0, row), census->rows) < SAMPLED_ROWS;
}

static SeenField *find_or_add(Drafter *drafter, MlcText key)
{
    uint64_t id = mlc_field_id(key);
    if (!mlc_key_table_reserve(drafter->scratch, &drafter->places, 1))
        return NULL;
    size_t place = mlc_key_table_add(&drafter->places, id)->id_plus_one - 1;
    if (place == MLC_MAX_FIELDS) {
        mlc_record_error(
            drafter->scratch->ctx, MLC_TOO_LARGE,
            "Select only the fields that matter. Where keys are data, make them a list "
            "of strings.",
            "the objects have more than %d different keys, such as \"%.*s\"", MLC_MAX_FIELDS,
            MLC_QUOTE(key));
        return NULL;
    }
    key.length = mlc_text_prefix(key, MOST_NAME_CHARS);
    if (place == drafter->seen.count &&
        !MLC_PUSH(drafter->scratch, &drafter->seen,
                  (SeenField){id, key, .census = {.least = INFINITY, .most = -INFINITY}}))
        return NULL;
    return &drafter->seen.items[place];
}

static void count_characters(MlcFieldCensus *census, MlcText text)
{
    bool is_hexadecimal = true, has_digit = false;
    for (size_t i = 0; i < text.length; i++) {
        bool is_digit = (uint8_t)(text.bytes[i] - '0') < 10;
        has_digit |= is_digit;
        is_hexadecimal &=
            is_digit || (uint8_t)((text.bytes[i] | 0x20) - 'a') < 6 || text.bytes[i] == '-';
        census->spaces += text.bytes[i] == ' ';
    }
    census->hexadecimals += is_hexadecimal && has_digit;
    census->bytes += text.length;
}

static void count_list(SeenField *field, MlcText list, size_t width)
{
    field->census.lists++;
    field->has_fractions |= memchr(list.bytes, '.', list.length) != NULL;
    field->misfits += field->census.lists > 1 && width != field->width;
    if (field->lead == 0)
        field->width = width;
    field->lead = width == field->width ? field->lead + 1 : field->lead - 1;
}

/* JSON has no such numbers or dates, so to_jsonb gives them as strings. */
static bool is_not_finite(MlcText text)
{
    return text.length <= strlen("-Infinity") &&
           (mlc_field_id(text) == mlc_field_id(mlc_text("NaN")) ||
            mlc_field_id(text) == mlc_field_id(mlc_text("Infinity")));
}

static void count_value(SeenField *field, MlcObjectEntry entry, size_t row)
{
    MlcFieldCensus *census = &field->census;
    double number;
    size_t width = mlc_parse_numbers(entry.value, NULL, 0);
    census->rows += field->last_row != row + 1;
    field->last_row = row + 1;
    census->values++;
    if (width > 0) {
        count_list(field, entry.value, width);
        return;
    }
    count_characters(census, entry.value);
    if (entry.kind == MLC_ENTRY_NUMBER && mlc_parse_number(entry.value, &number)) {
        census->numbers++;
        census->integers += number == floor(number);
        census->least = fmin(census->least, number);
        census->most = fmax(census->most, number);
    } else if (mlc_parse_date(entry.value, &number)) {
        census->dates++;
    } else {
        census->items += entry.kind != MLC_ENTRY_STRING;
        census->not_finite += is_not_finite(entry.value);
    }
}

static bool take_census(Drafter *drafter, const MlcText *texts, size_t count)
{
    for (size_t row = 0, steps = 0; row < count; row++) {
        MlcText rest = mlc_is_object(texts[row]) ? mlc_entries_of(texts[row]) : (MlcText){0};
        for (MlcObjectEntry entry; mlc_take_value(&rest, &entry);) {
            SeenField *field = find_or_add(drafter, entry.key);
            if (!field || !mlc_poll_at(drafter->scratch->ctx, steps++))
                return false;
            if (entry.value.length > 0)
                count_value(field, entry, row);
        }
    }
    return true;
}

static MlcFieldType type_of(const SeenField *field)
{
    const MlcFieldCensus *census = &field->census;
    /*
     * By rows, since one list with a null or NaN in it comes as many values. Whole numbers in lists
     * of any length are ids.
     */
    if (2 * census->lists > census->rows)
        return field->has_fractions || (field->misfits == 0 && field->width > 1)
                   ? MLC_FIELD_EMBEDDING
                   : MLC_FIELD_CATEGORIES;
    if (2 * (census->numbers + census->dates) > census->values - census->not_finite)
        return MLC_FIELD_QUANTITY;
    return 2 * census->items > census->values &&
                   census->spaces < (MOST_CATEGORY_WORDS - 1) * census->values
               ? MLC_FIELD_CATEGORIES
               : MLC_FIELD_TEXT;
}

static bool sample_embedding(Drafter *drafter, SeenField *field, MlcText list, size_t row)
{
    bool is_sampled = mlc_is_sampled(&field->census, row);
    size_t width = field->width;
    if (!MLC_RESERVE(drafter->scratch, &drafter->embedding, width) ||
        !MLC_RESERVE(drafter->scratch, &field->sample, width + 1))
        return false;
    const float *numbers = drafter->embedding.items;
    bool fits = mlc_parse_numbers(list, drafter->embedding.items, width) == width;
    field->sample.count = width + 1;
    field->misfits += !fits && field->last_row != row + 1;
    field->last_row = row + 1;
    field->sampled += fits && is_sampled;
    for (size_t i = 0; fits && is_sampled && i < width; i++) {
        field->sample.items[i] += numbers[i];
        field->sample.items[width] += (double)numbers[i] * numbers[i];
    }
    return true;
}

/* By value and not by row, since a sample of many rows shows few of a foreign key's repeats. */
static bool sample_distinct(Drafter *drafter, SeenField *field, MlcText text)
{
    uint64_t hash = mlc_hash_bytes(text.bytes, text.length);
    if ((hash >> 32) % field->census.values >= SAMPLED_ROWS)
        return true;
    if (!mlc_key_table_reserve(drafter->scratch, &field->distinct, 1))
        return false;
    (void)mlc_key_table_add(&field->distinct, hash);
    return true;
}

static bool sample_value(Drafter *drafter, SeenField *field, MlcFieldType type, MlcText text,
                         size_t row)
{
    bool is_sampled = mlc_is_sampled(&field->census, row);
    double number;
    if (type == MLC_FIELD_EMBEDDING)
        return sample_embedding(drafter, field, text, row);
    if (!sample_distinct(drafter, field, text))
        return false;
    if (type != MLC_FIELD_QUANTITY || (!is_sampled && field->sample.count > 0) ||
        !(mlc_parse_number(text, &number) || mlc_parse_date(text, &number)))
        return true;
    return MLC_PUSH(drafter->scratch, &field->sample, number);
}

static bool sample_values(Drafter *drafter, const MlcSchema *schema, const MlcText *texts,
                          size_t count)
{
    for (size_t row = 0, steps = 0; row < count; row++) {
        MlcText rest = mlc_is_object(texts[row]) ? mlc_entries_of(texts[row]) : (MlcText){0};
        for (MlcObjectEntry entry; mlc_take_value(&rest, &entry);) {
            const MlcField *field = mlc_find_field(schema, mlc_field_id(entry.key));
            SeenField *seen = &drafter->seen.items[field - schema->fields];
            if (!mlc_poll_at(drafter->scratch->ctx, steps++) ||
                (entry.value.length > 0 &&
                 !sample_value(drafter, seen, field->type, entry.value, row)))
                return false;
        }
    }
    return true;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void set_quantiles(const SeenField *seen, double *quantiles)
{
    double *sample = seen->sample.items;
    size_t count = seen->sample.count;
    qsort(sample, count, sizeof(*sample), compare_doubles);
    for (size_t i = 0; i < MLC_QUANTILES; i++)
        quantiles[i] = sample[(2 * i + 1) * count / (2 * (size_t)MLC_QUANTILES)];
}

/* The scale gives the centred embeddings a mean squared length of 1. */
static void set_centre(MlcContext *ctx, const SeenField *seen, double *centre)
{
    double count = (double)seen->sampled + (seen->sampled < 2);
    double variance = seen->sample.items[seen->width] / count;
    for (size_t i = 0; i < seen->width; i++) {
        centre[i] = seen->sample.items[i] / count;
        variance -= centre[i] * centre[i];
    }
    centre[seen->width] = variance > 0 ? 1 / sqrt(variance) : 1;
    if (seen->misfits > 0)
        mlc_notice(ctx, "A field's embeddings must all have one length, and no null or NaN.",
                   "field \"%.*s\" is an embedding of %zu numbers, so %" PRIu64
                   " of its values are left out",
                   MLC_QUOTE(seen->name), seen->width, seen->misfits);
}

static bool list_fields(MlcArena *arena, Drafter *drafter, MlcSchemaDraft *draft)
{
    size_t count = drafter->seen.count;
    MlcBytes names = {0};
    draft->fields = MLC_NEW(arena, MlcField, count);
    draft->census = MLC_NEW(arena, MlcFieldCensus, count);
    draft->schema = (MlcSchema){.fields = draft->fields, .count = count};
    if (!draft->fields || !draft->census)
        return false;
    qsort(drafter->seen.items, count, sizeof(SeenField), mlc_compare_u64);
    for (size_t i = 0; i < count; i++) {
        SeenField *seen = &drafter->seen.items[i];
        MlcFieldType type = type_of(seen);
        if (type == MLC_FIELD_EMBEDDING && seen->width > MLC_MAX_EMBEDDING_WIDTH)
            return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Leave it out, or shorten it.",
                            "field \"%.*s\" has %zu numbers, but an embedding can have at most %d",
                            MLC_QUOTE(seen->name), seen->width, MLC_MAX_EMBEDDING_WIDTH);
        size_t numbers = type == MLC_FIELD_EMBEDDING  ? seen->width + 1
                         : type == MLC_FIELD_QUANTITY ? MLC_QUANTILES
                                                      : 0;
        draft->census[i] = seen->census;
        draft->fields[i] = (MlcField){.id = seen->id,
                                      .name = (uint32_t)names.count,
                                      .name_length = (uint32_t)seen->name.length,
                                      .first_number = (uint32_t)draft->schema.number_count,
                                      .number_count = (uint32_t)numbers,
                                      .weight = (float)(seen->census.rows > 0),
                                      .type = (uint8_t)type};
        draft->schema.number_count += numbers;
        seen->misfits = seen->last_row = 0;
        if (!mlc_append_text(arena, &names, seen->name))
            return false;
    }
    draft->schema.names = (MlcText){(const char *)names.items, names.count};
    return true;
}

bool mlc_draft_schema(MlcArena *arena, const MlcText *texts, size_t count, MlcSchemaDraft *draft)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Drafter drafter = {.scratch = &scratch};
    *draft = (MlcSchemaDraft){0};
    if (!take_census(&drafter, texts, count))
        return false;
    if (drafter.seen.count == 0)
        return true;
    if (!list_fields(arena, &drafter, draft))
        return false;
    double *numbers = MLC_NEW(arena, double, draft->schema.number_count);
    draft->schema.numbers = numbers;
    if (!numbers || !sample_values(&drafter, &draft->schema, texts, count))
        return false;
    for (size_t i = 0; i < draft->schema.count; i++) {
        MlcField *field = &draft->fields[i];
        MlcFieldCensus *census = &draft->census[i];
        const SeenField *seen = &drafter.seen.items[i];
        census->distinct =
            seen->distinct.count * MLC_MAX(census->values, SAMPLED_ROWS) / SAMPLED_ROWS;
        if (field->type == MLC_FIELD_EMBEDDING)
            set_centre(arena->ctx, seen, numbers + field->first_number);
        if (field->type != MLC_FIELD_QUANTITY)
            continue;
        set_quantiles(seen, numbers + field->first_number);
        if (census->distinct * USES_OF_A_CODE <= census->values && census->dates == 0)
            field->type = MLC_FIELD_CODE;
    }
    mlc_rank_fields(draft);
    return true;
}

void mlc_rank_fields(MlcSchemaDraft *draft)
{
    uint64_t order[MLC_MAX_FIELDS];
    float heaviest = 0;
    for (size_t i = 0; i < draft->schema.count; i++) {
        if (draft->fields[i].type != MLC_FIELD_EMBEDDING)
            heaviest = fmaxf(heaviest, draft->fields[i].weight);
    }
    for (uint32_t i = 0; i < draft->schema.count; i++) {
        MlcField *field = &draft->fields[i];
        const MlcFieldCensus *census = &draft->census[i];
        field->is_prose = field->weight > 0 && field->weight >= LIGHTEST_PROSE * heaviest &&
                          field->type != MLC_FIELD_EMBEDDING;
        bool is_long = census->bytes > (uint64_t)SHORT_FIELD_BYTES * census->rows;
        uint64_t group = field->weight == 0 ? 3 : !field->is_prose ? 2 : is_long;
        order[i] = group << 62 | mlc_order_key(-field->weight, i << 2) >> 2;
    }
    qsort(order, draft->schema.count, sizeof(*order), mlc_compare_u64);
    for (size_t rank = 0; rank < draft->schema.count; rank++)
        draft->fields[(uint16_t)order[rank]].rank = (uint16_t)rank;
}
