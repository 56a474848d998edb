#include "text/subword/stored_subwords.h"

#include <math.h>

#include "base/unicode.h"

static bool is_valid_code(uint32_t code)
{
    return code <= INT32_MAX && utf8proc_codepoint_valid((int32_t)code);
}

static bool is_valid_short_text(const MlcShortText *text)
{
    bool valid = text->count <= MLC_MAX_PATTERN_CHARS;
    for (uint32_t i = 0; valid && i < text->count; i++)
        valid = is_valid_code(text->codes[i]);
    return valid;
}

static bool is_valid_score(double score)
{
    return fabs(score) <= MLC_MAX_SUBWORD_SCORE;
}

static bool are_valid_rules(const MlcSubwordRules *rules)
{
    bool may_lack_unknown = rules->model == MLC_BYTE_PAIRS && rules->unknown_id == MLC_NO_ID;
    bool valid = rules->size <= MLC_MAX_SUBWORDS &&
                 (rules->unknown_id < rules->size || may_lack_unknown) &&
                 rules->longest_added <= MLC_MAX_SUBWORD_BYTES &&
                 rules->step_count <= MLC_MAX_NORMAL_STEPS && rules->splitter < MLC_SPLITTERS &&
                 rules->marking < MLC_MARKINGS && is_valid_code(rules->marker) &&
                 rules->model < MLC_SUBWORD_MODELS && is_valid_score(rules->unknown_score) &&
                 rules->template_count <= MLC_MAX_TEMPLATE_TOKENS &&
                 rules->text_place <= rules->template_count;
    for (uint32_t i = 0; valid && i < rules->step_count; i++) {
        const MlcNormalStep *step = &rules->steps[i];
        valid = step->kind < MLC_STEP_KINDS && is_valid_short_text(&step->pattern) &&
                is_valid_short_text(&step->replacement);
    }
    for (uint32_t i = 0; valid && i < rules->template_count; i++)
        valid = rules->size > rules->template[i];
    for (size_t i = 0; valid && rules->model == MLC_BYTE_PAIRS && i < 256; i++)
        valid = rules->byte_ids[i] < rules->size || rules->byte_ids[i] == MLC_NO_ID;
    return valid;
}

static bool check_vocabulary(MlcContext *ctx, const MlcSubwords *subwords, size_t spelling_bytes)
{
    for (uint32_t id = 0; id < subwords->size; id++) {
        MlcStoredSubword entry = subwords->entries[id];
        if (entry.length > MLC_MAX_SUBWORD_BYTES ||
            (size_t)entry.spelling + entry.length > spelling_bytes)
            return MLC_DAMAGED(ctx, "subwords.entries");
        if (!mlc_is_valid_text(mlc_subword_spelling(subwords, id)))
            return MLC_DAMAGED(ctx, "subwords.spellings");
        if (subwords->rules->model == MLC_UNIGRAM && !is_valid_score(subwords->scores[id]))
            return MLC_DAMAGED(ctx, "subwords.scores");
        if (!mlc_poll_at(ctx, id))
            return false;
    }
    return true;
}

static bool read_prompt(const MlcImageReader *reader, MlcText *prompt)
{
    if (!mlc_has_section(reader, "subwords.prompt"))
        return true;
    prompt->bytes = mlc_read_array(reader, "subwords.prompt", 0, 1, &prompt->length);
    return (prompt->length <= MLC_MAX_PROMPT_BYTES && mlc_is_valid_text(*prompt)) ||
           MLC_DAMAGED(reader->ctx, "subwords.prompt");
}

bool mlc_open_subwords(const MlcImageReader *reader, MlcSubwords *subwords)
{
    const MlcSubwordRules *rules = mlc_read_exact(reader, "subwords", 0, sizeof(*rules), 1);
    if (!rules)
        return false;
    if (!are_valid_rules(rules))
        return MLC_DAMAGED(reader->ctx, "subwords");

    size_t spelling_bytes = 0, charmap_bytes = 0;
    *subwords = (MlcSubwords){
        .size = rules->size,
        .unknown_id = rules->unknown_id,
        .template_tokens = rules->template_count,
        .rules = rules,
        .entries =
            mlc_read_exact(reader, "subwords.entries", 0, sizeof(MlcStoredSubword), rules->size),
        .spellings = mlc_read_array(reader, "subwords.spellings", 0, 1, &spelling_bytes),
        .scores = mlc_read_exact(reader, "subwords.scores", 0, sizeof(double),
                                 rules->model == MLC_UNIGRAM ? rules->size : 0),
    };
    const void *charmap = mlc_read_array(reader, "subwords.charmap", 0, 1, &charmap_bytes);
    if (!subwords->entries || !subwords->spellings || !subwords->scores || !charmap)
        return false;
    if (!mlc_open_charmap(charmap, charmap_bytes, &subwords->charmap))
        return MLC_DAMAGED(reader->ctx, "subwords.charmap");
    return read_prompt(reader, &subwords->prompt) &&
           mlc_read_pairs(reader, "subwords.trie", rules->size, &subwords->trie) &&
           mlc_read_pairs(reader, "subwords.merges", rules->size, &subwords->merges) &&
           (!reader->untrusted || check_vocabulary(reader->ctx, subwords, spelling_bytes));
}

bool mlc_copy_subwords(const MlcImageReader *reader, MlcImageWriter *writer)
{
    static const char *const names[] = {
        "subwords",         "subwords.entries", "subwords.spellings", "subwords.scores",
        "subwords.charmap", "subwords.trie",    "subwords.merges",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(names); i++) {
        size_t length;
        const void *bytes = mlc_read_array(reader, names[i], 0, 1, &length);
        if (!bytes || !mlc_add_section(writer, names[i], 0, bytes, length))
            return false;
    }
    MlcText prompt = {0};
    return read_prompt(reader, &prompt) &&
           (prompt.length == 0 ||
            mlc_add_section(writer, "subwords.prompt", 0, prompt.bytes, prompt.length));
}

MlcText mlc_subword_spelling(const MlcSubwords *subwords, uint32_t id)
{
    if (id >= subwords->size)
        return mlc_text("");
    MlcStoredSubword entry = subwords->entries[id];
    return (MlcText){subwords->spellings + entry.spelling, entry.length};
}

static uint32_t find_under(const MlcSubwords *subwords, uint32_t node, MlcText spelling)
{
    uint32_t id = MLC_NO_ID;
    for (size_t at = 0; at < spelling.length;) {
        const MlcPair *edge = mlc_find_pair(&subwords->trie, node, mlc_next_code(spelling, &at));
        if (!edge)
            return MLC_NO_ID;
        node = edge->number;
        id = edge->id;
    }
    return id;
}

uint32_t mlc_find_subword(const MlcSubwords *subwords, MlcText spelling)
{
    uint32_t id = find_under(subwords, MLC_ROOT_VOCABULARY, spelling);
    return id != MLC_NO_ID ? id : find_under(subwords, MLC_ROOT_ADDED, spelling);
}

size_t mlc_longest_subword(const MlcSubwords *subwords, uint32_t node, MlcChars chars, uint32_t *id)
{
    size_t longest = 0;
    for (size_t i = 0; i < MLC_MIN(chars.count, MLC_MAX_SUBWORD_BYTES); i++) {
        const MlcPair *edge = mlc_find_pair(&subwords->trie, node, chars.items[i].code);
        if (!edge)
            break;
        node = edge->number;
        if (edge->id != MLC_NO_ID) {
            *id = edge->id;
            longest = i + 1;
        }
    }
    return longest;
}

bool mlc_is_special_subword(const MlcSubwords *subwords, uint32_t id)
{
    return id < subwords->size && subwords->entries[id].flags & MLC_SUBWORD_SPECIAL;
}

bool mlc_decode_subwords(const MlcSubwords *subwords, const uint32_t *ids, size_t count,
                         MlcArena *arena, MlcBytes *text)
{
    const MlcSubwordRules *rules = subwords->rules;
    for (size_t i = 0; i < count; i++) {
        MlcText spelling = mlc_subword_spelling(subwords, ids[i]);
        if (!MLC_RESERVE(arena, text, text->count + spelling.length + 1))
            return false;
        if (rules->model == MLC_WORDPIECE && i > 0) {
            if (spelling.length > 2 && memcmp(spelling.bytes, "##", 2) == 0)
                spelling = (MlcText){spelling.bytes + 2, spelling.length - 2};
            else
                text->items[text->count++] = ' ';
        }
        for (size_t at = 0; at < spelling.length;) {
            size_t start = at;
            if (mlc_next_code(spelling, &at) != rules->marker) {
                memcpy(text->items + text->count, spelling.bytes + start, at - start);
                text->count += at - start;
            } else if (i > 0 || rules->marking == MLC_MARK_NEVER) {
                text->items[text->count++] = ' ';
            }
        }
    }
    return true;
}
