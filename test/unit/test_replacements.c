/* A taxonomy's replacements and names, beside the user's own relabellings. */
#include "labels/finder.h"
#include "model/predict/label_name.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"
#include "topics.h"

#define RELABEL(from, to, renames) ((MlcRelabelling){mlc_text(from), mlc_text(to), renames})

/* "older" has become "old", which has become "new". */
static bool try_replacing(MlcArena *arena, const MlcRelabelling *own, MlcTrained *trained)
{
    static const char *const taxa[][3] = {{"older", "Older", "old"},
                                          {"old", "Old", "new"},
                                          {"new", "New", ""},
                                          {"other", "Other", ""}};
    MlcTrainer *trainer = mlc_trainer_create(arena, NULL, "{\"threads\": 1}");
    for (size_t i = 0; trainer && i < MLC_COUNT_OF(taxa); i++) {
        MlcText name = mlc_text(taxa[i][1]);
        MlcTaxon taxon = {mlc_text(taxa[i][0]),
                          mlc_text(""),
                          &name,
                          1,
                          .name = name,
                          .replaced_by = mlc_text(taxa[i][2])};
        if (!mlc_trainer_add_taxon(trainer, &taxon))
            return false;
    }
    return trainer && (!own || mlc_trainer_add_relabelling(trainer, *own)) &&
           mlc_trainer_finish(trainer, trained);
}

static MlcModel *train_with(MlcArena *arena, const MlcRelabelling *own)
{
    MlcTrained trained;
    assert_ok(arena->ctx, try_replacing(arena, own, &trained));
    return open_trained(arena, &trained);
}

static void tell(MlcModel *model, const MlcRelabelling *own)
{
    assert_ok(model->arena->ctx,
              mlc_model_set_relabellings(model, (MlcRelabellings){own, own != NULL}) &&
                  mlc_model_settle(model));
}

/* For each of five labels, what it stands for and its name. */
static MlcText describe(MlcArena *arena, MlcModel *model)
{
    static const char *const labels[] = {"older", "old", "new", "other", "mine"};
    MlcLabelFinder finder = mlc_label_finder(arena, &model->dictionary);
    const char *all = "";
    for (size_t i = 0; i < MLC_COUNT_OF(labels); i++) {
        MlcFoundLabel found;
        MlcText name;
        assert_ok(arena->ctx, mlc_find_label(&finder, mlc_text(labels[i]), &found) &&
                                  mlc_model_label_name(model, mlc_text(labels[i]), &name));
        MlcText label =
            found.label == MLC_NO_ID ? mlc_text("-") : mlc_model_label(model, found.label);
        all = format_text(arena, "%s %.*s:%.*s", all, MLC_QUOTE(label),
                          MLC_QUOTE(name.length > 0 ? name : mlc_text("-")));
    }
    return mlc_text(all + 1);
}

static void a_relabelling_does_the_same_before_and_after_training(void **state)
{
    MlcArena *arena = *state;
    const struct {
        MlcRelabelling own;
        const char *expected;
    } cases[] = {
        {RELABEL("new", "mine", true), "mine:New mine:New mine:New other:Other mine:New"},
        {RELABEL("new", "other", false), "other:Other other:Other other:Other other:Other -:-"},
        {RELABEL("older", "other", false), "other:Other new:New new:New other:Other -:-"},
        {RELABEL("other", "old", false), "new:New new:New new:New new:New -:-"},
        {RELABEL("new", "old", true), "old:New old:New old:New other:Other -:-"},
    };
    MlcModel *plain = train_with(arena, NULL);
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcModel *retrained = train_with(arena, &cases[i].own);
        tell(plain, &cases[i].own);
        tell(retrained, &cases[i].own);
        assert_text_equal(describe(arena, plain), cases[i].expected);
        assert_text_equal(describe(arena, retrained), cases[i].expected);
    }
    tell(plain, NULL);
    assert_text_equal(describe(arena, plain), "new:New new:New new:New other:Other -:-");
    tell(plain, &RELABEL("new", "", false));
    assert_text_equal(describe(arena, plain), "-:- -:- -:New other:Other -:-");
}

static void a_version_does_not_store_the_users_relabellings(void **state)
{
    MlcModel *model = train_with(*state, &RELABEL("old", "other", false));
    assert_text_equal(describe(*state, model), "other:Other -:- new:New other:Other -:-");
}

static void an_example_with_an_old_label_teaches_the_new_one(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_with(arena, NULL);
    MlcText label = mlc_text("older");
    MlcExample example = {
        .number = 1, .body = mlc_text("other"), .labels = &label, .label_count = 1};
    assert_ok(arena->ctx, mlc_model_add_example(model, &example) && mlc_model_settle(model));
    assert_int_equal(mlc_model_label_count(model), 2);
    assert_text_equal(mlc_model_label(model, predict(arena, model, "other", 1, NULL).items[0].id),
                      "new");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_relabelling_does_the_same_before_and_after_training),
        TEST(a_version_does_not_store_the_users_relabellings),
        TEST(an_example_with_an_old_label_teaches_the_new_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
