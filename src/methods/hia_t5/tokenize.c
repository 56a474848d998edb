#include "methods/hia_t5/tokenize.h"

#include <inttypes.h>

#include "base/unicode.h"

#define WORD_MARKER "\u2581"

#define PATH_MARKS ":./\\|>_-"

static bool is_wordlike(MlcText piece)
{
    size_t marker = strlen(WORD_MARKER);
    bool is_marked = piece.length >= marker && memcmp(piece.bytes, WORD_MARKER, marker) == 0;
    for (size_t at = is_marked ? marker : 0; at < piece.length; at++) {
        uint8_t byte = (uint8_t)piece.bytes[at], lower = byte | 0x20;
        if (byte >= 0x80 || (byte >= '0' && byte <= '9') || (lower >= 'a' && lower <= 'z'))
            return true;
    }
    return false;
}

bool mlc_has_known_word(const MlcSubwords *subwords, const MlcTokens *tokens)
{
    for (size_t i = 0; i < tokens->list.count; i++) {
        const MlcToken *token = &tokens->list.items[i];
        if (token->end > token->start && token->id != subwords->unknown_id &&
            is_wordlike(mlc_subword_spelling(subwords, (uint32_t)token->id)))
            return true;
    }
    return false;
}

/* For each of MlcPunctuation's members after the end: its spelling, and one that will do. */
static const char *const marks[][2] = {{"_"}, {"/"}, {"-"}, {WORD_MARKER "itself", "*"},
                                       {"0"}, {"1"}, {"2"}, {"3"},
                                       {"4"}, {"5"}, {"6"}, {"7"},
                                       {"8"}, {"9"}};

/* A mark that the tokenizer lacks takes one of the last tokens, which in T5's are spare. */
static bool choose_punctuation(MlcContext *ctx, const MlcHia *hia, MlcPunctuation *punctuation)
{
    uint32_t ids[1 + MLC_COUNT_OF(marks)] = {hia->t5.shape.end_id}, spare = hia->subwords.size;
    _Static_assert(sizeof(ids) == sizeof(*punctuation), "each member has its mark");
    if (spare < MLC_COUNT_OF(ids))
        return MLC_FAIL(ctx, MLC_BAD_DATA, "Use another pretrained model.",
                        "a tokenizer of %" PRIu32 " tokens is too small to spell labels", spare);
    for (uint32_t i = 1; i < MLC_COUNT_OF(ids); i++) {
        const char *const *mark = marks[i - 1];
        ids[i] = mlc_find_subword(&hia->subwords, mlc_text(mark[0]));
        if (ids[i] == MLC_NO_ID && mark[1])
            ids[i] = mlc_find_subword(&hia->subwords, mlc_text(mark[1]));
        while (ids[i] == MLC_NO_ID || mlc_list_has((MlcList){ids, i}, ids[i]))
            ids[i] = --spare;
    }
    memcpy(punctuation, ids, sizeof(ids));
    return true;
}

static bool is_path_mark(char byte)
{
    return byte && strchr(PATH_MARKS, byte);
}

/* Under "lang", the name "lang::perl" is "perl". The sequence has the parent already. */
static MlcText own_name(const MlcDataset *data, uint32_t node)
{
    MlcText name = data->node_names[node];
    MlcList parents = mlc_parents(&data->nodes, node);
    for (uint32_t i = 0; i < parents.count; i++) {
        MlcText above = data->node_names[parents.ids[i]];
        size_t at = above.length;
        while (at < name.length && is_path_mark(name.bytes[at]))
            at++;
        if (at > above.length && at < name.length &&
            mlc_text_compare((MlcText){name.bytes, above.length}, above) == 0)
            return (MlcText){name.bytes + at, name.length - at};
    }
    return name;
}

/* Without its id, "64010100_Jewellery" is "_Jewellery", and the mark would split its first word. */
static MlcText trim_marks(MlcText name)
{
    size_t from = 0, to = name.length;
    while (from < to && is_path_mark(name.bytes[from]))
        from++;
    while (to > from && is_path_mark(name.bytes[to - 1]))
        to--;
    return mlc_trim(from < to ? (MlcText){name.bytes + from, to - from} : name);
}

static bool read_names(MlcArena *arena, const MlcDataset *data, bool is_flat,
                       const MlcSubwords *subwords, MlcListBuilder *names)
{
    MlcTokens tokens = {.arena = arena};
    uint32_t unknown = 0, example = 0;
    if (!mlc_start_lists(arena, names))
        return false;
    for (uint32_t node = 0; node < data->nodes.label_count; node++) {
        MlcText name = trim_marks(is_flat ? data->node_names[node] : own_name(data, node));
        if (!mlc_poll(arena->ctx) ||
            !mlc_read_bare_subwords(subwords, name, MLC_MAX_NAME_TOKENS, &tokens) ||
            !mlc_append_token_ids(arena, &tokens, &names->ids) || !mlc_end_list(arena, names))
            return false;
        MlcLists read = mlc_built_lists(names);
        if (mlc_list_has(mlc_list(&read, node), subwords->unknown_id) && unknown++ == 0)
            example = node;
    }
    if (unknown > 0)
        mlc_notice(arena->ctx,
                   "These labels are still told apart, but the model cannot read their names. "
                   "The taxonomy's column \"name\" can give them others.",
                   "the tokenizer lacks characters of %" PRIu32 " of the labels' names, such as "
                   "\"%.*s\"",
                   unknown, MLC_QUOTE(data->node_names[example]));
    return true;
}

bool mlc_build_hia_grammar(MlcArena *arena, const MlcDataset *data, const MlcHiaOptions *options,
                           MlcHia *hia)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcListBuilder names;
    MlcGrammarPlan plan = {.data_nodes = &data->nodes,
                           .label_count = data->label_count,
                           .rows = data->labels,
                           .length_limit = (uint32_t)options->max_label_tokens,
                           .is_flat = !options->hierarchical,
                           .implies_ancestors = data->rows_carry_ancestors};
    if (!choose_punctuation(arena->ctx, hia, &plan.punctuation) ||
        !read_names(&scratch, data, plan.is_flat, &hia->subwords, &names))
        return false;
    plan.names = mlc_built_lists(&names);
    return mlc_build_grammar(arena, &plan, &hia->grammar);
}

bool mlc_detokenize_hia(MlcArena *arena, const MlcHia *hia, MlcList tokens, MlcBytes *text)
{
    static const char *const separators[MLC_SEPARATOR_COUNT] = {"", " _ ", " / "};
    for (uint32_t at = 0, start = 0; at < tokens.count; at++) {
        uint32_t symbol = 0;
        while (symbol < MLC_SEPARATOR_COUNT && hia->grammar.tokens[symbol] != tokens.ids[at])
            symbol++;
        if (symbol == MLC_SEPARATOR_COUNT)
            continue;
        if (!mlc_decode_subwords(&hia->subwords, tokens.ids + start, at - start, arena, text) ||
            !mlc_append_text(arena, text, mlc_text(separators[symbol])))
            return false;
        start = at + 1;
    }
    return true;
}
