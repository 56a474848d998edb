#include "reviews.h"

#define WANTED 10
#define ID_BYTES 16

static MlcText write_id(char id[ID_BYTES], uint32_t row)
{
    return (MlcText){id, (size_t)snprintf(id, ID_BYTES, "%u", row)};
}

bool try_review(MlcArena *arena, MlcModel *model, const Topics *topics, const char *options,
                Findings *findings)
{
    char id[ID_BYTES];
    MlcReview *review = mlc_review_create(arena, model, WANTED, options);
    for (uint32_t i = 0; review && i < topics->unlabelled_count; i++) {
        if (!mlc_review_add_unlabelled(review, &topics->unlabelled[i], write_id(id, i)))
            return false;
    }
    for (uint32_t i = 0; review && i < topics->row_count; i++) {
        if (!mlc_review_add_labelled(review, &topics->rows[i]))
            return false;
    }
    return review && mlc_review_finish(review, &findings->picks, &findings->count);
}

bool try_suspects(MlcArena *arena, const MlcModel *model, const Topics *topics, const char *options,
                  Findings *findings)
{
    char id[ID_BYTES];
    MlcTrainer *trainer = mlc_trainer_create(arena, NULL, options);
    MlcSuspectSearch *search = trainer ? mlc_suspect_search_create(arena, trainer, model) : NULL;
    for (uint32_t i = 0; search && i < topics->row_count; i++) {
        if (!mlc_suspect_search_add(search, &topics->rows[i], write_id(id, i)))
            return false;
    }
    return search &&
           mlc_suspect_search_finish(search, WANTED, &findings->suspects, &findings->count);
}
