/*
 * A byte that chooses a reader, and then any bytes as text: for the word splitter, the subword
 * tokenizers, every call of a specimen, or training, as rows and a taxonomy.
 */
#include "../unit/every_call.h"
#include "../unit/specimens.h"
#include "../unit/tiny_tokenizers.h"
#include "base/json_file.h"
#include "text/words.h"
#include "uses.h"

#define MAX_LINES 8
#define MAX_FIELDS 4

/* Explaining takes a prediction for each word. */
#define MAX_EXPLAINED_BYTES 40

#define BRIEFLY(member)                                                                            \
    "{\"members\": [{" member ", \"max_tokens\": 4, \"epochs\": 1, \"min_steps\": 0}]}"

static const char *const trainings[] = {
    "{\"leaf_size\": 2, \"label_embedding\": \"blend\"}",
    "{\"path_separator\": \"/\", \"label_separator\": \",\", \"max_chars\": 9}",
    BRIEFLY("\"method\": \"sgm\", \"hierarchical\": true, \"embedding_size\": 2, "
            "\"encoder_size\": 2, \"decoder_size\": 2"),
    BRIEFLY("\"method\": \"xtransformer\", \"width\": 32, \"layers\": 1"),
    BRIEFLY("\"method\": \"hia_t5\", \"width\": 32, \"layers\": 1, \"max_label_tokens\": 8"),
};

/* By number among the specimens. */
static const size_t callees[] = {0, 2, 4, 5, 7, 8};

enum {
    WORDS,
    SUBWORDS,
    FIRST_CALLEE,
    FIRST_TRAINING = FIRST_CALLEE + MLC_COUNT_OF(callees),
    READERS = FIRST_TRAINING + MLC_COUNT_OF(trainings)
};

static MlcSubwords tokenizers[TINY_TOKENIZERS];
static MlcText images[MLC_COUNT_OF(callees)];

static void add_text_seed(Seeds *seeds, size_t reader, size_t spaces, MlcText text)
{
    char *seed = NEW(seeds->arena, char, 1 + spaces + text.length);
    seed[0] = (char)reader;
    memset(seed + 1, ' ', spaces);
    memcpy(seed + 1 + spaces, text.bytes, text.length);
    add_seed(seeds, (MlcText){seed, 1 + spaces + text.length});
}

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcText image, json = read_tokenizer_file(arena, tiny_tokenizer_names[kind]);
        REQUIRE(compile_tokenizer_json(arena, json, &image) &&
                open_tokenizer(arena->ctx, image, &tokenizers[kind]));
    }
    json_auto_t *expected = json_loads(read_tokenizer_file(arena, "expected").bytes, 0, NULL);
    const json_t *texts = json_object_get(expected, "texts");
    /* The spaces make each text cross the end of the first window that is read. */
    for (size_t i = 0; i < json_array_size(texts); i++) {
        add_text_seed(seeds, WORDS, 50, mlc_json_text(json_array_get(texts, i)));
        add_text_seed(seeds, SUBWORDS, 110, mlc_json_text(json_array_get(texts, i)));
    }
    for (size_t i = 0; i < MLC_COUNT_OF(callees); i++) {
        images[i] = make_specimen(arena, &specimens[callees[i]]);
        add_text_seed(seeds, FIRST_CALLEE + i, 0, mlc_text(SPECIMEN_TEXT));
    }
    for (size_t reader = FIRST_TRAINING; reader < READERS; reader++)
        add_text_seed(seeds, reader, 0,
                      mlc_text("rye caf\u00E9\ta/b\tc,d\nC++ \u4E2D\u6587\te\u0301\n"
                               "\te\u0301\ta/b\tname_1\tof it\n\ta/b\tc"));
}

/* Both kernels must find the same words. */
static bool try_words(MlcArena *arena, MlcText text)
{
    MlcTokens usual = {.arena = arena}, portable = {.arena = arena};
    REQUIRE(mlc_read_words(&usual, text));
    arena->ctx->use_avx2 = false;
    REQUIRE(mlc_read_words(&portable, text) && portable.list.count == usual.list.count);
    for (size_t i = 0; i < usual.list.count; i++) {
        const MlcToken *word = &usual.list.items[i], *twin = &portable.list.items[i];
        REQUIRE(word->id == twin->id && word->start == twin->start && word->end == twin->end);
        REQUIRE(word->start < word->end && word->end <= text.length);
        REQUIRE(mlc_is_valid_text(mlc_spelling(&usual, word)));
    }
    return true;
}

/* A limit must give the first of all tokens. */
static bool try_subwords(MlcArena *arena, MlcText text)
{
    MlcTokens all = {.arena = arena}, first = {.arena = arena};
    uint32_t limit = 1 + text.length % 8;
    for (const MlcSubwords *each = tokenizers; each < tokenizers + TINY_TOKENIZERS; each++) {
        REQUIRE(mlc_read_bare_subwords(each, text, UINT32_MAX, &all) &&
                mlc_read_bare_subwords(each, text, limit, &first));
        require_sound_tokens(each, text, &all);
        REQUIRE(first.list.count == MLC_MIN(limit, all.list.count));
        for (size_t i = 0; i < first.list.count; i++)
            REQUIRE(first.list.items[i].id == all.list.items[i].id);
    }
    return true;
}

/* No text is an error. */
static bool try_calls(MlcArena *arena, MlcModel *model, MlcText text)
{
    Calls calls = {arena->ctx, model, text, .k = 3, .explains = text.length <= MAX_EXPLAINED_BYTES};
    REQUIRE(model && (make_every_call(&calls) || arena->ctx->error.status == MLC_CANCELLED));
    return arena->ctx->error.status == MLC_OK;
}

static MlcText take_until(MlcText *rest, char separator)
{
    const char *found = memchr(rest->bytes, separator, rest->length);
    MlcText piece = {rest->bytes, found ? (size_t)(found - rest->bytes) : rest->length};
    size_t taken = piece.length + (found != NULL);
    *rest = (MlcText){rest->bytes + taken, rest->length - taken};
    return piece;
}

/* A line is a text and its labels. With no text, it is a label, a parent, a name and more. */
static bool try_rows(MlcArena *arena, const char *options, MlcText input)
{
    Topics topics = {NEW(arena, MlcRow, MAX_LINES), .taxa = NEW(arena, MlcTaxon, MAX_LINES)};
    for (int i = 0; i < MAX_LINES && input.length > 0; i++) {
        MlcText line = take_until(&input, '\n'), body = take_until(&line, '\t');
        MlcText *fields = NEW(arena, MlcText, MAX_FIELDS);
        for (int field = 0; field < MAX_FIELDS; field++)
            fields[field] = take_until(&line, '\t');
        MlcText *title = NEW(arena, MlcText, 1);
        *title = line;
        if (body.length > 0)
            topics.rows[topics.row_count++] =
                (MlcRow){{body, title, line.length > 0}, fields, MAX_FIELDS, .weight = 1};
        else
            topics.taxa[topics.taxon_count++] =
                (MlcTaxon){fields[0], fields[1], &fields[2], 1, &fields[3], 1, .name = {0}};
    }
    Calls calls = {arena->ctx, train_soundly(arena, &topics, options), topics.rows[0].input.body,
                   .k = 3};
    return calls.model && make_every_call(&calls);
}

bool try_input(MlcArena *arena, MlcText input)
{
    if (input.length == 0)
        return true;
    size_t reader = (uint8_t)input.bytes[0] % READERS;
    MlcText text = {input.bytes + 1, input.length - 1};
    if (reader < FIRST_CALLEE)
        return reader == WORDS ? try_words(arena, text) : try_subwords(arena, text);
    if (reader >= FIRST_TRAINING)
        return try_rows(arena, trainings[reader - FIRST_TRAINING], text);
    MlcText image = images[reader - FIRST_CALLEE];
    return try_calls(arena, mlc_model_open(arena, image.bytes, image.length), text);
}
