/* Keeps the tables in docs/options.md equal to the option tables. */
#include "harness.h"
#include "methods/linear/options.h"
#include "model/options.h"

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

static void write_efforts(MlcArena *arena, FILE *page)
{
    MlcLinearOptions efforts[MLC_EFFORT_BEST + 1];
    for (MlcEffort effort = 0; effort <= MLC_EFFORT_BEST; effort++) {
        MlcTrainOptions shared;
        MlcOptionGroup groups[] = {{mlc_linear_options, &efforts[effort]},
                                   {mlc_train_options, &shared}};
        mlc_default_options(groups[0]);
        efforts[effort].effort = effort;
        assert_ok(arena->run, mlc_parse_options(arena, mlc_linear_preset(&efforts[effort]), groups,
                                                MLC_COUNT_OF(groups)));
    }
    /* The first option is effort itself, so its row is the heading. */
    for (const MlcOption *option = mlc_linear_options; option->name; option++) {
        const char *fast = show_value(arena, option, &efforts[MLC_EFFORT_FAST]);
        const char *balanced = show_value(arena, option, &efforts[MLC_EFFORT_BALANCED]);
        const char *best = show_value(arena, option, &efforts[MLC_EFFORT_BEST]);
        if (strcmp(fast, balanced) != 0 || strcmp(balanced, best) != 0)
            fprintf(page, "| `%s` | %s | %s | %s |\n", option->name, fast, balanced, best);
        if (option == mlc_linear_options)
            fputs("|---|---|---|---|\n", page);
    }
}

static void write_table(MlcArena *arena, FILE *page, const char *name)
{
    MlcTrainOptions training;
    MlcLinearOptions linear;
    MlcGivenCallOptions call;
    MlcEvaluateOptions evaluation;
    if (strcmp(name, "training") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_train_options, &training});
    else if (strcmp(name, "linear") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_linear_options, &linear});
    else if (strcmp(name, "call") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_call_options, &call});
    else if (strcmp(name, "evaluation") == 0)
        write_options(arena, page, (MlcOptionGroup){mlc_evaluate_options, &evaluation});
    else if (strcmp(name, "effort") == 0)
        write_efforts(arena, page);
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
