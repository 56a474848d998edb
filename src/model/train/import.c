#include "model/train/import.h"

#include "methods/pretrained/pretrained.h"
#include "model/header.h"
#include "model/predict/model.h"
#include "model/train/members.h"

const uint8_t *mlc_pretrained_image(MlcArena *arena, const MlcFolder *folder, size_t *bytes)
{
    static const MlcModelHeader header = {.max_chars = MLC_MAX_CHARS,
                                          .candidates = MLC_MIN_CANDIDATES};
    MLC_SCRATCH(scratch, arena->ctx);
    MlcImageWriter writer = {.arena = &scratch};
    if (!mlc_add_section(&writer, "model", 0, &header, sizeof(header)))
        return NULL;
    writer.member = 1;
    if (!mlc_write_method(&writer, &mlc_pretrained_method) || !mlc_import_folder(folder, &writer))
        return NULL;
    const uint8_t *image = mlc_finish_image(&writer, arena, bytes);
    mlc_arena_release(&scratch);
    return image && mlc_model_verify(arena->ctx, image, *bytes) ? image : NULL;
}
