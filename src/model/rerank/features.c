#include "model/rerank/features.h"

#include <math.h>

#include "base/stored_lists.h"

/* How many candidates the labels' texts and the similar rows may add. */
#define SUGGESTED_BY_TEXT(evidence) ((evidence)->candidates * 3 / 8)
#define SUGGESTED_BY_VOTES(evidence) ((evidence)->candidates / 4)

/* How many of a text's features find its neighbours. */
#define TELLING_FEATURES(evidence) (12 + (evidence)->header->neighbours * 3 / 4)

#define WHOLE_NAME 0.999F

/* A worse margin counts as this, as does having none. */
#define WORST_MARGIN (-3.0F)
#define WORST_PENALTY 27.0F

/* What is summed for a label during one text. All zero between texts. */
typedef struct Totals {
    uint32_t place; /* 1 + its place on the slate */
    float votes, nearest_voter;
    float children; /* its children's scores */
} Totals;

struct MlcEvidence {
    MlcArena *arena;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    const MlcEvidenceHeader *header;
    uint32_t candidates;
    MlcTfidf tfidf;
    MlcLists centroids, names; /* by label */
    MlcLists texts, rows;      /* by feature */
    MlcLists row_labels;
    const uint8_t *has_children;
    const uint32_t *counts; /* by label: its pooled count. In a model of 1.0.0, its rows */
    const MlcNameEntry *name_index;
    size_t name_index_count;

    const MlcTokens *words;
    MlcVectorizer vectorizer;
    MlcBytes spread; /* the text's row, by feature; all zero between texts */
    MlcMatcher text_matcher, row_matcher;
    MLC_VECTOR(Totals) totals;
    MlcIds touched; /* the labels whose totals are in use; some twice */
    MLC_VECTOR(uint64_t) order;
    MLC_VECTOR(MlcEntry) telling;
    float vote_total;
    MlcTop top;
    MlcCandidates most_voted;
    MlcWordPlaces word_places;
};

static bool read_neighbours(const MlcImageReader *reader, MlcEvidence *evidence)
{
    uint32_t rows = evidence->header->row_count;
    MlcListShape index = {evidence->tfidf.feature_count, MLC_MAX_EVIDENCE_ENTRIES,
                          (uint64_t)rows << 8};
    MlcListShape labels = {rows, MLC_MAX_LABELS_PER_ROW, evidence->dictionary->count};
    if (evidence->header->neighbours > MLC_MAX_NEIGHBOURS)
        return MLC_DAMAGED(reader->run, "evidence");
    return mlc_read_lists(reader, "evidence.rows", index, &evidence->rows) &&
           mlc_read_lists(reader, "evidence.row_labels", labels, &evidence->row_labels);
}

/* A model of 1.0.0 has neither section. */
static bool read_rare_labels(const MlcImageReader *reader, MlcEvidence *evidence)
{
    uint32_t labels = evidence->dictionary->count;
    evidence->counts = evidence->dictionary->support;
    if (!mlc_has_section(reader, "evidence.counts"))
        return true;
    evidence->counts = mlc_read_exact(reader, "evidence.counts", 0, sizeof(uint32_t), labels);
    evidence->name_index = mlc_read_array(reader, "evidence.name_index", 0, sizeof(MlcNameEntry),
                                          &evidence->name_index_count);
    if (!evidence->counts || !evidence->name_index)
        return false;
    bool is_valid = true;
    for (size_t i = 0; reader->untrusted && i < evidence->name_index_count; i++)
        is_valid &= evidence->name_index[i].label < labels;
    return is_valid || MLC_DAMAGED(reader->run, "evidence.name_index");
}

MlcEvidence *mlc_open_evidence(MlcArena *arena, const MlcImageReader *reader,
                               const MlcDictionary *dictionary, const MlcHierarchy *hierarchy,
                               uint32_t candidates)
{
    MlcEvidence *evidence = MLC_NEW(arena, MlcEvidence, 1);
    if (!evidence || !mlc_read_tfidf(reader, &evidence->tfidf))
        return NULL;
    evidence->arena = evidence->vectorizer.arena = arena;
    evidence->text_matcher.arena = evidence->row_matcher.arena = arena;
    evidence->dictionary = dictionary;
    evidence->hierarchy = hierarchy;
    evidence->candidates = candidates;

    uint32_t labels = dictionary->count, features = evidence->tfidf.feature_count;
    MlcListShape centroids = {labels, MLC_MAX_EVIDENCE_ENTRIES, (uint64_t)features << 8};
    MlcListShape texts = {features, MLC_MAX_EVIDENCE_ENTRIES, (uint64_t)labels << 8};
    MlcListShape names = {labels, MLC_MAX_NAME_WORDS * MLC_NAME_WORD_ITEMS, UINT64_MAX};
    evidence->header = mlc_read_exact(reader, "evidence", 0, sizeof(MlcEvidenceHeader), 1);
    evidence->has_children = mlc_read_exact(reader, "evidence.parents", 0, 1, labels);
    bool opened = evidence->header && evidence->has_children &&
                  read_rare_labels(reader, evidence) &&
                  mlc_read_lists(reader, "evidence.centroids", centroids, &evidence->centroids) &&
                  mlc_read_lists(reader, "evidence.texts", texts, &evidence->texts) &&
                  mlc_read_lists(reader, "evidence.names", names, &evidence->names) &&
                  (evidence->header->neighbours == 0 || read_neighbours(reader, evidence));
    evidence->vectorizer.needed_next = evidence->texts.starts;
    return opened ? evidence : NULL;
}

static Totals *touch(MlcEvidence *evidence, uint32_t label)
{
    return MLC_PUSH(evidence->arena, &evidence->touched, label) ? &evidence->totals.items[label]
                                                                : NULL;
}

static bool place_on_slate(MlcEvidence *evidence, uint32_t label, size_t place)
{
    __builtin_prefetch(&evidence->centroids.starts[label]);
    __builtin_prefetch(&evidence->names.starts[label]);
    __builtin_prefetch(&evidence->counts[label]);
    Totals *totals = touch(evidence, label);
    if (totals)
        totals->place = (uint32_t)place + 1;
    return totals != NULL;
}

static bool suggest_one(MlcEvidence *evidence, uint32_t label, MlcSlate *slate)
{
    return evidence->totals.items[label].place ||
           (place_on_slate(evidence, label, slate->candidates.count) &&
            MLC_PUSH(evidence->arena, &slate->candidates,
                     (MlcCandidate){label, MLC_LOWEST_LOG_SCORE}));
}

static bool suggest(MlcEvidence *evidence, const MlcCandidates *suggested, MlcSlate *slate)
{
    for (size_t i = 0; i < suggested->count; i++) {
        if (!suggest_one(evidence, suggested->items[i].id, slate))
            return false;
    }
    return true;
}

/* Nothing else can find a label without rows, so no likelier text crowds out its whole name. */
static bool suggest_whole_names(MlcEvidence *evidence, MlcSparseRow row, MlcSlate *slate)
{
    const MlcNameEntry *index = evidence->name_index;
    for (uint32_t i = 0; evidence->name_index_count > 0 && i < row.count; i++) {
        uint32_t feature = row.entries[i].column;
        size_t at = 0;
        for (size_t left = evidence->name_index_count; left > 1; left -= left / 2)
            at += index[at + left / 2 - 1].feature < feature ? left / 2 : 0;
        for (; at < evidence->name_index_count && index[at].feature == feature; at++) {
            MlcList names = mlc_list(&evidence->names, index[at].label);
            if (!mlc_poll_at(evidence->arena->run, at) ||
                (mlc_match_names(&evidence->word_places, names).whole > WHOLE_NAME &&
                 !suggest_one(evidence, index[at].label, slate)))
                return false;
        }
    }
    return true;
}

/* The row's largest entries, which decide what it is near to and have the shortest columns. */
static bool keep_telling_features(MlcEvidence *evidence, MlcSparseRow *row)
{
    uint32_t wanted = TELLING_FEATURES(evidence);
    if (row->count <= wanted)
        return true;
    if (!MLC_RESERVE(evidence->arena, &evidence->order, row->count) ||
        !MLC_RESERVE(evidence->arena, &evidence->telling, wanted))
        return false;
    uint64_t *order = evidence->order.items;
    for (uint32_t i = 0; i < row->count; i++)
        order[i] = mlc_order_key(-row->entries[i].value, i);
    mlc_select_smallest(order, row->count, wanted);
    for (uint32_t i = 0; i < wanted; i++)
        evidence->telling.items[i] = row->entries[(uint32_t)order[i]];
    *row = (MlcSparseRow){evidence->telling.items, wanted};
    return true;
}

static bool take_votes(MlcEvidence *evidence, MlcSparseRow row, MlcSlate *slate)
{
    const MlcCandidates *nearest = &evidence->row_matcher.best;
    if (!keep_telling_features(evidence, &row) ||
        !mlc_match(&evidence->row_matcher, &evidence->rows, evidence->header->row_count, row,
                   evidence->header->neighbours) ||
        !mlc_top_start(evidence->arena, &evidence->top, SUGGESTED_BY_VOTES(evidence)))
        return false;
    size_t first_voted = evidence->touched.count;
    evidence->vote_total = 0;
    for (size_t i = 0; i < nearest->count; i++) {
        /* Cubed, so that one near row outweighs many that share a word or two. */
        float cosine = MLC_MIN(nearest->items[i].log_score, 1),
              vote = cosine * cosine * cosine + 1e-12F;
        MlcList labels = mlc_list(&evidence->row_labels, nearest->items[i].id);
        evidence->vote_total += vote;
        for (uint32_t j = 0; j < labels.count; j++) {
            Totals *totals = &evidence->totals.items[labels.ids[j]];
            if (totals->votes == 0 && !touch(evidence, labels.ids[j]))
                return false;
            totals->votes += vote;
            totals->nearest_voter = MLC_MAX(totals->nearest_voter, cosine);
        }
    }
    for (size_t i = first_voted; i < evidence->touched.count; i++) {
        uint32_t label = evidence->touched.items[i];
        if (evidence->totals.items[label].votes >= evidence->top.floor)
            mlc_top_offer(&evidence->top,
                          (MlcCandidate){label, evidence->totals.items[label].votes});
    }
    return mlc_top_finish(evidence->arena, &evidence->top, &evidence->most_voted) &&
           suggest(evidence, &evidence->most_voted, slate);
}

static void prefetch_labels(const MlcEvidence *evidence, const MlcSlate *slate, size_t from)
{
    for (size_t i = from; i < slate->candidates.count; i++) {
        MlcList centroid = mlc_list(&evidence->centroids, slate->candidates.items[i].id);
        for (uint32_t at = 0; at <= centroid.count; at += MLC_CACHE_LINE / sizeof(uint32_t))
            __builtin_prefetch(centroid.ids + at);
        __builtin_prefetch(mlc_list(&evidence->names, slate->candidates.items[i].id).ids);
    }
}

static bool start_slate(MlcEvidence *evidence, MlcSlate *slate)
{
    if (!MLC_RESERVE(evidence->arena, &evidence->totals, evidence->dictionary->count))
        return false;
    while (evidence->touched.count > 0)
        evidence->totals.items[evidence->touched.items[--evidence->touched.count]] = (Totals){0};
    slate->ranked_count = slate->candidates.count;
    for (size_t i = 0; i < slate->ranked_count; i++) {
        if (!place_on_slate(evidence, slate->candidates.items[i].id, i))
            return false;
    }
    return true;
}

static bool add_suggestions(MlcEvidence *evidence, MlcSparseRow row, MlcSlate *slate)
{
    return mlc_match(&evidence->text_matcher, &evidence->texts, evidence->dictionary->count, row,
                     SUGGESTED_BY_TEXT(evidence)) &&
           suggest(evidence, &evidence->text_matcher.best, slate) &&
           suggest_whole_names(evidence, row, slate) &&
           (evidence->header->neighbours == 0 || take_votes(evidence, row, slate));
}

/* One that was suggested too keeps its clues. It only gains a score, for models with no network. */
static bool add_further(MlcEvidence *evidence, const MlcCandidates *further, MlcSlate *slate)
{
    slate->usual_count = slate->candidates.count;
    for (size_t i = 0; i < further->count; i++) {
        MlcCandidate label = further->items[i];
        uint32_t place = evidence->totals.items[label.id].place;
        if (place)
            slate->candidates.items[place - 1] = label;
        else if (!place_on_slate(evidence, label.id, slate->candidates.count) ||
                 !MLC_PUSH(evidence->arena, &slate->candidates, label))
            return false;
    }
    return true;
}

/* Close enough to the binary logarithm for a clue, and far quicker. value is at least 1. */
static inline float rough_log(float value)
{
    return (float)(mlc_load32(&value) - 0x3F800000U) * (1.0F / (1 << 23));
}

static void set_score_clues(const MlcSlate *slate)
{
    MlcClues *clues = slate->clues.items;
    float total = 0;
    for (size_t i = 0; i < slate->candidates.count; i++) {
        bool is_ranked = i < slate->ranked_count || i >= slate->usual_count;
        float log_score = slate->candidates.items[i].log_score;
        float *of = clues[i].of;
        of[MLC_CLUE_RANKED] = is_ranked;
        of[MLC_CLUE_MARGIN] =
            is_ranked ? -mlc_cube_root(MLC_MIN(-log_score, WORST_PENALTY)) : WORST_MARGIN;
        of[MLC_CLUE_SCORE] = is_ranked ? expf(MLC_MAX(log_score, -30)) : 0;
        of[MLC_CLUE_BEHIND_BEST] = clues[0].of[MLC_CLUE_MARGIN] - of[MLC_CLUE_MARGIN];
        of[MLC_CLUE_RANK] = rough_log((float)MLC_MIN(i, slate->ranked_count) + 1);
        total += i < slate->ranked_count ? of[MLC_CLUE_SCORE] : 0;
    }
    for (size_t i = 0; i < slate->candidates.count; i++)
        clues[i].of[MLC_CLUE_SCORE_TOTAL] = rough_log(1 + total);
}

static void set_name_clues(MlcNameMatch match, float *of)
{
    float place = (float)match.first_place;
    of[MLC_CLUE_NAME_WHOLE] = match.whole;
    of[MLC_CLUE_NAME_STEM] = match.stem;
    of[MLC_CLUE_NAME_ENDING] = match.ending;
    of[MLC_CLUE_NAME_COMPLETE] = (float)(match.whole > WHOLE_NAME);
    of[MLC_CLUE_NAME_IN_FIRST_LINE] = match.in_first_line;
    of[MLC_CLUE_NAME_WEIGHT] = rough_log(1 + match.weight);
    of[MLC_CLUE_NAME_PHRASE] = match.phrase;
    of[MLC_CLUE_NAME_WORDS] = rough_log((float)match.words + 1);
    of[MLC_CLUE_NAME_FIRST_WORD] = match.first_word;
    of[MLC_CLUE_NAME_LAST_WORD] = match.last_word;
    of[MLC_CLUE_NAME_EARLY] = rough_log((MLC_SEARCHED_WORDS + 1) / (place + 1)) * match.stem;
    of[MLC_CLUE_NAME_AT_START] = (float)(match.first_place == 0);
}

static void set_label_clues(const MlcEvidence *evidence, uint32_t label, float *of)
{
    uint32_t support = evidence->counts[label];
    const Totals *totals = &evidence->totals.items[label];
    const MlcCandidates *nearest = &evidence->row_matcher.best;
    of[MLC_CLUE_SUPPORT] = rough_log((float)support + 1);
    of[MLC_CLUE_UNSEEN] = (float)(support == 0);
    of[MLC_CLUE_HAS_CHILDREN] = (float)(evidence->has_children[label] != 0);
    of[MLC_CLUE_CENTROID] = sqrtf(
        MLC_MIN(mlc_packed_dot(mlc_list(&evidence->centroids, label), evidence->spread.items), 1));
    of[MLC_CLUE_TEXT] = MLC_MIN(evidence->text_matcher.cosines.items[label], 1);
    set_name_clues(mlc_match_names(&evidence->word_places, mlc_list(&evidence->names, label)), of);
    of[MLC_CLUE_TEXT_LENGTH] = rough_log((float)evidence->words->list.count + 1);
    of[MLC_CLUE_VOTE_SHARE] =
        totals->votes > 0 ? sqrtf(MLC_MIN(totals->votes / evidence->vote_total, 1)) : 0;
    of[MLC_CLUE_NEAREST_VOTER] = totals->nearest_voter;
    of[MLC_CLUE_NEAREST_ROW] = nearest->count > 0 ? MLC_MIN(nearest->items[0].log_score, 1) : 0;
}

static void set_comparing_clues(const MlcSlate *slate)
{
    float best_centroid = 1e-3F, best_text = 1e-3F, complete = 0;
    for (size_t i = 0; i < slate->usual_count; i++) {
        const float *of = slate->clues.items[i].of;
        best_centroid = MLC_MAX(best_centroid, of[MLC_CLUE_CENTROID]);
        best_text = MLC_MAX(best_text, of[MLC_CLUE_TEXT]);
        complete += of[MLC_CLUE_NAME_COMPLETE];
    }
    for (size_t i = 0; i < slate->candidates.count; i++) {
        float *of = slate->clues.items[i].of;
        of[MLC_CLUE_CENTROID_SHARE] = MLC_MIN(of[MLC_CLUE_CENTROID] / best_centroid, 1);
        of[MLC_CLUE_TEXT_SHARE] = MLC_MIN(of[MLC_CLUE_TEXT] / best_text, 1);
        of[MLC_CLUE_NAME_RIVALS] = rough_log(MLC_MAX(1 + complete - of[MLC_CLUE_NAME_COMPLETE], 1));
    }
}

static float ranked_score(const MlcSlate *slate, size_t place)
{
    return place < slate->ranked_count ? slate->clues.items[place].of[MLC_CLUE_SCORE] : 0;
}

static bool set_family_clues(MlcEvidence *evidence, const MlcSlate *slate)
{
    for (size_t i = 0; i < slate->ranked_count; i++) {
        MlcList parents = mlc_parents(evidence->hierarchy, slate->candidates.items[i].id);
        for (uint32_t j = 0; j < parents.count; j++) {
            Totals *totals = touch(evidence, parents.ids[j]);
            if (!totals)
                return false;
            totals->children += ranked_score(slate, i);
        }
    }
    for (size_t i = 0; i < slate->candidates.count; i++) {
        uint32_t label = slate->candidates.items[i].id;
        MlcList parents = mlc_parents(evidence->hierarchy, label);
        float family = 0, *of = slate->clues.items[i].of;
        for (uint32_t j = 0; j < parents.count; j++) {
            const Totals *parent = &evidence->totals.items[parents.ids[j]];
            float others = parent->children - ranked_score(slate, i) +
                           ranked_score(slate, (size_t)parent->place - 1);
            family = MLC_MAX(family, others);
        }
        of[MLC_CLUE_SIBLINGS] = sqrtf(sqrtf(family));
        of[MLC_CLUE_CHILDREN] = sqrtf(sqrtf(evidence->totals.items[label].children));
    }
    return true;
}

static void spread_row(MlcEvidence *evidence, MlcSparseRow row, bool on)
{
    uint8_t *spread = evidence->spread.items;
    for (uint32_t i = 0; i < row.count; i++)
        spread[row.entries[i].column] = on ? mlc_pack_value(row.entries[i].value) : 0;
}

bool mlc_gather_evidence(MlcEvidence *evidence, MlcText text, const MlcTokens *words,
                         const MlcCandidates *further, MlcSlate *slate)
{
    MlcArena *arena = evidence->arena;
    MlcSparseRow row;
    /* Each step runs while the memory that a later one needs is loading. */
    evidence->words = words;
    if (!start_slate(evidence, slate))
        return false;
    mlc_place_words(&evidence->word_places, text, words);
    prefetch_labels(evidence, slate, 0);
    if (!mlc_vectorize(&evidence->vectorizer, &evidence->tfidf, words, &row) ||
        !add_suggestions(evidence, row, slate) || !add_further(evidence, further, slate) ||
        !MLC_RESERVE(arena, &slate->clues, slate->candidates.count) ||
        !MLC_RESERVE(arena, &evidence->spread, evidence->tfidf.feature_count))
        return false;
    slate->clues.count = slate->candidates.count;
    prefetch_labels(evidence, slate, slate->ranked_count);
    set_score_clues(slate);
    spread_row(evidence, row, true);
    bool running = true;
    for (size_t i = 0; running && i < slate->candidates.count; i++) {
        set_label_clues(evidence, slate->candidates.items[i].id, slate->clues.items[i].of);
        running = mlc_poll_at(arena->run, i);
    }
    spread_row(evidence, row, false);
    set_comparing_clues(slate);
    return running && set_family_clues(evidence, slate);
}
