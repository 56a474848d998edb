#include "text/names.h"

#include "text/words.h"

#define STEM_CHARS 5
#define ENDING_BYTES 6
#define WEIGHT_ONE 256

/* A slot holds the top of a hash, and 1 + a word's place below it. */
#define PLACE_MASK 0x1FFU
_Static_assert(MLC_SEARCHED_WORDS < PLACE_MASK, "a place fits its bits");

enum {
    WHOLE,
    STEM,
    ENDING,
    WAYS
};

static inline void hash_word(const MlcTokens *words, size_t index, uint32_t hashes[WAYS])
{
    const MlcToken *word = &words->list.items[index];
    const uint8_t *spelling = words->spellings.items + word->spelling;
    size_t length = word->spelling_length;
    /* A short word has no stem to cut down to, so it loses a plural's "s" instead. */
    size_t stem_bytes =
        MLC_MIN(length - ((length > 3) & (spelling[length - 1] == 's')), STEM_CHARS);
    MlcShortWord stem = mlc_load_short_word(spelling, stem_bytes);
    if (!mlc_is_ascii_word(stem)) {
        stem_bytes = mlc_text_prefix(mlc_spelling(words, word), STEM_CHARS);
        stem = mlc_load_short_word(spelling, MLC_MIN(stem_bytes, MLC_SHORT_WORD));
    }
    size_t ending_bytes = MLC_MIN(length, ENDING_BYTES);
    MlcShortWord ending = mlc_load_short_word(spelling + length - ending_bytes, ending_bytes);
    hashes[WHOLE] = (uint32_t)word->id;
    hashes[STEM] = (uint32_t)(mlc_mix(stem.low + stem.high * 3 + STEM) >> 32);
    hashes[ENDING] = (uint32_t)mlc_mix(~ending.low);
}

bool mlc_add_name_word(MlcArena *arena, const MlcTokens *name, size_t word, float weight,
                       bool ends_name, MlcIds *items)
{
    if (!MLC_RESERVE(arena, items, items->count + MLC_NAME_WORD_ITEMS))
        return false;
    hash_word(name, word, items->items + items->count);
    items->items[items->count + WAYS] = (uint32_t)(weight * WEIGHT_ONE) << 1 | ends_name;
    items->count += MLC_NAME_WORD_ITEMS;
    return true;
}

/* There is no probing: where two words want one slot, the earlier has it. A word near
 * the 500th loses one time in six, and one near the 50th one time in fifty. */
void mlc_place_words(MlcWordPlaces *places, MlcText text, const MlcTokens *words)
{
    memset(places->slots, 0, sizeof(places->slots));
    const char *line_end = text.length ? memchr(text.bytes, '\n', text.length) : NULL;
    size_t line_bytes = line_end ? (size_t)(line_end - text.bytes) : text.length;
    uint32_t first_line_words = 0;
    for (uint32_t place = (uint32_t)MLC_MIN(words->list.count, MLC_SEARCHED_WORDS); place-- > 0;) {
        uint32_t hashes[WAYS];
        hash_word(words, place, hashes);
        for (int way = WAYS - 1; way >= 0; way--)
            places->slots[hashes[way] % MLC_NAME_SLOTS] = (hashes[way] & ~PLACE_MASK) | (place + 1);
        first_line_words += words->list.items[place].start < line_bytes;
    }
    places->first_line_words = first_line_words;
}

/* MLC_SEARCHED_WORDS where the text lacks it. */
static inline uint32_t place_of(const MlcWordPlaces *places, uint32_t hash)
{
    uint32_t slot = places->slots[hash % MLC_NAME_SLOTS];
    uint32_t is_absent = 0U - (uint32_t)((slot ^ hash) > PLACE_MASK);
    return MLC_MIN(((slot & PLACE_MASK) - 1) | is_absent, MLC_SEARCHED_WORDS);
}

/* Matches the name that starts at *word, and moves *word past it. */
static MlcNameMatch match_name(const MlcWordPlaces *places, const uint32_t **word,
                               const uint32_t *end)
{
    MlcNameMatch match = {.first_place = MLC_SEARCHED_WORDS};
    float total = 0;
    uint32_t previous = MLC_SEARCHED_WORDS;
    for (bool ended = false; !ended && *word < end; *word += MLC_NAME_WORD_ITEMS) {
        const uint32_t *items = *word;
        float weight = (float)((items[WAYS] >> 1 & 0xFFFF) + 1) / WEIGHT_ONE;
        uint32_t whole = place_of(places, items[WHOLE]), stem = place_of(places, items[STEM]);
        uint32_t place = whole < MLC_SEARCHED_WORDS ? whole : stem;
        bool is_found = place < MLC_SEARCHED_WORDS;
        total += weight;
        match.whole += weight * (float)(whole < MLC_SEARCHED_WORDS);
        match.weight += weight * (float)is_found;
        match.ending += weight * (float)(place_of(places, items[ENDING]) < MLC_SEARCHED_WORDS);
        match.in_first_line += weight * (float)(MLC_MIN(whole, stem) < places->first_line_words);
        match.phrase += (float)(is_found & (place == previous + 1));
        match.first_place = MLC_MIN(match.first_place, place);
        match.first_word |= is_found & (match.words++ == 0);
        match.last_word = is_found;
        previous = place;
        ended = items[WAYS] & 1;
    }
    float scale = 1 / total;
    match.whole *= scale;
    match.stem = match.weight * scale;
    match.ending *= scale;
    match.in_first_line *= scale;
    match.phrase /= (float)MLC_MAX(match.words - 1, 1);
    return match;
}

MlcNameMatch mlc_match_names(const MlcWordPlaces *places, MlcList names)
{
    MlcNameMatch best = {.first_place = MLC_SEARCHED_WORDS};
    const uint32_t *word = names.ids,
                   *end = word + (names.count - names.count % MLC_NAME_WORD_ITEMS);
    while (word < end) {
        MlcNameMatch match = match_name(places, &word, end);
        if (best.words == 0 || match.whole + match.stem > best.whole + best.stem)
            best = match;
    }
    return best;
}

bool mlc_holds_whole_name(const MlcWordPlaces *places, MlcList names)
{
    bool holds = false, is_whole = true;
    for (uint32_t at = 0; at + MLC_NAME_WORD_ITEMS <= names.count; at += MLC_NAME_WORD_ITEMS) {
        bool ends_name = names.ids[at + WAYS] & 1;
        is_whole &= place_of(places, names.ids[at + WHOLE]) < MLC_SEARCHED_WORDS;
        holds |= is_whole & ends_name;
        is_whole |= ends_name;
    }
    return holds;
}
