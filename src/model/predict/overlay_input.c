#include "model/predict/overlay_input.h"

#include "labels/finder.h"
#include "labels/lookalikes.h"
#include "model/predict/open_model.h"
#include "text/words.h"

/* So many of a model's labels show how its paths are written. */
#define STYLE_SAMPLE 64

bool mlc_example_key(MlcContext *ctx, MlcText body, uint64_t *key)
{
    MLC_SCRATCH(scratch, ctx);
    MlcTokens words = {.arena = &scratch};
    MlcBytes buffer = {0};
    if (!mlc_input_text(&scratch, &(MlcInput){.body = body}, MLC_MAX_CHARS, false, &buffer,
                        &body) ||
        !mlc_read_words(&words, body))
        return false;
    *key = words.list.count > 0 ? mlc_exact_key(&words) : 0;
    return true;
}

/* One whose tidier writes a new path as the model's own are written. */
static MlcLabelFinder finder_for(MlcArena *arena, const MlcDictionary *dictionary)
{
    MlcLabelFinder finder = mlc_label_finder(arena, dictionary);
    MlcText separator = dictionary->path_separator;
    MlcStyleVotes votes = {0};
    if (separator.length == 0)
        return finder;
    for (uint32_t label = 0; label < dictionary->count;
         label += dictionary->count / STYLE_SAMPLE + 1)
        mlc_vote_on_style(separator, mlc_dictionary_label(dictionary, label), 1, &votes);
    finder.tidier.style = mlc_elect_style(separator, votes);
    return finder;
}

static const MlcRelabelling *relabelling_of(MlcRelabellings relabellings, MlcText label)
{
    for (size_t i = 0; i < relabellings.count; i++) {
        if (mlc_text_compare(relabellings.items[i].label, label) == 0)
            return &relabellings.items[i];
    }
    return NULL;
}

typedef struct Preparer {
    const MlcModel *model;
    MlcLabelFinder finder;
    MlcLabelSet labels, retired;
    bool is_string; /* the labels were given as one */
} Preparer;

/* MLC_NO_ID unless exactly one label has that name, or one that looks like it. */
static uint32_t label_named(const MlcDictionary *dictionary, MlcText name)
{
    uint64_t key = mlc_lookalike_key(name);
    uint32_t found = MLC_NO_ID;
    for (uint32_t label = 0; dictionary->name_starts && label < dictionary->count; label++) {
        MlcText own = mlc_dictionary_name(dictionary, label);
        if (own.length == 0 || mlc_lookalike_key(own) != key)
            continue;
        if (found != MLC_NO_ID)
            return MLC_NO_ID;
        found = label;
    }
    return found;
}

/* A training would not take either for the labels that were meant, so an example must not. */
static bool check_new_label(const Preparer *preparer, MlcText label)
{
    MlcContext *ctx = preparer->labels.arena->ctx;
    const MlcDictionary *dictionary = &preparer->model->dictionary;
    uint32_t named = label_named(dictionary, label);
    if (named != MLC_NO_ID)
        return MLC_FAIL(ctx, MLC_BAD_DATA, "Give the label, and not its name.",
                        "\"%.*s\" is no label, but the name of label \"%.*s\"", MLC_QUOTE(label),
                        MLC_QUOTE(mlc_dictionary_label(dictionary, named)));
    if (preparer->is_string && mlc_joins_known_labels(dictionary, label))
        return MLC_FAIL(
            ctx, MLC_BAD_DATA, "Write a list as {a,b}, or train with the option label_separator.",
            "\"%.*s\" joins several labels, but is not read as a list", MLC_QUOTE(label));
    return true;
}

static bool take_label(void *context, MlcText label)
{
    Preparer *preparer = context;
    MlcFoundLabel found;
    uint32_t id;
    if (!mlc_find_label(&preparer->finder, label, &found))
        return false;
    if (found.is_retired)
        return mlc_label_set_add(&preparer->retired, label, &id);
    if (found.lookalike != MLC_NO_ID &&
        !mlc_mention_lookalike(&preparer->finder, found.tidy, found.lookalike))
        return false;
    if (found.label == MLC_NO_ID && found.lookalike == MLC_NO_ID &&
        !check_new_label(preparer, label))
        return false;
    label = found.label == MLC_NO_ID ? found.tidy : mlc_model_label(preparer->model, found.label);
    return label.length == 0 || (mlc_check_label_length(preparer->labels.arena->ctx, label) &&
                                 mlc_label_set_add(&preparer->labels, label, &id));
}

/* A label that the model could not take on would fail every later prediction. */
static bool check_depth(MlcContext *ctx, const MlcDictionary *dictionary, MlcText label)
{
    MlcText step, path = dictionary->path_separator.length > 0 ? label : (MlcText){0};
    for (int depth = 0; path.length > 0; depth++) {
        if (depth == MLC_MAX_DEPTH / 2 && mlc_dictionary_find(dictionary, label) == MLC_NO_ID)
            return MLC_FAIL(ctx, MLC_TOO_LARGE, "Train with it instead.",
                            "the new label \"%.*s\" is more than %d levels deep", MLC_QUOTE(label),
                            MLC_MAX_DEPTH / 2);
        path = mlc_path_parent(dictionary->path_separator, path, &step);
    }
    return true;
}

bool mlc_model_prepare_example(MlcModel *model, MlcArena *arena, const MlcRow *row,
                               const char *separator, MlcPreparedExample *prepared)
{
    MlcContext *ctx = arena->ctx;
    const MlcDictionary *dictionary = &model->dictionary;
    MlcText body;
    *prepared = (MlcPreparedExample){.example.body = row->input.body};
    if (!mlc_model_check_labels(model, ctx) ||
        !mlc_example_key(ctx, row->input.body, &prepared->key))
        return false;
    if (prepared->key == 0)
        return MLC_FAIL(ctx, MLC_BAD_DATA, "An example needs a text with a word.",
                        "the text \"%.*s\" has nothing to learn from",
                        MLC_QUOTE(mlc_quotable(row->input.body)));

    Preparer preparer = {model,
                         finder_for(arena, dictionary),
                         {.arena = arena},
                         {.arena = arena},
                         row->label_form == MLC_LABELS_STRING};
    MlcLabelReader reader = {.arena = arena,
                             .separator = separator,
                             .path_separator = dictionary->path_separator,
                             .known = dictionary};
    if (!mlc_visit_labels(&reader, row, take_label, &preparer) ||
        !mlc_finish_reading_labels(&reader))
        return false;
    prepared->example.labels = preparer.labels.labels.items;
    prepared->example.label_count = preparer.labels.labels.count;
    for (size_t i = 0; i < preparer.labels.labels.count; i++) {
        if (!check_depth(ctx, dictionary, preparer.labels.labels.items[i]))
            return false;
    }
    if (preparer.retired.labels.count > 0)
        prepared->retired = preparer.retired.labels.items[0];
    return mlc_model_input_text(model, &row->input, &body) &&
           mlc_encode_example(model, arena, body, &prepared->example.encoding);
}

typedef struct Planner {
    const MlcModel *model;
    MlcArena *arena;
    MlcLabelFinder finder;
    MlcRelabellings before;
    MlcRelabelPlan *plan;
} Planner;

/* By a relabelling, or else by the taxonomy. */
static bool is_former(const Planner *planner, MlcText label, MlcRelabelling *former)
{
    const MlcDictionary *dictionary = &planner->model->dictionary;
    const MlcRelabelling *own = relabelling_of(planner->before, label);
    uint32_t place = dictionary->former && mlc_dictionary_find(dictionary, label) == MLC_NO_ID
                         ? mlc_dictionary_find(&dictionary->former->names, label)
                         : MLC_NO_ID;
    if (!own && place == MLC_NO_ID)
        return false;
    *former = own ? *own : mlc_former_label(dictionary, place);
    return true;
}

/* As the model or a relabelling spells it, or else tidy. The result lives in the arena. */
static bool spell(Planner *planner, MlcText given, MlcText *label)
{
    MlcArena *arena = planner->arena;
    MlcUnicodeBuffer buffer = {0};
    MlcTidier tidier = {.arena = arena, .style = planner->finder.tidier.style};
    MlcFoundLabel found;
    MlcRelabelling former;
    if (!mlc_clean_label(arena, given, &buffer, label))
        return false;
    if (is_former(planner, *label, &former))
        return true;
    if (!mlc_find_label(&planner->finder, *label, &found) ||
        !mlc_tidy_label(&tidier, *label, label))
        return false;
    if (found.label != MLC_NO_ID && !is_former(planner, *label, &former))
        *label = mlc_model_label(planner->model, found.label);
    return label->length > 0 ||
           MLC_FAIL(arena->ctx, MLC_BAD_OPTION, "To retire a label, give NULL as the new one.",
                    "a label cannot be blank");
}

static bool refuse_former(const Planner *planner, const MlcRelabelling *former)
{
    MlcContext *ctx = planner->arena->ctx;
    const char *hint =
        relabelling_of(planner->before, former->label)
            ? "To use that name again, first give it as both arguments of mlc_relabel."
            : "To use that name again, train without its replaced_by in the taxonomy.";
    if (former->new_label.length == 0)
        return MLC_FAIL(ctx, MLC_BAD_OPTION, hint, "label \"%.*s\" has been retired",
                        MLC_QUOTE(former->label));
    return MLC_FAIL(ctx, MLC_BAD_OPTION, hint, "label \"%.*s\" has become \"%.*s\"",
                    MLC_QUOTE(former->label), MLC_QUOTE(former->new_label));
}

/* Rows may still carry a former name, so only the label that had it can take it back. */
static bool add_change(Planner *planner, MlcText label, MlcText new_label)
{
    MlcRelabelling former;
    if (is_former(planner, new_label, &former) && mlc_text_compare(former.new_label, label) != 0)
        return refuse_former(planner, &former);
    bool is_rename =
        new_label.length > 0 && mlc_model_find_label(planner->model, new_label) == MLC_NO_ID;
    return mlc_add_relabelling(planner->arena, &planner->plan->changes,
                               (MlcRelabelling){label, new_label, is_rename});
}

static bool is_under_path(const MlcDictionary *dictionary, MlcText label, MlcText path)
{
    MlcText step;
    while (dictionary->path_separator.length > 0 && label.length > path.length) {
        label = mlc_path_parent(dictionary->path_separator, label, &step);
        if (mlc_text_compare(label, path) == 0)
            return true;
    }
    return false;
}

/* The paths under a path have its name in theirs. */
static bool move_paths(Planner *planner, MlcText path, MlcText new_path)
{
    const MlcDictionary *dictionary = &planner->model->dictionary;
    MlcContext *ctx = planner->arena->ctx;
    MlcBytes name = {0};
    if (is_under_path(dictionary, new_path, path))
        return MLC_FAIL(ctx, MLC_BAD_OPTION, "Relabel the paths under it one by one.",
                        "label \"%.*s\" cannot move under itself", MLC_QUOTE(path));
    for (uint32_t id = 0; id < dictionary->count; id++) {
        MlcText label = mlc_dictionary_label(dictionary, id);
        if (!is_under_path(dictionary, label, path))
            continue;
        name.count = 0;
        if (!mlc_poll(ctx) || !mlc_append_text(planner->arena, &name, new_path) ||
            !mlc_append_text(planner->arena, &name,
                             (MlcText){label.bytes + path.length, label.length - path.length}) ||
            !add_change(planner, label, (MlcText){(const char *)name.items, name.count}))
            return false;
    }
    return true;
}

/* The earlier relabellings follow the changes, so that no name is both former and current. */
static bool join_changes(const Planner *planner)
{
    MlcRelabelPlan *plan = planner->plan;
    MlcRelabellings changes = {plan->changes.items, plan->changes.count};
    for (size_t i = 0; i < planner->before.count + changes.count; i++) {
        bool is_earlier = i < planner->before.count;
        MlcRelabelling kept =
            is_earlier ? planner->before.items[i] : changes.items[i - planner->before.count];
        const MlcRelabelling *next = is_earlier ? relabelling_of(changes, kept.new_label) : NULL;
        if (next)
            kept = (MlcRelabelling){kept.label, next->new_label, kept.is_rename && next->is_rename};
        bool is_undone = mlc_text_compare(kept.label, kept.new_label) == 0 ||
                         (is_earlier && relabelling_of(changes, kept.label));
        if (!mlc_poll(planner->arena->ctx) ||
            (!is_undone && !mlc_add_relabelling(planner->arena, &plan->all, kept)))
            return false;
    }
    return true;
}

static bool plan_changes(Planner *planner, MlcText label, MlcText new_label)
{
    MlcContext *ctx = planner->arena->ctx;
    MlcRelabelPlan *plan = planner->plan;
    MlcRelabelling former;
    bool is_current = !is_former(planner, label, &former);
    bool is_relabelled = relabelling_of(planner->before, label) != NULL;
    bool is_own_name = mlc_text_compare(label, new_label) == 0;
    uint32_t id;
    /* A relabelling can only be undone. The taxonomy's replacement can only be overruled. */
    if (!is_current && is_relabelled != is_own_name)
        return refuse_former(planner, &former);
    if (is_current && !mlc_require_label(ctx, &planner->model->dictionary, label, &id))
        return false;
    plan->kind = MLC_RESTORED;
    if (is_own_name)
        return mlc_add_relabelling(planner->arena, &plan->changes,
                                   (MlcRelabelling){label, label, true});
    if (!add_change(planner, label, new_label))
        return false;
    plan->kind = new_label.length == 0              ? MLC_RETIRED
                 : plan->changes.items[0].is_rename ? MLC_RENAMED
                                                    : MLC_MERGED;
    return plan->kind == MLC_RETIRED || move_paths(planner, label, new_label);
}

bool mlc_model_plan_relabel(const MlcModel *model, MlcArena *arena, MlcText label,
                            const MlcText *new_label, MlcRelabelPlan *plan)
{
    Planner planner = {model, arena, finder_for(arena, &model->dictionary),
                       mlc_model_relabellings(model), plan};
    MlcText target = {0};
    *plan = (MlcRelabelPlan){0};
    if (!mlc_model_check_labels(model, arena->ctx) || !spell(&planner, label, &label) ||
        (new_label && !spell(&planner, *new_label, &target)) ||
        !plan_changes(&planner, label, target) || !join_changes(&planner))
        return false;

    /* It may make the hierarchy too deep. */
    MLC_SCRATCH(scratch, arena->ctx);
    MlcRelabelled result;
    return mlc_relabel(&scratch, &model->stored.dictionary, &model->stored.hierarchy,
                       (MlcRelabellings){plan->all.items, plan->all.count}, NULL, 0, &result);
}
