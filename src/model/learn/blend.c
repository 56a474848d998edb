#include "model/learn/blend.h"

#include <math.h>

#include "base/bits.h"

/* The probability from which a label starts that the model gives none. */
#define FLOOR 1e-3F

/* Only an example's own text has a score of 1. */
#define HIGHEST_SCORE (1 - 1e-6F)

/* Takes any score below the lowest cut-off. */
#define OVERRULED_LOG_SCORE (-25.0F)

/*
 * The regression's terms. The first three are times the root of the explained variance, and the
 * rest grow with the vote, so a text that is like no example keeps its scores.
 *
 * The coefficients were fitted on held-out rows of seven sets, with and without embeddings, for few
 * examples and many, new labels, corrections alone, and examples of only some labels.
 */
typedef struct Coefficients {
    float fraction;       /* of all that is known, what the examples are */
    float label_fraction; /* the same for this label. With the last, it corrects for its prior */
    float fraction_doubt; /* the first, times how far the log odds are below 0 */
    float vote_fraction, vote_label_fraction, vote_doubt;
    float root_vote;
    float new_label, new_label_rival; /* times root_vote, and also the best probability */
} Coefficients;

static const Coefficients for_one_label = {9.09F, -6.9F, -0.51F, 4.83F,  1.54F,
                                           1.65F, 1.27F, 10.5F,  -10.23F};
static const Coefficients for_several = {-0.62F, -3.0F, -0.01F, 5.46F, -0.12F,
                                         0.81F,  0.24F, 11.7F,  -4.7F};

/* What is the same for all labels of a text. */
typedef struct Evidence {
    const Coefficients *of;
    float nearness, fraction, best;
} Evidence;

static inline float cube(float value)
{
    return value * value * value;
}

float mlc_takeover(const MlcNearestExamples *nearest)
{
    return nearest->count > 0 ? nearest->items[0].cosine * cube(nearest->items[0].cosine) : 0;
}

/* Resets what is kept for the labels, and makes room for more of them. */
static bool list_labels(MlcBlender *blender, size_t more, MlcCandidates *labels)
{
    if (!MLC_RESERVE(blender->arena, labels, labels->count + more))
        return false;
    for (size_t i = 0; i < labels->count; i++)
        blender->labels.items[labels->items[i].id] = (MlcBlendedLabel){.is_listed = true};
    return true;
}

static void add_votes(MlcBlender *blender, MlcList voted, float vote, float share,
                      MlcCandidates *labels)
{
    for (uint32_t i = 0; i < voted.count; i++) {
        uint32_t label = blender->current.items[voted.ids[i]];
        if (label == MLC_NO_ID)
            continue;
        MlcBlendedLabel *own = &blender->labels.items[label];
        if (!own->is_listed)
            labels->items[labels->count++] = (MlcCandidate){label, MLC_LOWEST_LOG_SCORE};
        *own = (MlcBlendedLabel){own->vote + vote, own->share + share, true, false};
    }
}

/* The odds, or for one label a row the unnormalised probability, of a label that had this one. */
static float move(const MlcBlender *blender, const Evidence *evidence, uint32_t label,
                  float probability)
{
    const Coefficients *of = evidence->of;
    float rest = blender->is_single_label ? 1 : 1 - MLC_MIN(probability, HIGHEST_SCORE);
    float doubt = MLC_MAX(logf((rest + FLOOR) / (probability + FLOOR)), 0);
    float examples = (float)blender->new_examples.items[label];
    float rows = (float)blender->dictionary->support[label];
    float label_fraction = examples / MLC_MAX(examples + rows, 1);
    float vote = MLC_MAX(MLC_MIN(blender->labels.items[label].vote, 1), -1);

    float unvoted =
        evidence->nearness * (evidence->fraction * (of->fraction + of->fraction_doubt * doubt) +
                              of->label_fraction * label_fraction);
    float voted =
        vote * (of->vote_fraction * evidence->fraction + of->vote_label_fraction * label_fraction);
    if (vote <= 0)
        return probability / rest * expf(unvoted + voted);
    float novelty = rows == 0 ? of->new_label + of->new_label_rival * evidence->best : 0;
    float gain =
        expf(voted + vote * of->vote_doubt * doubt + sqrtf(vote) * (of->root_vote + novelty));
    return expf(unvoted) * (probability / rest * gain + FLOOR * MLC_MAX(gain - 1, 0));
}

static bool count_votes(MlcBlender *blender, const MlcNearestExamples *nearest,
                        MlcCandidates *labels)
{
    size_t voted = 0;
    float shares[MLC_LOCAL_ROWS], total = 1e-30F;
    for (uint32_t i = 0; i < nearest->count; i++) {
        voted += nearest->items[i].example->labels.count;
        total += shares[i] = cube(nearest->items[i].cosine) * cube(nearest->items[i].cosine);
    }
    if (!list_labels(blender, voted, labels))
        return false;
    for (uint32_t i = 0; i < nearest->count; i++)
        add_votes(blender, nearest->items[i].example->labels, nearest->weights[i],
                  shares[i] / total, labels);
    return true;
}

/* Until the end, a candidate's log_score holds its probability and then what move makes of it. */
bool mlc_blend_examples(MlcBlender *blender, const MlcNearestExamples *nearest, MlcList rivals,
                        MlcCandidates *labels)
{
    if (nearest->count == 0)
        return true;
    if (!count_votes(blender, nearest, labels))
        return false;
    MlcBlendedLabel *kept = blender->labels.items;
    float examples = (float)blender->set->new_count, unlisted = 1, total = 0;
    Evidence evidence = {blender->is_single_label ? &for_one_label : &for_several,
                         sqrtf(nearest->explained),
                         examples / (examples + (float)blender->training_rows), 0};
    for (uint32_t i = 0; i < rivals.count; i++)
        kept[rivals.ids[i]].is_rival = true;
    for (size_t i = 0; i < labels->count; i++) {
        float probability = labels->items[i].log_score = expf(labels->items[i].log_score);
        if (kept[labels->items[i].id].is_rival) {
            evidence.best = MLC_MAX(evidence.best, probability);
            unlisted -= probability;
        }
    }
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate *label = &labels->items[i];
        label->log_score = move(blender, &evidence, label->id, label->log_score);
        if (kept[label->id].is_rival)
            total += label->log_score;
        else if (kept[label->id].vote > 0)
            total += move(blender, &evidence, label->id, 0);
    }
    total += MLC_MAX(unlisted, 1e-6F);

    float takeover = MLC_MIN(mlc_takeover(nearest), HIGHEST_SCORE);
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate *label = &labels->items[i];
        float moved = label->log_score / (blender->is_single_label ? total : 1 + label->log_score);
        float score = (1 - takeover) * moved + takeover * kept[label->id].share;
        label->log_score = fmaxf(logf(MLC_MIN(score, HIGHEST_SCORE)), MLC_LOWEST_LOG_SCORE);
        kept[label->id] = (MlcBlendedLabel){0};
    }
    mlc_sort_candidates(labels->items, labels->count);
    return true;
}

bool mlc_follow_example(MlcBlender *blender, const MlcHeldExample *example, MlcCandidates *labels)
{
    if (!list_labels(blender, example->labels.count, labels))
        return false;
    add_votes(blender, example->labels, 1, 1, labels);
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate *label = &labels->items[i];
        MlcBlendedLabel *own = &blender->labels.items[label->id];
        label->log_score = own->share > 0 ? 0 : label->log_score + OVERRULED_LOG_SCORE;
        *own = (MlcBlendedLabel){0};
    }
    mlc_sort_candidates(labels->items, labels->count);
    return true;
}
