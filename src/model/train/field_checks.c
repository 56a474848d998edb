#include "model/train/field_checks.h"

#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"
#include "base/order.h"
#include "text/object.h"

/* It takes this many rows to judge a field by its values, and fewer if its name or the labels help.
 */
#define FEWEST_ROWS 20
#define FEWEST_ROWS_WITH_HINT 4

#define NEARLY_ALL 0.99
#define MOST 0.9

/* A field with more values than this for each set of labels is finer than they are, as a text is.
 */
#define MOST_VALUES_PER_LABELS 3

/* All that one row has in a field. */
typedef struct Observation {
    uint64_t value, labels;
} Observation;

typedef struct Observed {
    MLC_VECTOR(Observation) rows;
    uint32_t copies;   /* of the labels */
    uint32_t last_row; /* from 1 */
    uint64_t spelling; /* of that row's values, by hash_words */
} Observed;

typedef struct Checker {
    MlcArena *scratch;
    const MlcRowStore *store;
    MlcSchemaDraft *draft;
    Observed *observed; /* by field */
    MlcIds touched;
} Checker;

/* In any order and case, so that a list of labels equals the same labels in one string. */
static uint64_t hash_words(MlcText text)
{
    uint64_t sum = 0;
    for (size_t start = 0, at = 0; at <= text.length; at++) {
        uint8_t byte = at < text.length ? (uint8_t)text.bytes[at] : 0;
        if (byte >= 0x80 || mlc_is_ascii_letter(byte) || (uint8_t)(byte - '0') < 10)
            continue;
        sum += at > start ? mlc_field_id((MlcText){text.bytes + start, at - start}) : 0;
        start = at + 1;
    }
    /* A label may be all signs, as "+" is. */
    return sum ? sum : mlc_field_id(text);
}

static uint64_t hash_labels(const MlcRowStore *store, uint32_t row, uint64_t (*hash)(MlcText))
{
    MlcList labels = mlc_stored_labels(store, row);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < labels.count; i++)
        sum += hash(store->label_set.labels.items[labels.ids[i]]);
    return sum;
}

static bool observe_value(Checker *checker, MlcObjectEntry entry, uint32_t row, uint64_t labels)
{
    const MlcSchema *schema = &checker->draft->schema;
    const MlcField *field = mlc_find_field(schema, mlc_field_id(entry.key));
    uint32_t place = (uint32_t)(field - schema->fields);
    Observed *observed = &checker->observed[place];
    if (entry.value.length == 0 || !mlc_is_sampled(&checker->draft->census[place], row))
        return true;
    if (observed->last_row != row + 1) {
        observed->last_row = row + 1;
        observed->spelling = 0;
        if (!MLC_PUSH(checker->scratch, &observed->rows, (Observation){0, labels}) ||
            !MLC_PUSH(checker->scratch, &checker->touched, place))
            return false;
    }
    observed->rows.items[observed->rows.count - 1].value +=
        mlc_hash_bytes(entry.value.bytes, entry.value.length);
    observed->spelling += hash_words(entry.value);
    return true;
}

static bool observe_rows(Checker *checker)
{
    const MlcRowStore *store = checker->store;
    for (uint32_t row = 0; row < store->rows.count; row++) {
        const MlcStoredRow *stored = &store->rows.items[row];
        if (!mlc_is_learnt(stored, MLC_NO_FOLD) || !mlc_is_object(stored->text))
            continue;
        if (!mlc_poll(checker->scratch->ctx))
            return false;
        uint64_t labels = hash_labels(store, row, mlc_field_id);
        uint64_t spelling = hash_labels(store, row, hash_words);
        MlcText rest = mlc_entries_of(stored->text);
        checker->touched.count = 0;
        for (MlcObjectEntry entry; mlc_take_value(&rest, &entry);) {
            if (!observe_value(checker, entry, row, labels))
                return false;
        }
        for (size_t i = 0; i < checker->touched.count; i++) {
            Observed *observed = &checker->observed[checker->touched.items[i]];
            observed->copies += observed->spelling == spelling;
        }
    }
    return true;
}

/* Of rows grouped by one member of their observations. */
typedef struct Groups {
    size_t count, largest;
    size_t agreeing; /* in each group, the rows after the first with its commonest other member */
} Groups;

static int compare_observations(const void *left, const void *right)
{
    const Observation *a = left, *b = right;
    int order = mlc_compare_u64(&a->value, &b->value);
    return order ? order : mlc_compare_u64(&a->labels, &b->labels);
}

static Groups group_by_value(Observation *rows, size_t count)
{
    Groups groups = {0};
    qsort(rows, count, sizeof(*rows), compare_observations);
    for (size_t i = 0, size = 0, run = 0, longest = 0; i < count; i++) {
        bool goes_on = i > 0 && rows[i].value == rows[i - 1].value;
        size = goes_on ? size + 1 : 1;
        run = goes_on && rows[i].labels == rows[i - 1].labels ? run + 1 : 1;
        groups.agreeing += goes_on && run > longest;
        longest = goes_on ? MLC_MAX(longest, run) : 1;
        groups.count += !goes_on;
        groups.largest = MLC_MAX(groups.largest, size);
    }
    return groups;
}

static Groups group_by_labels(Observation *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        rows[i] = (Observation){rows[i].labels, rows[i].value};
    return group_by_value(rows, count);
}

/* Whether its last word is such as the "id" of "order_id" and "orderId". */
static bool is_named_as_key(MlcText name)
{
    static const char *const endings[] = {"id", "uuid", "guid", "pk", "key", "no", "nr"};
    bool found = false;
    for (size_t i = 0; i < MLC_COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (name.length < length)
            continue;
        const char *word = name.bytes + name.length - length;
        bool starts_word = word == name.bytes || !mlc_is_ascii_letter(word[-1]) ||
                           (word[-1] >= 'a' && word[0] < 'a');
        found |= starts_word && strncasecmp(word, endings[i], length) == 0;
    }
    return found;
}

static bool is_key(MlcText name, const MlcFieldCensus *census, size_t rows, size_t values)
{
    bool is_named = is_named_as_key(name);
    if (census->spaces > 0 || census->lists > 0 || census->dates > 0 ||
        rows < (is_named ? FEWEST_ROWS_WITH_HINT : FEWEST_ROWS))
        return false;
    /* A query may repeat rows. */
    if (mlc_field_id(name) == mlc_field_id(mlc_text("id")))
        return (size_t)2 * values > rows;
    /* Among very many rows, a foreign key hardly repeats in the sample. */
    return (double)values >= NEARLY_ALL * (double)rows && 2 * census->distinct > census->values &&
           (is_named || (census->numbers == 0 && census->hexadecimals == census->values));
}

/* Such a field may as well be a year or a size. */
static bool is_serial(const MlcFieldCensus *census, size_t rows, size_t values)
{
    return rows >= FEWEST_ROWS && values == rows && census->integers == census->values &&
           census->most - census->least < 2.0 * census->rows;
}

static bool decides_labels(size_t rows, Groups values, Groups labels)
{
    size_t repeats = rows - values.count;
    return rows >= FEWEST_ROWS && 2 * repeats >= rows &&
           (double)values.agreeing >= NEARLY_ALL * (double)repeats &&
           values.count <= MOST_VALUES_PER_LABELS * labels.count &&
           (double)labels.largest <= MOST * (double)rows;
}

static void check_field(const Checker *checker, size_t place)
{
    MlcContext *ctx = checker->scratch->ctx;
    MlcField *field = &checker->draft->fields[place];
    MlcFieldCensus *census = &checker->draft->census[place];
    const Observed *observed = &checker->observed[place];
    MlcText name = mlc_field_name(&checker->draft->schema, field);
    size_t rows = observed->rows.count;
    if (rows < FEWEST_ROWS_WITH_HINT)
        return;
    Groups values = group_by_value(observed->rows.items, rows);
    Groups labels = group_by_labels(observed->rows.items, rows);
    /* Where each row is a label of its own, such a field is its name, and there to be learnt. */
    bool lists_labels =
        labels.count == rows && checker->store->labels.ids.count <= checker->store->rows.count;
    /* Ids that are near each other mean nothing alike. */
    if ((field->type == MLC_FIELD_QUANTITY || field->type == MLC_FIELD_CODE) &&
        census->dates == 0 && is_named_as_key(name))
        field->type = MLC_FIELD_CATEGORIES;
    if (labels.count > 1 && !lists_labels && observed->copies >= NEARLY_ALL * (double)rows) {
        field->weight = 0;
        mlc_notice(ctx, NULL, "field \"%.*s\" gives the label away, so it is left out",
                   MLC_QUOTE(name));
    } else if (is_key(name, census, rows, values.count)) {
        field->weight = 0;
        mlc_notice(ctx, NULL, "field \"%.*s\" is only a key, so it is left out", MLC_QUOTE(name));
    } else if (is_serial(census, rows, values.count)) {
        mlc_notice(ctx, "If it is one, leave it out.", "field \"%.*s\" may be only a key",
                   MLC_QUOTE(name));
    } else if (decides_labels(rows, values, labels)) {
        census->gives_label_away = true;
        mlc_notice(ctx,
                   "The model also learns to do without it. If new rows will not have it, leave it "
                   "out, since it flatters the metrics.",
                   "field \"%.*s\" gives the label away", MLC_QUOTE(name));
    }
}

bool mlc_check_fields(const MlcRowStore *store, MlcSchemaDraft *draft)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    Checker checker = {&scratch, store, draft,
                       .observed = MLC_NEW(&scratch, Observed, draft->schema.count)};
    if (!checker.observed || !observe_rows(&checker))
        return false;
    for (size_t place = 0; place < draft->schema.count; place++) {
        if (!mlc_poll(scratch.ctx))
            return false;
        check_field(&checker, place);
    }
    return true;
}
