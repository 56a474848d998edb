#include "topics.h"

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
            .body = mlc_text(format_text(arena, "The %s caf\u00E9%u, n%u %s", first_words, common,
                                         rare, second_words)),
            .labels = labels,
            .label_count = 1 + has_second,
            .weight = 1,
        };
    }
    return (Topics){rows, row_count, label_count};
}

bool try_training(MlcArena *arena, const Topics *topics, const char *options, MlcTrained *trained)
{
    MlcTrainer *trainer = mlc_trainer_create(arena, NULL, options);
    for (uint32_t i = 0; trainer && i < topics->row_count; i++) {
        if (!mlc_trainer_add_row(trainer, &topics->rows[i]))
            return false;
    }
    return trainer && mlc_trainer_finish(trainer, trained);
}

MlcTrained train(MlcArena *arena, const Topics *topics, const char *options)
{
    MlcTrained trained;
    assert_ok(arena->run, try_training(arena, topics, options, &trained));
    return trained;
}

MlcModel *open_trained(MlcArena *arena, const MlcTrained *trained)
{
    assert_ok(arena->run, mlc_model_verify(arena->run, trained->image, trained->image_bytes));
    MlcModel *model = mlc_model_open(arena, trained->image, trained->image_bytes);
    assert_ok(arena->run, model);
    return model;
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
        assert_ok(arena->run, mlc_model_predict(model, row->body, 1, &(MlcCallOptions){0}, &best));
        hits += best.count == 1 && has_label(row, mlc_model_label(model, best.items[0].id));
    }
    return hits / topics->row_count;
}
