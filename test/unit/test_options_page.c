/*
 * Keeps the tables in docs/options.md equal to the option tables. A table's mark names the groups
 * of options that it describes, such as "linear xtransformer". The page chooses the options and
 * their order by the first cell of each row, and this program fills in the other cells.
 */
#include "methods/linear/options.h"
#include "methods/method.h"
#include "model/registry.h"
#include "model/review/review.h"
#include "methods/xtransformer/options.h"
#include "model/options.h"
#include "harness.h"

#define PAGE "docs/options.md"
#define REWRITE "MLCSEQ_REWRITE_DOCS"
#define TABLE_START "<!-- table: "
#define TABLE_END "<!-- end of table -->"
#define ROW_START "\n| `"

enum {
    MAX_GROUPS = 16,
    MAX_OPTIONS = 128,
    MAX_NAME_BYTES = 32
};

/* The options of training, of a call or of one method. */
typedef struct Group {
    const char *name;
    const MlcOption *table;
    void *defaults;        /* NULL for a member, whose defaults are the model's */
    int rows[MAX_OPTIONS]; /* how many rows of the page describe each option */
} Group;

typedef struct Groups {
    Group items[MAX_GROUPS];
    size_t count;
} Groups;

/* The groups that one table describes. */
typedef struct Columns {
    Group *groups[MAX_GROUPS];
    size_t count;
} Columns;

static void add_group(MlcArena *arena, Groups *groups, const char *name, const MlcOption *table,
                      size_t struct_bytes)
{
    assert_true(groups->count < MAX_GROUPS);
    Group *group = &groups->items[groups->count++];
    *group = (Group){.name = name, .table = table};
    if (struct_bytes > 0) {
        group->defaults = NEW(arena, char, struct_bytes);
        mlc_default_options((MlcOptionGroup){table, group->defaults});
    }
}

static Groups *list_groups(MlcArena *arena)
{
    Groups *groups = NEW(arena, Groups, 1);
    add_group(arena, groups, "training", mlc_train_options, sizeof(MlcTrainOptions));
    add_group(arena, groups, "member", mlc_member_options, 0);
    add_group(arena, groups, "call", mlc_call_options, sizeof(MlcGivenCallOptions));
    add_group(arena, groups, "evaluation", mlc_evaluate_options, sizeof(MlcEvaluateOptions));
    add_group(arena, groups, "classify", mlc_classify_options, sizeof(MlcClassifyOptions));
    add_group(arena, groups, "review", mlc_review_options, sizeof(MlcReviewOptions));
    for (const MlcMethod *const *method = mlc_methods; *method; method++) {
        if ((*method)->fit)
            add_group(arena, groups, (*method)->name, (*method)->options, (*method)->options_bytes);
    }
    return groups;
}

static Group *find_group(Groups *groups, const char *name)
{
    size_t i = 0;
    while (i < groups->count && strcmp(groups->items[i].name, name) != 0)
        i++;
    assert_that(i < groups->count, PAGE " asks for the unknown table \"%s\"", name);
    return &groups->items[i];
}

/* Also counts the row that asks for it. */
static const MlcOption *find_option(Group *group, const char *name)
{
    size_t i = 0;
    while (group->table[i].name && strcmp(group->table[i].name, name) != 0)
        i++;
    assert_that(group->table[i].name, "%s has no option \"%s\"", group->name, name);
    assert_that(group->table[i].help, "option \"%s\" has no help", name);
    assert_true(i < MAX_OPTIONS);
    group->rows[i]++;
    return &group->table[i];
}

/* values is the struct that the option's table describes. */
static const char *show_value(MlcArena *arena, const MlcOption *option, const void *values)
{
    const void *field = (const char *)values + option->offset;
    switch (option->type) {
    case MLC_OPTION_INTEGER:
        if ((double)*(const int64_t *)field < option->min)
            return "none";
        return format_text(arena, "%lld", (long long)*(const int64_t *)field);
    case MLC_OPTION_NUMBER:
        if (*(const double *)field < option->min)
            return "none";
        return format_text(arena, "%.10g", *(const double *)field);
    case MLC_OPTION_BOOLEAN:
        return *(const bool *)field ? "true" : "false";
    case MLC_OPTION_CHOICE:
        return format_text(arena, "\"%s\"", option->choices[*(const int *)field]);
    default:
        return "none";
    }
}

static const char *show_accepted(MlcArena *arena, const MlcOption *option)
{
    if (option->type == MLC_OPTION_INTEGER || option->type == MLC_OPTION_NUMBER)
        return format_text(arena, "%.10g to %.10g", option->min, option->max);
    if (option->type == MLC_OPTION_STRING)
        return "a string";
    char accepted[256];
    mlc_describe_option(option, accepted, sizeof(accepted));
    return format_text(arena, "%s", accepted);
}

static void write_heading(FILE *page, const Columns *columns)
{
    size_t defaults = columns->groups[0]->defaults ? columns->count : 0;
    fputs("| option | accepts |", page);
    for (size_t i = 0; i < defaults; i++)
        fprintf(page, " %s |", defaults == 1 ? "default" : columns->groups[i]->name);
    fputs(" meaning |\n|---|---|---|", page);
    for (size_t i = 0; i < defaults; i++)
        fputs("---|", page);
    fputc('\n', page);
}

/* Groups that share a row may differ only in their defaults. */
static void write_row(MlcArena *arena, FILE *page, const Columns *columns, const char *name)
{
    const MlcOption *first = find_option(columns->groups[0], name);
    const char *accepted = show_accepted(arena, first);
    fprintf(page, "| `%s` | %s |", name, accepted);
    for (size_t i = 0; i < columns->count; i++) {
        Group *group = columns->groups[i];
        const MlcOption *option = i == 0 ? first : find_option(group, name);
        assert_that(strcmp(option->help, first->help) == 0 &&
                        strcmp(show_accepted(arena, option), accepted) == 0,
                    "option \"%s\" of %s has other help or values, so it cannot share a row", name,
                    group->name);
        if (group->defaults)
            fprintf(page, " %s |", show_value(arena, option, group->defaults));
    }
    fprintf(page, " %s |\n", first->help);
}

static void write_options(MlcArena *arena, FILE *page, Groups *groups, const char *mark,
                          const char *old_table)
{
    Columns columns = {0};
    char name[MAX_NAME_BYTES];
    for (int used; sscanf(mark, "%31s%n", name, &used) == 1; mark += used) {
        assert_true(columns.count < MAX_GROUPS);
        columns.groups[columns.count++] = find_group(groups, name);
    }
    assert_that(columns.count > 0, PAGE " has a table without a name");
    write_heading(page, &columns);
    for (const char *row = old_table; (row = strstr(row, ROW_START)); row++) {
        assert_int_equal(sscanf(row + strlen(ROW_START), "%31[^`]", name), 1);
        write_row(arena, page, &columns, name);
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

static void apply_presets(MlcArena *arena, MlcPresets presets, MlcOptionGroup groups[2])
{
    for (size_t i = 0; i < MLC_COUNT_OF(presets.layers); i++)
        assert_ok(arena->ctx, mlc_parse_options(arena, presets.layers[i], groups, 2));
}

/* With enough rows to prune. */
static void write_efforts(MlcArena *arena, FILE *page)
{
    MlcLinearOptions own[PRESETS];
    MlcTrainOptions shared[PRESETS];
    for (int i = 0; i < PRESETS; i++) {
        MlcOptionGroup groups[] = {{mlc_linear_options, &own[i]}, {mlc_train_options, &shared[i]}};
        mlc_default_options(groups[0]);
        mlc_default_options(groups[1]);
        own[i].effort = (MlcEffort)(i / 2);
        MlcDataSize size = {MLC_FEW_ROWS, (uint32_t)(MLC_FEW_LABELS + i % 2), false, 0};
        apply_presets(arena, mlc_linear_preset(&own[i], size), groups);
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
        MlcDataSize size = {MLC_FEW_ROWS, (uint32_t)(MLC_FEW_LABELS + i % 2), false, 0};
        apply_presets(arena, mlc_xt_preset(&own[i], size), groups);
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

static void write_table(MlcArena *arena, FILE *page, Groups *groups, const char *mark,
                        const char *old_table)
{
    if (strcmp(mark, "effort") == 0)
        write_efforts(arena, page);
    else if (strcmp(mark, "xtransformer_presets") == 0)
        write_xtransformer_presets(arena, page);
    else
        write_options(arena, page, groups, mark, old_table);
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
static const char *refresh_page(MlcArena *arena, Groups *groups, const char *rest)
{
    char *text = NEW(arena, char, MAX_PAGE_BYTES);
    FILE *page = fmemopen(text, MAX_PAGE_BYTES - 1, "w");
    assert_that(page && strstr(rest, TABLE_START), PAGE " has no table");
    for (const char *start; (start = strstr(rest, TABLE_START));) {
        start += strlen(TABLE_START);
        const char *mark_end = strstr(start, " -->"), *end = strstr(start, TABLE_END);
        assert_that(mark_end && end && mark_end < end, "the table \"%.20s\" has no end", start);
        const char *mark = format_text(arena, "%.*s", (int)(mark_end - start), start);
        fprintf(page, "%.*s -->\n\n", (int)(mark_end - rest), rest);
        write_table(arena, page, groups, mark,
                    format_text(arena, "%.*s", (int)(end - mark_end), mark_end));
        fputc('\n', page);
        rest = end;
    }
    fputs(rest, page);
    fclose(page);
    return text;
}

static void assert_each_option_has_one_row(const Group *group)
{
    for (size_t i = 0; i < MAX_OPTIONS && group->table[i].name; i++)
        assert_that(group->rows[i] == 1, PAGE " needs one row \"| `%s` |\" for %s, and has %d",
                    group->table[i].name, group->name, group->rows[i]);
}

static void the_page_matches_the_tables(void **state)
{
    Groups *groups = list_groups(*state);
    const char *fresh = refresh_page(*state, groups, read_page(*state));
    for (size_t i = 0; i < groups->count; i++)
        assert_each_option_has_one_row(&groups->items[i]);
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
