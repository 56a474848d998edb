#include "pg/support/server.h"

#include "pg/tagger/options.h"

static const char *const on_error_names[] = {"warn", "fail", NULL};

#define TAG(field, kind) MLC_OPTION(TagOptions, field, kind)
static const MlcOption tag_options[] = {
    {TAG(k, INTEGER), .min = 1, .max = PG_INT32_MAX,
     .help = "Writes the k best labels, in place of as many as fit."},
    {TAG(mode, CHOICE), .choices = tag_mode_names,
     .help = "Whether the statement itself tags a row, or a background worker does."},
    {TAG(overwrite, BOOLEAN), .help = "Whether a new text replaces anyone's tags, or nobody's."},
    {TAG(when, STRING), .help = "A condition that a row must meet to be tagged."},
    {TAG(on_error, CHOICE), .initial = ON_ERROR_WARN, .choices = on_error_names,
     .help = "Whether a row that cannot be tagged gives a warning or an error."},
    {TAG(fallback, STRINGS), .help = "What a scalar column gets if no label is sure."},
    {TAG(score_column, STRING), .help = "The column that gets a scalar tag's score."},
    {0},
};

#define BACKFILL(field, kind) MLC_OPTION(BackfillOptions, field, kind)
static const MlcOption backfill_options[] = {
    {BACKFILL(batch_size, INTEGER), .initial = 1000, .min = 1, .max = 1000000,
     .help = "The most rows that one transaction tags."},
    {BACKFILL(overwrite, BOOLEAN), .help = "Whether to replace anyone's tags, or nobody's."},
    {0},
};

/* Read again with the other default, a false that was given stays false. */
static Overwrite overwrite_option(Core *core, const char *json, bool is_true)
{
    static const MlcOption only[] = {{.name = "overwrite", .type = MLC_OPTION_BOOLEAN}, {0}};
    if (is_true)
        return OVERWRITE_ALL;
    bool is_absent = true;
    core_check(core, mlc_peek_options(&core->arena, json, (MlcOptionGroup){only, &is_absent}));
    return is_absent ? OVERWRITE_OWN : OVERWRITE_NONE;
}

TagOptions parse_tag_options(Core *core, const char *json, const Tagger *tagger)
{
    TagOptions options;
    MlcOptionGroup groups[] = {{tag_options, &options}, {mlc_call_options, &options.call}};
    for (size_t i = 0; i < lengthof(groups); i++)
        mlc_default_options(groups[i]);
    options.mode = tagger->mode;
    core_check(core, mlc_parse_options(&core->arena, json, groups, lengthof(groups)));
    options.replaces = overwrite_option(core, json, options.overwrite);
    return options;
}

BackfillOptions parse_backfill_options(const char *json)
{
    BackfillOptions options;
    MlcOptionGroup group = {backfill_options, &options};
    mlc_default_options(group);
    Core *core = core_create();
    core_check(core, mlc_parse_options(&core->arena, json, &group, 1));
    options.replaces = overwrite_option(core, json, options.overwrite);
    return options;
}
