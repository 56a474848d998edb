/* The examples and relabellings of an export, which are read and then given to a model. */
#include "../unit/specimens.h"
#include "model/overlay_bytes.h"
#include "model/predict/overlay_input.h"
#include "model/predict/predict.h"
#include "target.h"

#define TEXT(literal) ((MlcText){literal, sizeof(literal) - 1})

static MlcText image;
static MlcRelabellings own;

/* The first with an encoder, so that the examples' encodings are read too. */
static MlcText find_encoding(MlcArena *arena)
{
    MlcText encoding = {0};
    for (int i = 0; i < SPECIMENS && encoding.length == 0; i++) {
        if (!specimens[i].options || !specimens[i].checkpoint)
            continue;
        image = make_specimen(arena, &specimens[i]);
        MlcModel *model = mlc_model_open(arena, image.bytes, image.length);
        REQUIRE(model && mlc_encode_example(model, arena, mlc_text(SPECIMEN_TEXT), &encoding));
    }
    REQUIRE(encoding.length > 0);
    return encoding;
}

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    MlcPackedExample examples[] = {
        {mlc_text(SPECIMEN_TEXT), TEXT("a\0new\0"), find_encoding(arena), 1},
        {TEXT("<p>name3 quince</p>"), TEXT(""), TEXT(""), 2},
    };
    REQUIRE(mlc_unpack_relabellings(arena, TEXT("r\0b\0a\0m\0c\0d\0m\0e\0a\0"), &own));
    MlcBytes export = {0};
    REQUIRE(mlc_export_relabellings(arena, &export, TEXT("r\0a\0b\0m\0d\0\0")));
    for (size_t i = 0; i < 2; i++)
        REQUIRE(mlc_export_example(arena, &export, &examples[i]));
    add_seed(seeds, (MlcText){(const char *)export.items, export.count});
    seeds->rounds = 2000;
}

/* They must also come back from their own bytes. */
static bool join(MlcArena *arena, MlcRelabellings imported, MlcRelabellings *joined)
{
    MlcText packed;
    if (!mlc_join_relabellings(arena, imported, own, joined) ||
        !mlc_pack_relabellings(arena, *joined, &packed))
        return false;
    size_t count = joined->count;
    if (!mlc_unpack_relabellings(arena, packed, joined))
        return false;
    REQUIRE(joined->count == count);
    for (size_t i = 0; i < count * count; i++)
        REQUIRE(mlc_text_compare(joined->items[i / count].label,
                                 joined->items[i % count].new_label) != 0);
    return true;
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcRelabellings imported, joined;
    if (!mlc_import_relabellings(arena, &input, &imported) || !join(arena, imported, &joined))
        return false;
    MlcModel *model = mlc_model_open(arena, image.bytes, image.length);
    if (!model || !mlc_model_set_relabellings(model, joined))
        return false;
    for (int64_t number = 1; input.length > 0; number++) {
        MlcPackedExample packed;
        MlcExample example;
        MlcText labels;
        if (!mlc_import_example(arena->ctx, &input, &packed) ||
            !mlc_unpack_example(arena, &packed, number, &example) ||
            !mlc_pack_labels(arena, example.labels, example.label_count, &labels) ||
            !mlc_model_add_example(model, &example))
            return false;
        REQUIRE(mlc_text_compare(labels, packed.labels) == 0);
    }
    MlcRanking ranking;
    if (!mlc_model_settle(model) ||
        !mlc_model_predict(model, mlc_text("name3 quince 0y1"), 5, &(MlcCallOptions){0}, &ranking))
        return false;
    for (size_t i = 0; i < ranking.count; i++)
        REQUIRE(mlc_score(ranking.items[i]) >= 0 && mlc_score(ranking.items[i]) <= 1);
    return true;
}
