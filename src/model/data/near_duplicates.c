/*
 * Each text has a few keys, and texts that share one join a group:
 *
 * - its words without the numbers, which finds a changed ticket number or date;
 * - if it is short, its labels with all its words but one, which finds one changed word;
 * - the smallest hashes of its shingles (MinHash), which find long texts with much in common;
 * - if it is short, its first and its last words, which find another greeting, signature or
 *   reference. Texts that share only such an edge must also share their labels and most words.
 *
 * A key that very many texts share marks a template or a footer instead. New rows will have it too.
 */
#include "model/data/near_duplicates.h"

#include "base/order.h"
#include "base/random.h"
#include "text/words.h"
#include "text/fields.h"

#define SHINGLE_WORDS ((size_t)8)
#define HASHES 4

#define FEWEST_SHORT_WORDS 5
#define MOST_SHORT_WORDS 32
#define EDGE_WORDS 4
#define EDGES 2
#define MOST_KEYS (2 + HASHES + MOST_SHORT_WORDS + EDGES)

/* Of the longer text's words. A text is compared with this many others that share an edge. */
#define LEAST_OVERLAP 0.6
#define MOST_COMPARISONS 128

/* A word with this many digits is a number or an id, as is one of digits alone. */
#define ID_DIGITS 5
#define UUID_WORDS 5
#define FEWEST_OTHER_WORDS 3 /* one fewer beside an id, which is less likely to carry meaning */

/* A template has more texts than both of these. */
#define TEMPLATE_ONE_IN 50
#define LARGEST_SMALL_GROUP 20

/* Or it has at least this many, and most of those of its commonest label. */
#define FEWEST_TEMPLATE_TEXTS 5

#define FILTER_BITS_PER_ROW 256
#define MOST_FILTER_BITS ((size_t)1 << 28)

static inline uint64_t extend_key(uint64_t key, const MlcToken *word)
{
    return ((key << 23 | key >> 41) + word->id) * MLC_RANDOM_STEP;
}

uint64_t mlc_exact_key(const MlcTokens *words)
{
    uint64_t key = words->field_hash;
    for (size_t i = 0; i < words->list.count; i++)
        key = extend_key(key, &words->list.items[i]);
    return mlc_mix(key);
}

static inline size_t count_digits(MlcText spelling)
{
    const uint64_t ones = 0x0101010101010101U;
    size_t digits = 0;
    if (spelling.length <= MLC_SHORT_WORD) {
        /* A digit has bit 5 but not bit 6 or 7. Letters and the zeros past the end do not. */
        MlcShortWord word = mlc_load_short_word((const uint8_t *)spelling.bytes, spelling.length);
        if (!(((word.low << 1 & ~(word.low | word.low >> 1)) |
               (word.high << 1 & ~(word.high | word.high >> 1))) &
              ones << 6))
            return 0;
    }
    for (size_t i = 0; i < spelling.length; i++)
        digits += (uint8_t)(spelling.bytes[i] - '0') < 10;
    return digits;
}

MlcTextKeys mlc_text_keys(const MlcTokens *words)
{
    /* Beside an id, any word with a digit is taken for a part of it, as in a UUID. */
    uint64_t exact = mlc_exact_key(words), keys[2] = {0}; /* by has_id, as is kept */
    size_t kept[2] = {0};
    bool has_id = false;
    for (size_t i = 0; i < words->list.count; i++) {
        const MlcToken *word = &words->list.items[i];
        size_t digits = count_digits(mlc_spelling(words, word));
        has_id |= digits >= ID_DIGITS;
        if (digits < word->spelling_length) {
            keys[false] = extend_key(keys[false], word);
            kept[false]++;
        }
        if (digits == 0) {
            keys[true] = extend_key(keys[true], word);
            kept[true]++;
        }
    }
    bool is_enough = kept[has_id] + has_id >= FEWEST_OTHER_WORDS &&
                     2 * kept[has_id] + (has_id ? UUID_WORDS : 0) >= words->list.count;
    return (MlcTextKeys){exact, is_enough ? mlc_mix(keys[has_id]) : exact};
}

/* A short text's words without digits: a Bloom filter. It is zero for any other text. */
typedef struct Sketch {
    uint64_t bits[4];
    uint64_t labels;
} Sketch;

/* Of a text that is no copy. A key may come twice. */
typedef struct Keys {
    Sketch sketch;
    uint32_t count, first_edge;
    uint64_t items[];
} Keys;

typedef struct Finder {
    MlcArena *scratch;
    MlcRowStore *store;
    MlcTextKeys *keys;
    uint32_t *originals; /* by row: the first with the same words, which alone has keys */
    uint32_t *leaders;   /* by row; a leader is its own */
    uint32_t *sizes;     /* by leader: the texts in its group */
    uint32_t *label_texts;
    const Keys **row_keys; /* by row */
    MlcPool pool;
    size_t text_count;

    /* Most keys belong to one text. Two bits for each hash say "seen" and "seen again". */
    uint8_t *filter;
    size_t filter_mask;
    MLC_VECTOR(MlcSortItem)
    shared; /* a key that may be shared, whether it is an edge, and its row */
} Finder;

static void find_smallest_hashes(const MlcTokens *words, uint64_t *smallest)
{
    const MlcToken *word = words->list.items;
    size_t count = words->list.count, window = MLC_MIN(count, SHINGLE_WORDS);
    uint64_t sum = 0;
    memset(smallest, 0xFF, HASHES * sizeof(*smallest));
    for (size_t i = 0; i < count; i++) {
        sum += word[i].id - (i >= window ? word[i - window].id : 0);
        uint64_t hash = sum;
        for (int j = 0; j < HASHES && i + 1 >= window; j++) {
            hash *= MLC_RANDOM_STEP;
            smallest[j] = MLC_MIN(smallest[j], hash);
        }
    }
}

static uint64_t hash_labels(const Finder *finder, uint32_t row)
{
    MlcList labels = mlc_stored_labels(finder->store, row);
    uint64_t total = 1;
    for (uint32_t i = 0; i < labels.count; i++)
        total += mlc_mix((uint64_t)labels.ids[i] + 1);
    return total;
}

/* Also sets the keys of the first and of the last words, unless the sketch is zero. */
static Sketch sketch_words(const MlcTokens *words, uint64_t labels_hash, uint64_t edges[EDGES])
{
    const MlcToken *plain[MOST_SHORT_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < words->list.count; i++) {
        if (count_digits(mlc_spelling(words, &words->list.items[i])) > 0)
            continue;
        if (count == MOST_SHORT_WORDS)
            return (Sketch){0};
        plain[count++] = &words->list.items[i];
    }
    if (count < EDGE_WORDS)
        return (Sketch){0};
    Sketch sketch = {.labels = labels_hash};
    edges[0] = 1;
    edges[1] = 2;
    for (size_t i = 0; i < count; i++)
        sketch.bits[plain[i]->id >> 62] |= (uint64_t)1 << plain[i]->id % 64;
    for (size_t i = 0; i < EDGE_WORDS; i++) {
        edges[0] = extend_key(edges[0], plain[i]);
        edges[1] = extend_key(edges[1], plain[count - 1 - i]);
    }
    return sketch;
}

static int count_bits(uint64_t bits)
{
    return (int)(mlc_count_bits((uint32_t)bits) + mlc_count_bits((uint32_t)(bits >> 32)));
}

static bool overlap(const Sketch *a, const Sketch *b)
{
    int in_a = 0, in_b = 0, in_both = 0;
    for (size_t i = 0; i < MLC_COUNT_OF(a->bits); i++) {
        in_a += count_bits(a->bits[i]);
        in_b += count_bits(b->bits[i]);
        in_both += count_bits(a->bits[i] & b->bits[i]);
    }
    return in_both >= LEAST_OVERLAP * MLC_MAX(in_a, in_b);
}

/* Of the row whose words the store's tokens hold, without the edges. */
static size_t list_keys(const Finder *finder, uint32_t row, uint64_t keys[MOST_KEYS])
{
    const MlcTokens *words = &finder->store->tokens;
    size_t count = 0;
    keys[count++] = finder->keys[row].without_numbers;
    find_smallest_hashes(words, keys + count);
    count += HASHES;
    if (words->list.count + 1 < FEWEST_SHORT_WORDS || words->list.count > MOST_SHORT_WORDS)
        return count;
    uint64_t total = hash_labels(finder, row);
    for (size_t i = 0; i < words->list.count; i++)
        total += words->list.items[i].id;
    keys[count++] = total;
    for (size_t i = 0; words->list.count >= FEWEST_SHORT_WORDS && i < words->list.count; i++)
        keys[count++] = total - words->list.items[i].id;
    return count;
}

static bool read_row(const Finder *finder, uint32_t row)
{
    MlcRowStore *store = finder->store;
    MlcText text = store->rows.items[row].text;
    if (store->rows.items[row].split == MLC_SPLIT_TEST)
        text = mlc_cut_text(text, store->max_chars);
    return mlc_poll(finder->scratch->ctx) && mlc_read_words(&store->tokens, text);
}

/* The byte of the filter that holds a key's two bits, and the lower of them. */
static uint8_t *filter_byte(const Finder *finder, uint64_t key, uint8_t *bit)
{
    uint64_t hash = mlc_mix(key);
    *bit = (uint8_t)(1U << (hash >> 62) * 2);
    return &finder->filter[hash & finder->filter_mask];
}

static const Keys *keep_keys(Finder *finder, uint32_t row)
{
    uint64_t items[MOST_KEYS] = {0};
    uint32_t first_edge = (uint32_t)list_keys(finder, row, items);
    Sketch sketch =
        sketch_words(&finder->store->tokens, hash_labels(finder, row), items + first_edge);
    uint32_t count = first_edge + (items[first_edge] ? EDGES : 0);
    Keys *keys =
        mlc_pool_take(finder->scratch, &finder->pool, sizeof(Keys) + count * sizeof(*items));
    if (keys) {
        *keys = (Keys){sketch, count, first_edge};
        memcpy(keys->items, items, count * sizeof(*items));
    }
    return keys;
}

static void prefetch_filter(const Finder *finder, const Keys *keys)
{
    uint8_t bit;
    for (uint32_t i = 0; keys && i < keys->count; i++)
        __builtin_prefetch(filter_byte(finder, keys->items[i], &bit));
}

static bool read_keys(Finder *finder)
{
    MLC_SCRATCH(scratch, finder->scratch->ctx);
    MlcKeyTable first_rows = {0};
    if (!mlc_key_table_reserve(&scratch, &first_rows, finder->store->rows.count))
        return false;
    for (uint32_t row = 0; row < finder->store->rows.count; row++) {
        if (!read_row(finder, row))
            return false;
        finder->keys[row] = mlc_text_keys(&finder->store->tokens);
        uint32_t *first = &mlc_key_table_add(&first_rows, finder->keys[row].exact)->payload;
        *first = *first ? *first : row + 1;
        finder->originals[row] = finder->leaders[row] = *first - 1;
        if (finder->originals[row] != row)
            continue;
        finder->sizes[row] = 1;
        MlcList labels = mlc_stored_labels(finder->store, row);
        for (uint32_t i = 0; i < labels.count; i++)
            finder->label_texts[labels.ids[i]]++;
        finder->row_keys[row] = keep_keys(finder, row);
        if (!finder->row_keys[row])
            return false;
    }
    finder->text_count = first_rows.count;
    return true;
}

/* The first pass fills the filter, and the second asks it. */
static bool list_shared_keys(Finder *finder)
{
    size_t rows = finder->store->rows.count;
    for (size_t step = 0; step < 2 * rows; step++) {
        uint32_t row = (uint32_t)(step < rows ? step : step - rows);
        const Keys *keys = finder->row_keys[row];
        prefetch_filter(finder, finder->row_keys[MLC_MIN(row + 2, rows - 1)]);
        if (!mlc_poll_at(finder->scratch->ctx, step) ||
            !MLC_RESERVE(finder->scratch, &finder->shared, finder->shared.count + MOST_KEYS))
            return false;
        for (uint32_t i = 0; keys && i < keys->count; i++) {
            uint8_t bit, *byte = filter_byte(finder, keys->items[i], &bit);
            if (step < rows)
                *byte |= (uint8_t)(bit | (*byte & bit) << 1);
            else if (*byte & bit << 1)
                finder->shared.items[finder->shared.count++] =
                    (MlcSortItem){keys->items[i], i >= keys->first_edge, row};
        }
    }
    return mlc_sort_items(finder->scratch->ctx, finder->shared.items, finder->shared.count);
}

static size_t largest_group(const Finder *finder)
{
    return MLC_MAX(finder->text_count / TEMPLATE_ONE_IN, LARGEST_SMALL_GROUP);
}

/* Many texts may start with "how do I get" and go on in their own ways. */
static bool mostly_overlap(const Finder *finder, const MlcSortItem *sharing, size_t count)
{
    size_t pairs = 0;
    for (size_t i = 1; i < count; i++)
        pairs += overlap(&finder->row_keys[sharing[i - 1].payload]->sketch,
                         &finder->row_keys[sharing[i].payload]->sketch);
    return 2 * pairs >= count - 1;
}

static bool is_template(const Finder *finder, const MlcSortItem *sharing, size_t count)
{
    if (sharing[0].major && !mostly_overlap(finder, sharing, count))
        return false;
    if (count < FEWEST_TEMPLATE_TEXTS || count > largest_group(finder))
        return count >= FEWEST_TEMPLATE_TEXTS;
    MlcList labels = mlc_stored_labels(finder->store, sharing[0].payload);
    if (labels.count == 0)
        return false;
    uint32_t commonest = labels.ids[0];
    for (uint32_t i = 1; i < labels.count; i++) {
        if (finder->label_texts[labels.ids[i]] > finder->label_texts[commonest])
            commonest = labels.ids[i];
    }
    size_t texts = 0;
    for (size_t i = 0; i < count; i++) {
        texts += (i == 0 || sharing[i].payload != sharing[i - 1].payload) &&
                 mlc_list_has(mlc_stored_labels(finder->store, sharing[i].payload), commonest);
    }
    return texts >= FEWEST_TEMPLATE_TEXTS && 2 * texts > finder->label_texts[commonest];
}

static uint32_t leader_of(uint32_t *leaders, uint32_t row)
{
    while (leaders[row] != row)
        row = leaders[row] = leaders[leaders[row]];
    return row;
}

static void join(const Finder *finder, uint32_t a, uint32_t b)
{
    a = leader_of(finder->leaders, a);
    b = leader_of(finder->leaders, b);
    if (a != b && (size_t)finder->sizes[a] + finder->sizes[b] <= largest_group(finder)) {
        finder->leaders[MLC_MAX(a, b)] = MLC_MIN(a, b);
        finder->sizes[MLC_MIN(a, b)] += finder->sizes[MLC_MAX(a, b)];
    }
}

static void join_overlapping(const Finder *finder, const MlcSortItem *sharing, size_t at)
{
    uint32_t row = sharing[at].payload;
    const Sketch *own = &finder->row_keys[row]->sketch;
    for (size_t i = at - MLC_MIN(at, MOST_COMPARISONS); i < at; i++) {
        const Sketch *other = &finder->row_keys[sharing[i].payload]->sketch;
        if (other->labels == own->labels && overlap(other, own))
            join(finder, sharing[i].payload, row);
    }
}

static bool join_texts(const Finder *finder)
{
    const MlcSortItem *items = finder->shared.items;
    for (size_t first = 0, end = 0; first < finder->shared.count; first = end) {
        while (end < finder->shared.count && items[end].minor == items[first].minor &&
               items[end].major == items[first].major)
            end++;
        bool are_duplicates = !is_template(finder, items + first, end - first);
        for (size_t i = first; i < end; i++) {
            MlcTextKeys *keys = &finder->keys[items[i].payload];
            if (!mlc_poll_at(finder->scratch->ctx, i))
                return false;
            if (are_duplicates && items[i].major)
                join_overlapping(finder, items + first, i - first);
            else if (are_duplicates)
                join(finder, items[first].payload, items[i].payload);
            else if (keys->without_numbers == items[i].minor)
                keys->without_numbers = keys->exact;
        }
    }
    return true;
}

/* Such rows are equal by chance, as new rows will be. */
static bool has_only_categories(const MlcSchema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        const MlcField *field = &schema->fields[i];
        if (field->weight > 0 && field->type != MLC_FIELD_CATEGORIES &&
            field->type != MLC_FIELD_CODE)
            return false;
    }
    return schema->count > 0;
}

bool mlc_find_near_duplicates(MlcArena *arena, MlcRowStore *store, MlcNearDuplicates *duplicates)
{
    MLC_SCRATCH(scratch, arena->ctx);
    size_t count = store->rows.count, filter_bytes = 1;
    while (filter_bytes * 8 < MLC_MIN(count * FILTER_BITS_PER_ROW, MOST_FILTER_BITS))
        filter_bytes *= 2;
    Finder finder = {.scratch = &scratch,
                     .store = store,
                     .pool.seals = true,
                     .keys = MLC_NEW(arena, MlcTextKeys, count),
                     .originals = MLC_NEW(&scratch, uint32_t, count),
                     .leaders = MLC_NEW(arena, uint32_t, count),
                     .sizes = MLC_NEW(&scratch, uint32_t, count),
                     .label_texts = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count),
                     .row_keys = MLC_NEW(&scratch, const Keys *, count),
                     .filter = MLC_NEW(&scratch, uint8_t, filter_bytes),
                     .filter_mask = filter_bytes - 1};
    if (!finder.keys || !finder.originals || !finder.leaders || !finder.sizes ||
        !finder.label_texts || !finder.row_keys || !finder.filter || !read_keys(&finder) ||
        !list_shared_keys(&finder) || !join_texts(&finder))
        return false;
    bool is_apart = has_only_categories(&store->schema);
    for (uint32_t row = 0; row < count; row++) {
        finder.keys[row] = finder.keys[finder.originals[row]];
        finder.leaders[row] = is_apart ? row : leader_of(finder.leaders, row);
    }
    *duplicates = (MlcNearDuplicates){finder.keys, finder.leaders};
    return mlc_poll(arena->ctx);
}
