#include "model/rerank/features.h"

#include <math.h>

#include "model/rerank/cooccurrence.h"
#include "model/rerank/name_index.h"

/* How many candidates the labels' texts and the similar rows may add. */
#define SUGGESTED_BY_TEXT(index) ((index)->candidates * 3 / 8)
#define SUGGESTED_BY_VOTES(index) ((index)->candidates / 4)

/* How many of a text's features find its neighbours. */
#define QUERY_FEATURES(index) (12 + (index)->header->neighbours * 3 / 4)

/* With shared rows. A label whose text is less like the row is hardly ever right. */
#define LEAST_SUGGESTED_COSINE 0.05F

#define MOST_VOTERS 8

#define WHOLE_NAME 0.999F

/* A worse margin counts as this, as does having none. */
#define WORST_MARGIN (-3.0F)
#define WORST_PENALTY 27.0F

/* What is summed for a label during one text. All zero between texts. */
typedef struct Totals {
    uint32_t place; /* 1 + its place on the shortlist */
    float votes, nearest_voter;
    float children; /* its children's scores */
} Totals;

struct MlcFeatureIndex {
    MlcArena *arena;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    const MlcFeatureIndexHeader *header;
    uint32_t candidates;
    MlcTfidf tfidf;
    const MlcMethod *sharer; /* NULL where the tfidf is its own */
    MlcView *sharers_view;
    MlcLists centroids, names; /* by label; there may be no centroids */
    MlcLists texts, rows;      /* by feature */
    MlcLists row_labels;
    MlcLists cooccurrence; /* by label, or zeroed */
    const uint8_t *has_children;
    const uint32_t *counts; /* by label: its pooled count. In a model of 1.0.0, its rows */
    MlcNameIndex name_index;
    const MlcFeatureGroup *text_features; /* NULL where every feature has a list of texts */

    MlcText text;
    const MlcTokens *words;
    MlcVectorizer vectorizer;
    MlcBytes spread; /* the text's row, by feature; all zero between texts */
    MlcMatcher text_matcher, row_matcher;
    MLC_VECTOR(Totals) totals;
    MlcIds touched; /* the labels whose totals are in use; some twice */
    MLC_VECTOR(uint64_t) order;
    MLC_VECTOR(MlcEntry) largest, in_texts;
    bool has_placed_words;
    float vote_total;
    MlcTop top;
    MlcCandidates most_voted;
    MlcWordPlaces *word_places; /* during mlc_gather_features */
};

static bool read_neighbours(const MlcImageReader *reader, MlcFeatureIndex *index)
{
    uint32_t rows = index->header->row_count;
    MlcListShape columns = {index->tfidf.feature_count, MLC_MAX_INDEX_ENTRIES, (uint64_t)rows << 8};
    MlcListShape labels = {rows, MLC_MAX_LABELS_PER_ROW, index->dictionary->count};
    if (index->header->neighbours > MLC_MAX_NEIGHBOURS)
        return MLC_DAMAGED(reader->ctx, "evidence");
    return mlc_read_lists(reader, "evidence.rows", columns, &index->rows) &&
           mlc_read_lists(reader, "evidence.row_labels", labels, &index->row_labels);
}

/* A model of 1.0.0 has none of these sections. */
static bool read_rare_labels(const MlcImageReader *reader, MlcFeatureIndex *index)
{
    uint32_t labels = index->dictionary->count;
    index->counts = index->dictionary->support;
    if (!mlc_has_section(reader, "evidence.counts"))
        return true;
    index->counts = mlc_read_exact(reader, "evidence.counts", 0, sizeof(uint32_t), labels);
    return index->counts &&
           mlc_read_name_index(reader, index->tfidf.feature_count, labels, &index->name_index);
}

static bool read_texts(const MlcImageReader *reader, MlcFeatureIndex *index)
{
    uint32_t features = index->tfidf.feature_count;
    MlcListShape shape = {features, MLC_MAX_INDEX_ENTRIES, (uint64_t)index->dictionary->count << 8};
    if (mlc_has_section(reader, "evidence.text_features")) {
        const MlcFeatureGroup *groups =
            mlc_read_exact(reader, "evidence.text_features", 0, sizeof(*groups), features / 32 + 1);
        if (!groups)
            return false;
        for (uint32_t i = 0, count = 0; reader->untrusted && i <= features / 32; i++) {
            if (groups[i].before != count)
                return MLC_DAMAGED(reader->ctx, "evidence.text_features");
            count += mlc_count_bits(groups[i].members);
        }
        index->text_features = groups;
        shape.count = groups[features / 32].before + mlc_count_bits(groups[features / 32].members);
    }
    return mlc_read_lists(reader, "evidence.texts", shape, &index->texts);
}

static bool find_tfidf(const MlcImageReader *reader, MlcIndexOwner owner, MlcFeatureIndex *index)
{
    const MlcTfidf *shared = owner.method->tfidf ? owner.method->tfidf(owner.view) : NULL;
    if (!shared || mlc_has_section(reader, "features"))
        return mlc_read_tfidf(reader, &index->tfidf);
    index->tfidf = *shared;
    index->sharer = owner.method;
    index->sharers_view = owner.view;
    return true;
}

MlcFeatureIndex *mlc_open_feature_index(MlcArena *arena, const MlcImageReader *reader,
                                        MlcIndexOwner owner)
{
    MlcFeatureIndex *index = MLC_NEW(arena, MlcFeatureIndex, 1);
    if (!index || !find_tfidf(reader, owner, index))
        return NULL;
    index->arena = index->vectorizer.arena = arena;
    index->text_matcher.arena = index->row_matcher.arena = arena;
    index->vectorizer.shares_all_words = true;
    index->dictionary = owner.dictionary;
    index->hierarchy = owner.hierarchy;
    index->candidates = owner.candidates;

    uint32_t labels = owner.dictionary->count, features = index->tfidf.feature_count;
    MlcListShape centroids = {labels, MLC_MAX_INDEX_ENTRIES, (uint64_t)features << 8};
    MlcListShape names = {labels, MLC_MAX_NAME_WORDS * MLC_NAME_WORD_ITEMS, UINT64_MAX};
    index->header = mlc_read_exact(reader, "evidence", 0, sizeof(MlcFeatureIndexHeader), 1);
    index->has_children = mlc_read_exact(reader, "evidence.parents", 0, 1, labels);
    bool opened = index->header && index->has_children && read_rare_labels(reader, index) &&
                  read_texts(reader, index) &&
                  mlc_read_cooccurrence(reader, labels, &index->cooccurrence) &&
                  mlc_read_lists(reader, "evidence.names", names, &index->names) &&
                  (!mlc_has_section(reader, "evidence.centroids") ||
                   mlc_read_lists(reader, "evidence.centroids", centroids, &index->centroids)) &&
                  (index->header->neighbours == 0 || read_neighbours(reader, index));
    return opened ? index : NULL;
}

/* Many texts meet no label that has a name. */
static const MlcWordPlaces *word_places(MlcFeatureIndex *index)
{
    if (!index->has_placed_words)
        mlc_place_words(index->word_places, index->text, index->words);
    index->has_placed_words = true;
    return index->word_places;
}

static Totals *touch(MlcFeatureIndex *index, uint32_t label)
{
    return MLC_PUSH(index->arena, &index->touched, label) ? &index->totals.items[label] : NULL;
}

static bool place_on_shortlist(MlcFeatureIndex *index, uint32_t label, size_t place)
{
    if (index->centroids.starts)
        __builtin_prefetch(&index->centroids.starts[label]);
    __builtin_prefetch(&index->names.starts[label]);
    if (index->cooccurrence.starts)
        __builtin_prefetch(&index->cooccurrence.starts[label]);
    __builtin_prefetch(&index->counts[label]);
    Totals *totals = touch(index, label);
    if (totals)
        totals->place = (uint32_t)place + 1;
    return totals != NULL;
}

static bool suggest_one(MlcFeatureIndex *index, uint32_t label, MlcShortlist *shortlist)
{
    return index->totals.items[label].place ||
           (place_on_shortlist(index, label, shortlist->candidates.count) &&
            MLC_PUSH(index->arena, &shortlist->candidates,
                     (MlcCandidate){label, MLC_LOWEST_LOG_SCORE}));
}

static bool suggest(MlcFeatureIndex *index, const MlcCandidates *suggested, MlcShortlist *shortlist)
{
    for (size_t i = 0; i < suggested->count; i++) {
        if (!suggest_one(index, suggested->items[i].id, shortlist))
            return false;
    }
    return true;
}

static bool list_named_labels(MlcFeatureIndex *index, MlcSparseRow row)
{
    const MlcIds *named = &index->name_index.found;
    if (!mlc_find_named_labels(index->arena, &index->name_index, row))
        return false;
    for (size_t i = 0; i < named->count; i++)
        __builtin_prefetch(&index->names.starts[named->items[i]]);
    return true;
}

/* Little else can find a label with few rows, so no likelier text crowds out its whole name. */
static bool suggest_whole_names(MlcFeatureIndex *index, MlcShortlist *shortlist)
{
    const MlcIds *named = &index->name_index.found;
    for (size_t i = 0; i < named->count; i++)
        __builtin_prefetch(mlc_list(&index->names, named->items[i]).ids);
    for (size_t i = 0; i < named->count; i++) {
        if (!mlc_poll_at(index->arena->ctx, i) ||
            (mlc_holds_whole_name(word_places(index), mlc_list(&index->names, named->items[i])) &&
             !suggest_one(index, named->items[i], shortlist)))
            return false;
    }
    return true;
}

/* The row's largest entries, which decide what it is near to and have the shortest columns. */
static bool keep_largest_features(MlcFeatureIndex *index, MlcSparseRow *row)
{
    uint32_t wanted = QUERY_FEATURES(index);
    if (row->count <= wanted)
        return true;
    if (!MLC_RESERVE(index->arena, &index->order, row->count) ||
        !MLC_RESERVE(index->arena, &index->largest, wanted))
        return false;
    uint64_t *order = index->order.items;
    for (uint32_t i = 0; i < row->count; i++)
        order[i] = mlc_order_key(-row->entries[i].value, i);
    mlc_select_smallest(order, row->count, wanted);
    for (uint32_t i = 0; i < wanted; i++)
        index->largest.items[i] = row->entries[(uint32_t)order[i]];
    *row = (MlcSparseRow){index->largest.items, wanted};
    return true;
}

static bool take_votes(MlcFeatureIndex *index, MlcSparseRow row, MlcShortlist *shortlist)
{
    const MlcCandidates *nearest = &index->row_matcher.best;
    if (!keep_largest_features(index, &row) ||
        !mlc_match(&index->row_matcher, &index->rows, index->header->row_count, row,
                   index->header->neighbours) ||
        !mlc_top_start(index->arena, &index->top, SUGGESTED_BY_VOTES(index)))
        return false;
    size_t first_voted = index->touched.count;
    index->vote_total = 0;
    for (size_t i = 0; i < nearest->count; i++) {
        /* Cubed, so that one near row outweighs many that share a word or two. */
        float cosine = MLC_MIN(nearest->items[i].log_score, 1),
              vote = cosine * cosine * cosine + 1e-12F;
        MlcList labels = mlc_list(&index->row_labels, nearest->items[i].id);
        index->vote_total += vote;
        for (uint32_t j = 0; j < labels.count; j++) {
            Totals *totals = &index->totals.items[labels.ids[j]];
            if (totals->votes == 0 && !touch(index, labels.ids[j]))
                return false;
            totals->votes += vote;
            totals->nearest_voter = MLC_MAX(totals->nearest_voter, cosine);
        }
    }
    for (size_t i = first_voted; i < index->touched.count; i++) {
        uint32_t label = index->touched.items[i];
        if (index->totals.items[label].votes >= index->top.floor)
            mlc_top_offer(&index->top, (MlcCandidate){label, index->totals.items[label].votes});
    }
    return mlc_top_finish(index->arena, &index->top, &index->most_voted) &&
           suggest(index, &index->most_voted, shortlist);
}

static void prefetch_labels(const MlcFeatureIndex *index, const MlcShortlist *shortlist,
                            size_t from)
{
    for (size_t i = from; i < shortlist->candidates.count; i++) {
        uint32_t label = shortlist->candidates.items[i].id;
        __builtin_prefetch(mlc_list(&index->names, label).ids);
        if (index->cooccurrence.starts && i < MOST_VOTERS)
            __builtin_prefetch(mlc_list(&index->cooccurrence, label).ids);
        if (!index->centroids.starts)
            continue;
        MlcList centroid = mlc_list(&index->centroids, label);
        for (uint32_t at = 0; at <= centroid.count; at += MLC_CACHE_LINE / sizeof(uint32_t))
            __builtin_prefetch(centroid.ids + at);
    }
}

static bool start_shortlist(MlcFeatureIndex *index, MlcShortlist *shortlist)
{
    if (!MLC_RESERVE(index->arena, &index->totals, index->dictionary->count))
        return false;
    while (index->touched.count > 0)
        index->totals.items[index->touched.items[--index->touched.count]] = (Totals){0};
    shortlist->ranked_count = shortlist->candidates.count;
    for (size_t i = 0; i < shortlist->ranked_count; i++) {
        if (!place_on_shortlist(index, shortlist->candidates.items[i].id, i))
            return false;
    }
    return true;
}

static bool match_texts(MlcFeatureIndex *index, MlcSparseRow row)
{
    if (!MLC_RESERVE(index->arena, &index->in_texts, row.count))
        return false;
    MlcSparseRow query = {index->in_texts.items, 0};
    for (uint32_t i = 0; index->text_features && index->texts.count > 0 && i < row.count; i++) {
        MlcEntry entry = row.entries[i];
        MlcFeatureGroup group = index->text_features[entry.column / 32];
        query.entries[query.count] = entry;
        query.count += group.members >> entry.column % 32 & 1;
    }
    for (uint32_t i = 0; i < query.count; i++) {
        uint32_t feature = query.entries[i].column;
        MlcFeatureGroup group = index->text_features[feature / 32];
        query.entries[i].column =
            group.before + mlc_count_bits(group.members & ((1U << feature % 32) - 1));
    }
    if (!mlc_match(&index->text_matcher, &index->texts, index->dictionary->count,
                   index->text_features ? query : row, SUGGESTED_BY_TEXT(index)))
        return false;
    MlcCandidates *best = &index->text_matcher.best;
    while (index->sharer && best->count > 0 &&
           best->items[best->count - 1].log_score < LEAST_SUGGESTED_COSINE)
        best->count--;
    return true;
}

static bool add_suggestions(MlcFeatureIndex *index, MlcSparseRow row, MlcShortlist *shortlist)
{
    return list_named_labels(index, row) && match_texts(index, row) &&
           suggest(index, &index->text_matcher.best, shortlist) &&
           suggest_whole_names(index, shortlist) &&
           (index->header->neighbours == 0 || take_votes(index, row, shortlist));
}

/* One that was suggested too keeps its features. It only gains a score, for models with no
 * reranker. */
static bool add_further(MlcFeatureIndex *index, const MlcCandidates *further,
                        MlcShortlist *shortlist)
{
    shortlist->usual_count = shortlist->candidates.count;
    for (size_t i = 0; i < further->count; i++) {
        MlcCandidate label = further->items[i];
        uint32_t place = index->totals.items[label.id].place;
        if (place)
            shortlist->candidates.items[place - 1] = label;
        else if (!place_on_shortlist(index, label.id, shortlist->candidates.count) ||
                 !MLC_PUSH(index->arena, &shortlist->candidates, label))
            return false;
    }
    return true;
}

/* Close enough to the binary logarithm for a feature, and far quicker. value is at least 1. */
static inline float rough_log(float value)
{
    return (float)(mlc_load32(&value) - 0x3F800000U) * (1.0F / (1 << 23));
}

static void set_score_features(const MlcShortlist *shortlist)
{
    MlcFeatureRow *features = shortlist->features.items;
    float total = 0;
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        bool is_ranked = i < shortlist->ranked_count || i >= shortlist->usual_count;
        float log_score = shortlist->candidates.items[i].log_score;
        float *of = features[i].of;
        of[MLC_RERANK_RANKED] = is_ranked;
        of[MLC_RERANK_MARGIN] =
            is_ranked ? -mlc_cube_root(MLC_MIN(-log_score, WORST_PENALTY)) : WORST_MARGIN;
        of[MLC_RERANK_SCORE] = is_ranked ? expf(MLC_MAX(log_score, -30)) : 0;
        of[MLC_RERANK_BEHIND_BEST] = features[0].of[MLC_RERANK_MARGIN] - of[MLC_RERANK_MARGIN];
        of[MLC_RERANK_RANK] = rough_log((float)MLC_MIN(i, shortlist->ranked_count) + 1);
        total += i < shortlist->ranked_count ? of[MLC_RERANK_SCORE] : 0;
    }
    for (size_t i = 0; i < shortlist->candidates.count; i++)
        features[i].of[MLC_RERANK_SCORE_TOTAL] = rough_log(1 + total);
}

static void set_name_features(MlcNameMatch match, float *of)
{
    float place = (float)match.first_place;
    of[MLC_RERANK_NAME_WHOLE] = match.whole;
    of[MLC_RERANK_NAME_STEM] = match.stem;
    of[MLC_RERANK_NAME_ENDING] = match.ending;
    of[MLC_RERANK_NAME_COMPLETE] = (float)(match.whole > WHOLE_NAME);
    of[MLC_RERANK_NAME_IN_FIRST_LINE] = match.in_first_line;
    of[MLC_RERANK_NAME_WEIGHT] = rough_log(1 + match.weight);
    of[MLC_RERANK_NAME_PHRASE] = match.phrase;
    of[MLC_RERANK_NAME_WORDS] = rough_log((float)match.words + 1);
    of[MLC_RERANK_NAME_FIRST_WORD] = match.first_word;
    of[MLC_RERANK_NAME_LAST_WORD] = match.last_word;
    of[MLC_RERANK_NAME_EARLY] = rough_log((MLC_SEARCHED_WORDS + 1) / (place + 1)) * match.stem;
    of[MLC_RERANK_NAME_AT_START] = (float)(match.first_place == 0);
}

static void set_label_features(const MlcFeatureIndex *index, uint32_t label, float *of)
{
    uint32_t support = index->counts[label];
    of[MLC_RERANK_SUPPORT] = rough_log((float)support + 1);
    of[MLC_RERANK_UNSEEN] = (float)(support == 0);
    of[MLC_RERANK_HAS_CHILDREN] = (float)(index->has_children[label] != 0);
    of[MLC_RERANK_TEXT_LENGTH] = rough_log((float)index->words->list.count + 1);
}

static void set_text_features(MlcFeatureIndex *index, uint32_t label, float *of)
{
    const Totals *totals = &index->totals.items[label];
    const MlcCandidates *nearest = &index->row_matcher.best;
    MlcList names = mlc_list(&index->names, label);
    if (index->centroids.starts)
        of[MLC_RERANK_CENTROID] = sqrtf(
            MLC_MIN(mlc_packed_dot(mlc_list(&index->centroids, label), index->spread.items), 1));
    of[MLC_RERANK_TEXT] = MLC_MIN(index->text_matcher.cosines.items[label], 1);
    if (names.count > 0)
        set_name_features(mlc_match_names(word_places(index), names), of);
    of[MLC_RERANK_VOTE_FRACTION] =
        totals->votes > 0 ? sqrtf(MLC_MIN(totals->votes / index->vote_total, 1)) : 0;
    of[MLC_RERANK_NEAREST_VOTER] = totals->nearest_voter;
    of[MLC_RERANK_NEAREST_ROW] = nearest->count > 0 ? MLC_MIN(nearest->items[0].log_score, 1) : 0;
}

static void set_comparing_features(const MlcShortlist *shortlist)
{
    float best_centroid = 1e-3F, best_text = 1e-3F, complete = 0;
    for (size_t i = 0; i < shortlist->usual_count; i++) {
        const float *of = shortlist->features.items[i].of;
        best_centroid = MLC_MAX(best_centroid, of[MLC_RERANK_CENTROID]);
        best_text = MLC_MAX(best_text, of[MLC_RERANK_TEXT]);
        complete += of[MLC_RERANK_NAME_COMPLETE];
    }
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        float *of = shortlist->features.items[i].of;
        of[MLC_RERANK_CENTROID_RATIO] = MLC_MIN(of[MLC_RERANK_CENTROID] / best_centroid, 1);
        of[MLC_RERANK_TEXT_RATIO] = MLC_MIN(of[MLC_RERANK_TEXT] / best_text, 1);
        of[MLC_RERANK_NAME_RIVALS] =
            rough_log(MLC_MAX(1 + complete - of[MLC_RERANK_NAME_COMPLETE], 1));
    }
}

static float ranked_score(const MlcShortlist *shortlist, size_t place)
{
    return place < shortlist->ranked_count ? shortlist->features.items[place].of[MLC_RERANK_SCORE]
                                           : 0;
}

static bool set_family_features(MlcFeatureIndex *index, const MlcShortlist *shortlist)
{
    if (index->hierarchy->edge_count == 0)
        return true;
    for (size_t i = 0; i < shortlist->ranked_count; i++) {
        MlcList parents = mlc_parents(index->hierarchy, shortlist->candidates.items[i].id);
        for (uint32_t j = 0; j < parents.count; j++) {
            Totals *totals = touch(index, parents.ids[j]);
            if (!totals)
                return false;
            totals->children += ranked_score(shortlist, i);
        }
    }
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        uint32_t label = shortlist->candidates.items[i].id;
        MlcList parents = mlc_parents(index->hierarchy, label);
        float family = 0, *of = shortlist->features.items[i].of;
        for (uint32_t j = 0; j < parents.count; j++) {
            const Totals *parent = &index->totals.items[parents.ids[j]];
            float others = parent->children - ranked_score(shortlist, i) +
                           ranked_score(shortlist, (size_t)parent->place - 1);
            family = MLC_MAX(family, others);
        }
        of[MLC_RERANK_SIBLINGS] = sqrtf(sqrtf(family));
        of[MLC_RERANK_CHILDREN] = sqrtf(sqrtf(index->totals.items[label].children));
    }
    return true;
}

/* The best labels vote by their scores. A voter's nearness is how far the others bear it out. */
static void set_cooccurrence_features(const MlcFeatureIndex *index, const MlcShortlist *shortlist)
{
    MlcFeatureRow *features = shortlist->features.items;
    size_t voters = MLC_MIN(shortlist->ranked_count, MOST_VOTERS);
    for (size_t voter = 0; voter < voters; voter++) {
        MlcList others = mlc_list(&index->cooccurrence, shortlist->candidates.items[voter].id);
        uint32_t listed[MLC_MOST_COOCCURRING + 1], count = 0;
        for (uint32_t i = 0; i < others.count; i++) {
            uint32_t place = index->totals.items[others.ids[i] >> 8].place;
            listed[count] = others.ids[i];
            count += place != 0;
        }
        float *own = features[voter].of;
        for (uint32_t i = 0; i < count; i++) {
            size_t place = index->totals.items[listed[i] >> 8].place - 1;
            float *of = features[place].of,
                  fraction = (float)(listed[i] & 0xFF) * (1.0F / MLC_PACKED_ONE);
            of[MLC_RERANK_VOTE_FRACTION] += own[MLC_RERANK_SCORE] * fraction;
            /* By the best label, or for that one by the next. */
            of[MLC_RERANK_NEAREST_VOTER] += fraction * (float)(voter == (place == 0));
            own[MLC_RERANK_NEAREST_ROW] +=
                fraction * of[MLC_RERANK_SCORE] * (float)(place < voters);
        }
    }
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        float *of = features[i].of;
        of[MLC_RERANK_VOTE_FRACTION] = sqrtf(of[MLC_RERANK_VOTE_FRACTION]);
        of[MLC_RERANK_NEAREST_VOTER] = sqrtf(of[MLC_RERANK_NEAREST_VOTER]);
    }
}

static void spread_row(MlcFeatureIndex *index, MlcSparseRow row, bool on)
{
    uint8_t *spread = index->spread.items;
    for (uint32_t i = 0; index->centroids.starts && i < row.count; i++)
        spread[row.entries[i].column] = on ? mlc_pack_value(row.entries[i].value) : 0;
}

static bool compare_with_text(MlcFeatureIndex *index, MlcSparseRow row, MlcShortlist *shortlist)
{
    if (index->centroids.starts &&
        !MLC_RESERVE(index->arena, &index->spread, index->tfidf.feature_count))
        return false;
    spread_row(index, row, true);
    bool running = true;
    for (size_t i = 0; running && i < shortlist->candidates.count; i++) {
        set_text_features(index, shortlist->candidates.items[i].id,
                          shortlist->features.items[i].of);
        running = mlc_poll_at(index->arena->ctx, i);
    }
    spread_row(index, row, false);
    set_comparing_features(shortlist);
    if (index->cooccurrence.starts)
        set_cooccurrence_features(index, shortlist);
    return running;
}

static bool gather_features(MlcFeatureIndex *index, const MlcCandidates *further,
                            MlcShortlist *shortlist)
{
    const MlcTokens *words = index->words;
    MlcSparseRow row;
    /* Each step runs while the memory that a later one needs is loading. */
    if (!start_shortlist(index, shortlist) ||
        !(index->sharer ? index->sharer->row(index->sharers_view, words, &row)
                        : mlc_vectorize(&index->vectorizer, &index->tfidf, words, &row)))
        return false;
    prefetch_labels(index, shortlist, 0);
    if (!add_suggestions(index, row, shortlist) || !add_further(index, further, shortlist) ||
        !MLC_RESERVE(index->arena, &shortlist->features, shortlist->candidates.count))
        return false;
    shortlist->features.count = shortlist->candidates.count;
    prefetch_labels(index, shortlist, shortlist->ranked_count);
    memset(shortlist->features.items, 0, shortlist->features.count * sizeof(MlcFeatureRow));
    set_score_features(shortlist);
    for (size_t i = 0; i < shortlist->candidates.count; i++)
        set_label_features(index, shortlist->candidates.items[i].id,
                           shortlist->features.items[i].of);
    return compare_with_text(index, row, shortlist) && set_family_features(index, shortlist);
}

bool mlc_gather_features(MlcFeatureIndex *index, MlcText text, const MlcTokens *words,
                         const MlcCandidates *further, MlcShortlist *shortlist)
{
    /* On the stack, it stays in the cache while a query alternates among models. */
    MlcWordPlaces word_places;
    index->text = text;
    index->words = words;
    index->word_places = &word_places;
    index->has_placed_words = false;
    bool is_gathered = gather_features(index, further, shortlist);
    index->word_places = NULL;
    return is_gathered;
}

bool mlc_is_rare_label(const MlcFeatureRow *features)
{
    return features->of[MLC_RERANK_SUPPORT] < rough_log(MLC_RARE_LABEL_ROWS + 1) &&
           !mlc_is_heading(features);
}

void mlc_keep_only_rare_names(MlcShortlist *shortlist)
{
    size_t kept = 0;
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        MlcFeatureRow features = shortlist->features.items[i];
        bool is_rare = mlc_is_rare_label(&features);
        for (int feature = MLC_RERANK_TEXT; !is_rare && feature < MLC_RERANK_TEXT_LENGTH; feature++)
            features.of[feature] = 0;
        shortlist->candidates.items[kept] = shortlist->candidates.items[i];
        shortlist->features.items[kept] = features;
        kept += is_rare || i < shortlist->ranked_count;
    }
    shortlist->candidates.count = shortlist->features.count = shortlist->usual_count = kept;
    set_comparing_features(shortlist);
}
