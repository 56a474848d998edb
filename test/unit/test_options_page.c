/* Keeps the tables in docs/options.md equal to the option tables. */
#include "methods/linear/options.h"
#include "methods/method.h"
#include "methods/registry.h"
#include "methods/xtransformer/options.h"
#include "model/options.h"
#include "harness.h"

#define PAGE "docs/options.md"
#define REWRITE "MLCSEQ_REWRITE_DOCS"
#define TABLE_START "<!-- table: "
#define TABLE_END "<!-- end of table -->"

/* values is the struct that the option's table describes. */
static const char *show_value(MlcArena *arena, const MlcOption *option, const void *values)
{
    const void *field = (const char *)values + option->offset;
    switch (option->type) {
    case MLC_OPTION_INTEGER:
        return format_text(arena, "%lld", (long long)*(const int64_t *)field);
    case MLC_OPTION_NUMBER:
        return format_text(arena, "%.10g", *(const double *)field);
    case MLC_OPTION_BOOLEAN:
        return *(const bool *)field ? "true" : "false";
    case MLC_OPTION_CHOICE:
        return format_text(arena, "\"%s\"", option->choices[*(const int *)field]);
    default:
        return "none";
    }
}

static void write_options(MlcArena *arena, FILE *page, MlcOptionGroup group)
{
    mlc_default_options(group);
    fputs("| option | accepts | default | meaning |\n|---|---|---|---|\n", page);
    for (const MlcOption *option = group.table; option->name; option++) {
        char accepted[256];
        mlc_describe_option(option, accepted, sizeof(accepted));
        assert_that(option->help, "option \"%s\" has no help", option->name);
        fprintf(page, "| `%s` | %s | %s | %s |\n", option->name, accepted,
                show_value(arena, option, group.values), option->help);
    }
}

/* Each effort, with few labels and with more. */
enum {
    PRESETS = 2 * (MLC_EFFORT_BEST + 1)
};

/* by_preset is an array of the structs that the table describes. */
static void write_differences(MlcArena *arena, FILE *page, const MlcOption *table,
                              const void *by_preset, size_t struct_bytes, size_t presets)
{
    for (const MlcOption *option = table; option->name; option++) {
        const char *cells = "", *first = show_value(arena, option, by_preset);
        bool differs = false;
        for (size_t i = 0; i < presets; i++) {
            const char *value =
                show_value(arena, option, (const char *)by_preset + i * struct_bytes);
            cells = format_text(arena, "%s %s |", cells, value);
            differs |= strcmp(value, first) != 0;
        }
        if (differs)
            fprintf(page, "| `%s` |%s\n", option->name, cells);
        /* The first option is effort itself, so its row is the heading. */
        if (option == mlc_linear_options)
            fprintf(page,
                    "|---|---|---|---|---|---|---|\n| labels | up to %d | more | up to %d | more | "
                    "up to %d | more |\n",
                    MLC_FEW_LABELS, MLC_FEW_LABELS, MLC_FEW_LABELS);
    }
}

static void write_efforts(MlcArena *arena, FILE *page)
{
    MlcLinearOptions own[PRESETS];
    MlcTrainOptions shared[PRESETS];
    for (int i = 0; i < PRESETS; i++) {
        MlcOptionGroup groups[] = {{mlc_linear_options, &own[i]}, {mlc_train_options, &shared[i]}};
        mlc_default_options(groups[0]);
        mlc_default_options(groups[1]);
        own[i].effort = (MlcEffort)(i / 2);
        const char *preset = mlc_linear_preset(&own[i], (uint32_t)(MLC_FEW_LABELS + i % 2));
        assert_ok(arena->ctx, mlc_parse_options(arena, preset, groups, MLC_COUNT_OF(groups)));
    }
    write_differences(arena, page, mlc_linear_options, own, sizeof(*own), PRESETS);
    write_differences(arena, page, mlc_train_options, shared, sizeof(*shared), PRESETS);
}

static void write_xtransformer_presets(MlcArena *arena, FILE *page)
{
    MlcXtOptions own[4];
    MlcTrainOptions shared[MLC_COUNT_OF(own) + 1]; /* the last keeps every method's defaults */
    mlc_default_options((MlcOptionGroup){mlc_train_options, &shared[MLC_COUNT_OF(own)]});
    for (size_t i = 0; i < MLC_COUNT_OF(own); i++) {
        MlcOptionGroup groups[] = {{mlc_xt_options, &own[i]}, {mlc_train_options, &shared[i]}};
        mlc_default_options(groups[0]);
        mlc_default_options(groups[1]);
        own[i].pretrained = i < 2 ? "" : NULL;
        const char *preset = mlc_xt_preset(&own[i], (uint32_t)(MLC_FEW_LABELS + i % 2));
        assert_ok(arena->ctx, mlc_parse_options(arena, preset, groups, MLC_COUNT_OF(groups)));
    }
    fprintf(page,
            "| option | pretrained, up to %d labels | pretrained, more | from scratch, up to %d | "
            "from scratch, more |\n|---|---|---|---|---|\n",
            MLC_FEW_LABELS, MLC_FEW_LABELS);
    write_differences(arena, page, mlc_xt_options, own, sizeof(*own), MLC_COUNT_OF(own));
    fputs("\n| training option | xtransformer | most methods |\n|---|---|---|\n", page);
    write_differences(arena, page, mlc_train_options, &shared[MLC_COUNT_OF(own) - 1],
                      sizeof(*shared), 2);
}

/* A member's defaults are the model's, so this table has no such column. */
static void write_member_options(FILE *page)
{
    fputs("| option | accepts | meaning |\n|---|---|---|\n", page);
    for (const MlcOption *option = mlc_member_options; option->name; option++) {
        char accepted[256];
        mlc_describe_option(option, accepted, sizeof(accepted));
        fprintf(page, "| `%s` | %s | %s |\n", option->name, accepted, option->help);
    }
}

static void write_table(MlcArena *arena, FILE *page, const char *name)
{
    MlcTrainOptions training;
    const MlcMethod *method = mlc_find_method(name);
    MlcGivenCallOptions call;
    MlcEvaluateOptions evaluation;
    if (strcmp(name, "training") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_train_options, &training});
    else if (method)
        write_options(arena, page,
                      (MlcOptionGroup){method->options, NEW(arena, char, method->options_bytes)});
    else if (strcmp(name, "call") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_call_options, &call});
    else if (strcmp(name, "evaluation") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_evaluate_options, &evaluation});
    else if (strcmp(name, "member") == 0)
        write_member_options(page);
    else if (strcmp(name, "effort") == 0)
        write_efforts(arena, page);
    else if (strcmp(name, "xtransformer_presets") == 0)
        write_xtransformer_presets(arena, page);
    else
        fail_at(__FILE__, __LINE__, PAGE " asks for the unknown table \"%s\"", name);
}

#define MAX_PAGE_BYTES 100000

static const char *read_page(MlcArena *arena)
{
    char *text = NEW(arena, char, MAX_PAGE_BYTES);
    FILE *file = fopen(PAGE, "r");
    assert_that(file, "cannot read " PAGE "; run this from the repository's root");
    size_t length = fread(text, 1, MAX_PAGE_BYTES - 1, file);
    fclose(file);
    assert_in_range(length, 1, MAX_PAGE_BYTES - 2);
    return text;
}

/* Copies the prose, and replaces what lies between each pair of marks. */
static const char *refresh_page(MlcArena *arena, const char *rest)
{
    char *text = NEW(arena, char, MAX_PAGE_BYTES);
    FILE *page = fmemopen(text, MAX_PAGE_BYTES - 1, "w");
    assert_that(page && strstr(rest, TABLE_START), PAGE " has no table");
    for (const char *mark; (mark = strstr(rest, TABLE_START));) {
        char name[32];
        assert_int_equal(sscanf(mark, TABLE_START "%31s", name), 1);
        fprintf(page, "%.*s" TABLE_START "%s -->\n\n", (int)(mark - rest), rest, name);
        write_table(arena, page, name);
        fputc('\n', page);
        rest = strstr(mark, TABLE_END);
        assert_that(rest, "the table \"%s\" has no end mark", name);
    }
    fputs(rest, page);
    fclose(page);
    return text;
}

static void the_page_matches_the_tables(void **state)
{
    const char *fresh = refresh_page(*state, read_page(*state));
    for (const MlcMethod *const *method = mlc_methods; *method; method++) {
        const char *mark = format_text(*state, TABLE_START "%s ", (*method)->name);
        assert_that(!(*method)->fit || strstr(fresh, mark), PAGE " lacks \"%s\"", mark);
    }
    if (getenv(REWRITE)) { // NOLINT(concurrency-mt-unsafe): this program has one thread
        FILE *file = fopen(PAGE, "w");
        assert_that(file, "cannot write " PAGE);
        fputs(fresh, file);
        fclose(file);
    }
    assert_that(strcmp(read_page(*state), fresh) == 0,
                PAGE " is stale. Run: " REWRITE "=1 make test-unit TESTS=options_page");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_page_matches_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
