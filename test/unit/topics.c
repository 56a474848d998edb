#include "topics.h"

#include "model/predict/predict.h"
#include "model/train/import.h"
#include "tiny_pretrained.h"

#define LABELS_PER_FAMILY 4

static const char *words_of(MlcArena *arena, MlcRandom *random, uint32_t label)
{
    uint32_t own_word = mlc_random_below(random, 3), family_word = mlc_random_below(random, 2);
    return format_text(arena, "t%04u %ux%u %uy%u", label, label, own_word,
                       label / LABELS_PER_FAMILY, family_word);
}

Topics make_topics(MlcArena *arena, uint32_t row_count, uint32_t label_count, uint64_t seed)
{
    MlcRandom random = {seed};
    MlcRow *rows = NEW(arena, MlcRow, row_count);
    for (uint32_t i = 0; i < row_count; i++) {
        uint32_t first = i % label_count, second = mlc_random_below(&random, label_count);
        bool has_second = mlc_random_below(&random, 4) == 0;
        uint32_t common = mlc_random_below(&random, 5), rare = mlc_random_below(&random, row_count);
        const char *first_words = words_of(arena, &random, first);
        const char *second_words = has_second ? words_of(arena, &random, second) : "";

        MlcText *labels = NEW(arena, MlcText, 2);
        labels[0] = mlc_text(format_text(arena, "t%04u", first));
        labels[1] = mlc_text(format_text(arena, "t%04u", second));
        rows[i] = (MlcRow){
            .input.body = mlc_text(format_text(arena, "The %s caf\u00E9%u, n%u %s", first_words,
                                               common, rare, second_words)),
            .labels = labels,
            .label_count = 1 + has_second,
            .weight = 1,
        };
    }
    return (Topics){.rows = rows, .row_count = row_count, .label_count = label_count};
}

static void add_taxon(MlcArena *arena, Topics *topics, const char *label, const char *parent,
                      const char *name)
{
    MlcText *names = NEW(arena, MlcText, 1);
    *names = mlc_text(name);
    topics->taxa[topics->taxon_count++] = (MlcTaxon){
        .label = mlc_text(label), .parent = mlc_text(parent), .names = names, .name_count = 1};
}

void add_taxonomy(MlcArena *arena, Topics *topics)
{
    topics->taxa = NEW(arena, MlcTaxon, 3 * ((size_t)topics->label_count + 1));
    add_taxon(arena, topics, "all", "", "");
    add_taxon(arena, topics, "odd", "all", "");
    add_taxon(arena, topics, "unused", "all", "quince");
    for (uint32_t i = 0; i < topics->label_count; i++) {
        const char *label = format_text(arena, "t%04u", i);
        const char *family = format_text(arena, "f%u", i / LABELS_PER_FAMILY);
        add_taxon(arena, topics, family, "all", "");
        add_taxon(arena, topics, label, family, format_text(arena, "name%u", i));
        if (i % 3 == 0)
            add_taxon(arena, topics, label, "odd", "");
    }
}

void pair_two_labels(Topics *topics)
{
    MlcRow *first = &topics->rows[0], *second = &topics->rows[topics->label_count];
    first->label_count = second->label_count = 2;
    second->labels = first->labels;
}

Topics make_named_topics(MlcArena *arena)
{
    enum {
        LABELS = 12,
        LEARNT_ROWS = 2 * LABELS,
        VALIDATION_ROWS = 512
    };
    Topics topics = make_topics(arena, LEARNT_ROWS + VALIDATION_ROWS, LABELS, 1);
    add_taxonomy(arena, &topics);
    for (uint32_t i = LEARNT_ROWS; i < topics.row_count; i++) {
        MlcRow *row = &topics.rows[i];
        row->input.body = mlc_text(format_text(arena, "The name%u n%u", i % LABELS, i % 23));
        row->label_count = 1;
        row->split = MLC_SPLIT_VALIDATION;
    }
    return topics;
}

void add_pretrained(MlcArena *arena, Topics *topics, const char *model_type)
{
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = model_type});
    topics->pretrained.image = mlc_pretrained_image(arena, &folder, &topics->pretrained.bytes);
    assert_ok(arena->ctx, topics->pretrained.image);
}

bool served_if_able(MlcContext *ctx, bool succeeded)
{
    if (succeeded || ctx->error.status != MLC_UNSUPPORTED)
        return succeeded;
    mlc_clear_error(ctx);
    return true;
}

bool try_training(MlcArena *arena, const Topics *topics, const char *options, MlcTrained *trained)
{
    MlcTrainer *trainer = mlc_trainer_create(arena, topics->method, options);
    for (uint32_t i = 0; trainer && i < topics->row_count; i++) {
        if (!mlc_trainer_add_row(trainer, &topics->rows[i]))
            return false;
    }
    for (uint32_t i = 0; trainer && i < topics->unlabelled_count; i++) {
        if (!mlc_trainer_add_unlabelled(trainer, &topics->unlabelled[i]))
            return false;
    }
    for (size_t i = 0; trainer && i < topics->example_count; i++) {
        if (!mlc_trainer_add_example(trainer, &topics->examples[i]))
            return false;
    }
    for (size_t i = 0; trainer && i < topics->relabellings.count; i++) {
        if (!mlc_trainer_add_relabelling(trainer, topics->relabellings.items[i]))
            return false;
    }
    if (trainer)
        mlc_trainer_set_teacher(
            trainer, (MlcTeacher){.image = topics->teacher.bytes, .bytes = topics->teacher.length});
    for (uint32_t i = 0; trainer && i < topics->taxon_count; i++) {
        if (!mlc_trainer_add_taxon(trainer, &topics->taxa[i]))
            return false;
    }
    for (uint32_t i = 0; trainer && i < mlc_trainer_member_count(trainer); i++) {
        if (mlc_trainer_pretrained_name(trainer, i) &&
            !mlc_trainer_start_from(trainer, i, topics->pretrained))
            return false;
    }
    if (trainer && topics->checkpoint_path)
        mlc_trainer_save_to(trainer, 0, topics->checkpoint_path, 0);
    return trainer && mlc_trainer_finish(trainer, trained);
}

MlcTrained train(MlcArena *arena, const Topics *topics, const char *options)
{
    MlcTrained trained;
    assert_ok(arena->ctx, try_training(arena, topics, options, &trained));
    return trained;
}

MlcModel *open_trained(MlcArena *arena, const MlcTrained *trained)
{
    assert_ok(arena->ctx, mlc_model_verify(arena->ctx, trained->image, trained->image_bytes));
    MlcModel *model = mlc_model_open(arena, trained->image, trained->image_bytes);
    assert_ok(arena->ctx, model);
    return model;
}

MlcRanking predict(MlcArena *arena, MlcModel *model, const char *body, uint64_t k, const char *json)
{
    MlcCallOptions options;
    MlcRanking ranking;
    assert_ok(arena->ctx, mlc_model_parse_options(model, arena, json, &options) &&
                              mlc_model_predict(model, mlc_text(body), k, &options, &ranking));
    MlcCandidate *items = NEW(arena, MlcCandidate, ranking.count);
    for (size_t i = 0; i < ranking.count; i++)
        items[i] = ranking.items[i];
    return (MlcRanking){items, ranking.count};
}

static bool has_label(const MlcRow *row, MlcText label)
{
    for (size_t i = 0; i < row->label_count; i++) {
        if (mlc_text_compare(row->labels[i], label) == 0)
            return true;
    }
    return false;
}

double precision_at_one(MlcArena *arena, MlcModel *model, const Topics *topics)
{
    double hits = 0;
    for (uint32_t i = 0; i < topics->row_count; i++) {
        const MlcRow *row = &topics->rows[i];
        MlcRanking best;
        assert_ok(arena->ctx,
                  mlc_model_predict(model, row->input.body, 1, &(MlcCallOptions){0}, &best));
        hits += best.count == 1 && has_label(row, mlc_model_label(model, best.items[0].id));
    }
    return hits / topics->row_count;
}
