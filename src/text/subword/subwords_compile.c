/* Finds a folder's tokenizer: tokenizer.json, or BERT's older vocab.txt with its settings. */
#include "text/subword/subwords.h"

#include "text/subword/tokenizer_json.h"

#define TOKENIZER_FILE "tokenizer.json"
#define VOCABULARY_FILE "vocab.txt"
#define SETTINGS_FILE "tokenizer_config.json"

static bool read_lines(MlcSubwordBuilder *builder)
{
    MlcText rest;
    if (!mlc_read_whole_file(builder->scratch, builder->file, MLC_MAX_TOKENIZER_BYTES, &rest))
        return false;
    for (uint64_t id = 0; rest.length > 0; id++) {
        const char *end = memchr(rest.bytes, '\n', rest.length);
        MlcText line = {rest.bytes, end ? (size_t)(end - rest.bytes) : rest.length};
        size_t taken = line.length + (end != NULL);
        rest = (MlcText){rest.bytes + taken, rest.length - taken};
        line.length -= line.length > 0 && line.bytes[line.length - 1] == '\r';
        if (!mlc_define_subword(builder, line, id))
            return false;
    }
    return true;
}

/* A special token is given as a string, or as an object with its "content". */
static MlcText special_token(const json_t *settings, const char *name, const char *fallback)
{
    const json_t *value = json_object_get(settings, name);
    if (json_is_object(value))
        value = json_object_get(value, "content");
    return json_is_string(value) ? mlc_json_text(value) : mlc_text(fallback);
}

/* Others, such as the Japanese one, have a vocab.txt too but find words in their own way. */
static bool check_class(MlcSubwordBuilder *builder, const json_t *settings)
{
    static const char *const classes[] = {"BertTokenizer", "BertTokenizerFast",
                                          "DistilBertTokenizer", "DistilBertTokenizerFast"};
    const json_t *class = json_object_get(settings, "tokenizer_class");
    bool known = mlc_json_is_absent(class);
    for (size_t i = 0; i < MLC_COUNT_OF(classes); i++)
        known |= mlc_json_is(class, classes[i]);
    return known || MLC_UNSUPPORTED_RULE(builder, "the tokenizer class \"%.*s\"",
                                         MLC_QUOTE(mlc_json_text(class)));
}

static bool define_special_tokens(MlcSubwordBuilder *builder, const json_t *settings)
{
    MlcText unknown = special_token(settings, "unk_token", "[UNK]");
    MlcText first = special_token(settings, "cls_token", "[CLS]");
    MlcText last = special_token(settings, "sep_token", "[SEP]");
    MlcText all[] = {unknown, first, last, special_token(settings, "pad_token", "[PAD]"),
                     special_token(settings, "mask_token", "[MASK]")};
    uint32_t first_id, last_id;
    if (!mlc_use_wordpiece(builder, unknown, mlc_text(MLC_WORDPIECE_PREFIX),
                           MLC_WORDPIECE_WORD_CHARS) ||
        !mlc_expect_defined(builder, first, &first_id) ||
        !mlc_expect_defined(builder, last, &last_id))
        return false;
    for (size_t i = 0; i < MLC_COUNT_OF(all); i++) {
        if (mlc_defined_id(builder, all[i]) != MLC_NO_ID &&
            !mlc_define_added_token(builder, all[i], MLC_SUBWORD_SPECIAL, false))
            return false;
    }
    return mlc_enclose_text(builder, first_id, last_id);
}

static bool read_vocabulary_file(MlcSubwordBuilder *builder, const json_t *settings)
{
    builder->rules->splitter = MLC_SPLIT_BERT;
    return mlc_add_bert_steps(builder, mlc_bert_steps_of(settings)) && read_lines(builder) &&
           define_special_tokens(builder, settings);
}

static bool check_settings(MlcSubwordBuilder *builder, const json_t *settings)
{
    if (mlc_json_is(json_object_get(settings, "truncation_side"), "left"))
        return MLC_UNSUPPORTED_RULE(builder, "the truncation_side \"left\"");
    return !mlc_json_flag(settings, "split_special_tokens", false) ||
           MLC_UNSUPPORTED_RULE(builder, "the setting \"split_special_tokens\"");
}

/* transformers may or may not rebuild the template from these, by the class and its own version. */
static bool check_template(MlcSubwordBuilder *builder, const json_t *settings)
{
    static const char *const names[] = {"cls_token", "sep_token"};
    const MlcSubwordRules *rules = builder->rules;
    for (size_t i = 0; rules->template_count == 2 && rules->text_place == 1 && i < 2; i++) {
        MlcText token = special_token(settings, names[i], "");
        if (token.length > 0 && mlc_defined_id(builder, token) != rules->template[i])
            return MLC_UNSUPPORTED_RULE(builder, "a %s that is not the template's", names[i]);
    }
    return true;
}

static bool read_listed_tokens(MlcSubwordBuilder *builder, const json_t *settings)
{
    const char *id;
    json_t *added = json_object_get(settings, "added_tokens_decoder"), *token;
    json_object_foreach(added, id, token)
    {
        if (!mlc_read_added_token(builder, token))
            return false;
    }
    return true;
}

/* Later errors are about this file. */
static bool open_file(MlcSubwordBuilder *builder, const MlcFolder *folder, const char *name)
{
    MlcFile *file = MLC_NEW(builder->scratch, MlcFile, 1);
    builder->file = file;
    return file && mlc_find_file(builder->scratch, folder, name, file);
}

static bool read_older_files(MlcSubwordBuilder *builder, const MlcFolder *folder,
                             const json_t *settings)
{
    if (!check_class(builder, settings))
        return false;
    if (mlc_has_file(folder, "added_tokens.json") &&
        !json_object_get(settings, "added_tokens_decoder"))
        return open_file(builder, folder, "added_tokens.json") &&
               MLC_UNSUPPORTED_RULE(builder, "added tokens without " TOKENIZER_FILE);
    return open_file(builder, folder, VOCABULARY_FILE) && read_vocabulary_file(builder, settings);
}

static bool read_files(MlcSubwordBuilder *builder, const MlcFolder *folder)
{
    json_auto_t *settings = NULL;
    if (mlc_has_file(folder, SETTINGS_FILE)) {
        if (!open_file(builder, folder, SETTINGS_FILE))
            return false;
        settings = mlc_read_json_file(builder->ctx, builder->file, MLC_MAX_TOKENIZER_BYTES);
        if (!settings || !check_settings(builder, settings))
            return false;
    }
    const MlcFile *settings_file = builder->file;
    bool is_read = mlc_has_file(folder, TOKENIZER_FILE)
                       ? open_file(builder, folder, TOKENIZER_FILE) &&
                             mlc_read_tokenizer_json(builder, settings)
                       : read_older_files(builder, folder, settings);
    if (!is_read || !settings)
        return is_read;
    builder->file = settings_file;
    return read_listed_tokens(builder, settings) && check_template(builder, settings);
}

bool mlc_compile_prepared_subwords(MlcImageWriter *writer, const MlcFolder *folder,
                                   MlcTextPreparation preparation)
{
    MlcContext *ctx = writer->arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    MlcSubwordBuilder builder;
    if (!mlc_check_folder(ctx, folder) || !mlc_start_subwords(&builder, writer, &scratch))
        return false;
    if (!mlc_has_file(folder, TOKENIZER_FILE) && !mlc_has_file(folder, VOCABULARY_FILE))
        return MLC_FAIL(
            ctx, MLC_MISSING_FILE,
            "Download it, or make it in Python: load the folder with transformers' "
            "AutoTokenizer.from_pretrained, then call save_pretrained on the tokenizer.",
            "folder \"%.300s\" has no " TOKENIZER_FILE, folder->path);
    if (preparation.lowercases &&
        !mlc_add_normal_step(&builder, (MlcNormalStep){.kind = MLC_STEP_LOWERCASE}))
        return false;
    MlcText prompt = preparation.prompt;
    return read_files(&builder, folder) && mlc_finish_subwords(&builder) &&
           (prompt.length == 0 ||
            mlc_add_section(writer, "subwords.prompt", 0, prompt.bytes, prompt.length));
}

bool mlc_compile_subwords(MlcImageWriter *writer, const MlcFolder *folder)
{
    return mlc_compile_prepared_subwords(writer, folder, (MlcTextPreparation){0});
}

bool mlc_compile_word_list(MlcImageWriter *writer, MlcText words)
{
    static const MlcStepKind steps[] = {MLC_STEP_CLEAN, MLC_STEP_SPACE_IDEOGRAPHS, MLC_STEP_NFD,
                                        MLC_STEP_LOWERCASE, MLC_STEP_FOLD};
    MLC_SCRATCH(scratch, writer->arena->ctx);
    MlcMemoryFile file = {VOCABULARY_FILE, words};
    MlcFolder folder = {"the rows", &file, 1};
    MlcSubwordBuilder builder;
    if (!mlc_start_subwords(&builder, writer, &scratch) ||
        !open_file(&builder, &folder, VOCABULARY_FILE))
        return false;
    builder.rules->splitter = MLC_SPLIT_BERT;
    for (size_t i = 0; i < MLC_COUNT_OF(steps); i++) {
        if (!mlc_add_normal_step(&builder, (MlcNormalStep){.kind = steps[i]}))
            return false;
    }
    return read_lines(&builder) && define_special_tokens(&builder, NULL) &&
           mlc_finish_subwords(&builder);
}
