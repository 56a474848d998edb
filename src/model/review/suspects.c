#include "model/review/suspects.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"
#include "base/random.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"

/* A well-learnt label is as likely wrong as right where its rival has this many times its score. */
#define EVEN_RATIO 10

/* Lower scores do not differ in any way that matters. */
#define LEAST_SCORE 0.002

#define FIRST_ROW_SCORE 0.1

/* A wrong label needs this score to be reported, and a missing one the second. */
#define LEAST_WRONG 0.1
#define LEAST_MISSING 0.5

struct MlcSuspectSearch {
    MlcArena *arena;
    MlcTrainer *trainer;

    MLC_VECTOR(MlcText) ids; /* by a row's number, since rows are dropped and joined */
    MlcPool id_bytes;
};

typedef struct LabelTotals {
    double scores;
    uint32_t rows;
} LabelTotals;

typedef struct Finding {
    uint32_t row, label;
    bool is_missing;
    float score;
} Finding;

typedef struct Judge {
    MlcArena *arena;
    MlcOutOfFold data;
    bool is_single_label;
    LabelTotals *totals; /* by label, over the rows at or under it */
    bool *is_used;       /* by label: some row has that very one */
    MlcKeyTable copies;  /* the payload counts the rows of a text, or of a text with a label */

    /* Of the row in hand. */
    uint32_t row;
    MlcIds labels;
    MlcLineage lineage, above;
    float *scores; /* by label */

    MLC_VECTOR(Finding) findings;
} Judge;

bool mlc_is_quick_to_train(const MlcModel *model)
{
    bool is_quick = true;
    for (uint32_t i = 0; i < model->ensemble.member_count; i++)
        is_quick &= !model->ensemble.members[i].method->trains_once;
    return is_quick;
}

static bool add_hierarchy(MlcTrainer *trainer, const MlcModel *model)
{
    for (uint32_t label = 0; label < mlc_model_label_count(model); label++) {
        MlcList parents = mlc_model_label_parents(model, label);
        MlcTaxon taxon = {.label = mlc_model_label(model, label)};
        for (uint32_t i = 0; i < MLC_MAX(parents.count, 1); i++) {
            if (parents.count > 0)
                taxon.parent = mlc_model_label(model, parents.ids[i]);
            if (!mlc_poll(model->arena->ctx) || !mlc_trainer_add_taxon(trainer, &taxon))
                return false;
        }
    }
    return true;
}

/* The first for a label counts, so the relabellings win over the taxonomy's replacements. */
static bool add_former_labels(MlcTrainer *trainer, const MlcModel *model)
{
    const MlcDictionary *dictionary = &model->dictionary;
    MlcRelabellings relabellings = mlc_model_relabellings(model);
    size_t count = relabellings.count + (dictionary->former ? dictionary->former->names.count : 0);
    for (size_t i = 0; i < count; i++) {
        MlcRelabelling former =
            i < relabellings.count
                ? relabellings.items[i]
                : mlc_former_label(dictionary, (uint32_t)(i - relabellings.count));
        if (!mlc_poll_at(model->arena->ctx, i) ||
            (mlc_dictionary_find(dictionary, former.label) == MLC_NO_ID &&
             !mlc_trainer_add_relabelling(trainer, former)))
            return false;
    }
    return true;
}

MlcSuspectSearch *mlc_suspect_search_create(MlcArena *arena, MlcTrainer *trainer,
                                            const MlcModel *model)
{
    MlcSuspectSearch *search = MLC_NEW(arena, MlcSuspectSearch, 1);
    MlcText separator = model->dictionary.path_separator;
    char *string = mlc_alloc(arena, separator.length + 1, 1);
    if (!search || !string)
        return NULL;
    *search = (MlcSuspectSearch){.arena = arena, .trainer = trainer};
    if (separator.length > 0)
        mlc_trainer_read_labels_as_paths(trainer,
                                         memcpy(string, separator.bytes, separator.length));
    if (!add_former_labels(trainer, model))
        return NULL;
    return model->hierarchy.edge_count == 0 || add_hierarchy(trainer, model) ? search : NULL;
}

bool mlc_suspect_search_add(MlcSuspectSearch *search, const MlcRow *row, MlcText id)
{
    const MlcRowStore *store = mlc_trainer_rows(search->trainer);
    size_t place = store->rows.count;
    MlcRow learnt = *row;
    learnt.split = MLC_SPLIT_TRAIN;
    if (!mlc_trainer_add_row(search->trainer, &learnt))
        return false;
    if (store->rows.count == place || !id.bytes)
        return true;
    char *copy = mlc_pool_copy(search->arena, &search->id_bytes, id.bytes, id.length);
    size_t number = store->rows.items[place].number;
    if (!copy || !MLC_RESERVE(search->arena, &search->ids, number + 1))
        return false;
    search->ids.items[number] = (MlcText){copy, id.length};
    search->ids.count = number + 1;
    return true;
}

static MlcText id_of(const MlcSuspectSearch *search, const MlcStoredRow *row)
{
    return row->number < search->ids.count ? search->ids.items[row->number] : (MlcText){0};
}

static bool take_up_row(Judge *judge, uint32_t row)
{
    const MlcOutOfFold *data = &judge->data;
    MlcRanking last = data->rankings[judge->row], ranking = data->rankings[row];
    for (size_t i = 0; i < last.count; i++)
        judge->scores[last.items[i].id] = 0;
    for (size_t i = 0; i < ranking.count; i++)
        judge->scores[ranking.items[i].id] = (float)mlc_score(ranking.items[i]);
    judge->row = row;

    MlcList stored = mlc_stored_labels(data->store, row);
    if (!mlc_poll_at(judge->arena->ctx, row) ||
        !MLC_RESERVE(judge->arena, &judge->labels, stored.count))
        return false;
    judge->labels.count = stored.count;
    for (uint32_t i = 0; i < stored.count; i++)
        judge->labels.items[i] = data->space->renumbered[stored.ids[i]];
    return mlc_lineage_start(&judge->lineage, &data->space->hierarchy) &&
           mlc_lineage_add(&judge->lineage, (MlcList){judge->labels.items, stored.count});
}

/* Of the row's text with a label, or with MLC_NO_ID for any. */
static uint64_t copy_key(const Judge *judge, uint32_t label)
{
    return mlc_derive_seed(judge->data.duplicates->keys[judge->row].without_numbers, label);
}

static uint32_t copies_with(const Judge *judge, uint32_t label)
{
    return mlc_key_table_probe(&judge->copies, copy_key(judge, label))->payload;
}

static bool count_copy(Judge *judge, uint32_t label)
{
    if (!mlc_key_table_reserve(judge->arena, &judge->copies, 1))
        return false;
    mlc_key_table_add(&judge->copies, copy_key(judge, label))->payload++;
    return true;
}

static bool count_text(Judge *judge)
{
    judge->is_single_label &= judge->labels.count <= 1;
    for (size_t i = 0; i < judge->labels.count; i++)
        judge->is_used[judge->labels.items[i]] = true;
    return count_copy(judge, MLC_NO_ID);
}

static bool count_labels(Judge *judge)
{
    bool has_copies = copies_with(judge, MLC_NO_ID) > 1;
    for (size_t i = 0; i < judge->lineage.members.count; i++) {
        uint32_t label = judge->lineage.members.items[i];
        judge->totals[label].scores += judge->scores[label];
        judge->totals[label].rows++;
        if (has_copies && !count_copy(judge, label))
            return false;
    }
    return true;
}

/* What speaks against a label: the best of those that it excludes, or else its own absence. */
static double rival_score(const Judge *judge, uint32_t label)
{
    MlcRanking ranking = judge->data.rankings[judge->row];
    if (!judge->is_single_label)
        return 1 - judge->scores[label];
    for (size_t i = 0; i < ranking.count; i++) {
        if (!mlc_lineage_has(&judge->lineage, ranking.items[i].id))
            return fmin(mlc_score(ranking.items[i]), 1 - judge->scores[label]);
    }
    return 0;
}

static double chance_of_wrong(const Judge *judge, uint32_t label)
{
    const LabelTotals *totals = &judge->totals[label];
    double own = judge->scores[label] + LEAST_SCORE, rival = rival_score(judge, label);
    /* Among the other rows, and one more. Only a sure rival can speak against a label's one row. */
    double prior = judge->is_single_label ? FIRST_ROW_SCORE : 0;
    double usual = (fmax(totals->scores - judge->scores[label], 0) + prior) / totals->rows;
    double against = usual * usual * rival;
    double by_scores = against / (against + EVEN_RATIO * own);

    double copies = copies_with(judge, MLC_NO_ID);
    if (copies == 1)
        return by_scores;
    double with = copies_with(judge, label), without = (copies - with) * (rival + LEAST_SCORE);
    return by_scores + (1 - by_scores) * without / (without + with * own);
}

static bool report(Judge *judge, uint32_t label, bool is_missing, double score)
{
    return MLC_PUSH(judge->arena, &judge->findings,
                    (Finding){judge->row, label, is_missing, (float)score});
}

/* Only the most specific labels are reported, since their ancestors follow from them. */
static bool find_wrong(Judge *judge)
{
    const MlcHierarchy *hierarchy = &judge->data.space->hierarchy;
    if (!mlc_lineage_start(&judge->above, hierarchy))
        return false;
    for (size_t i = 0; i < judge->labels.count; i++) {
        if (!mlc_lineage_add(&judge->above, mlc_parents(hierarchy, judge->labels.items[i])))
            return false;
    }
    for (size_t i = 0; i < judge->labels.count; i++) {
        uint32_t label = judge->labels.items[i];
        double score = mlc_lineage_has(&judge->above, label) ? 0 : chance_of_wrong(judge, label);
        if (score >= LEAST_WRONG && !report(judge, label, false, score))
            return false;
    }
    return true;
}

/* A ranking has each label after its ancestors, so from its end the most specific come first. */
static bool find_missing(Judge *judge)
{
    MlcRanking ranking = judge->data.rankings[judge->row];
    if (judge->is_single_label && judge->labels.count > 0)
        return true;
    for (size_t i = ranking.count; i-- > 0;) {
        uint32_t label = ranking.items[i].id;
        if (judge->scores[label] < LEAST_MISSING || !judge->is_used[label] ||
            mlc_lineage_has(&judge->lineage, label))
            continue;
        if (!report(judge, label, true, judge->scores[label]) ||
            !mlc_lineage_add(&judge->lineage, (MlcList){&label, 1}))
            return false;
    }
    return true;
}

static bool judge_row(Judge *judge)
{
    return find_wrong(judge) && find_missing(judge);
}

static bool judge_rows(Judge *judge)
{
    static bool (*const passes[])(Judge *) = {count_text, count_labels, judge_row};
    uint32_t label_count = judge->data.space->dictionary.count;
    judge->totals = MLC_NEW(judge->arena, LabelTotals, label_count);
    judge->is_used = MLC_NEW(judge->arena, bool, label_count);
    judge->scores = MLC_NEW(judge->arena, float, label_count);
    if (!judge->totals || !judge->is_used || !judge->scores)
        return false;
    for (size_t pass = 0; pass < MLC_COUNT_OF(passes); pass++) {
        for (uint32_t row = 0; row < mlc_given_rows(judge->data.store); row++) {
            if (!take_up_row(judge, row) || !passes[pass](judge))
                return false;
        }
    }
    return true;
}

static MlcSuspect *list_suspects(const MlcSuspectSearch *search, const Judge *judge, size_t count)
{
    MlcSuspect *suspects = MLC_NEW(search->arena, MlcSuspect, count);
    MlcSortItem *order = MLC_NEW(judge->arena, MlcSortItem, judge->findings.count);
    if (!suspects || !order)
        return NULL;
    for (size_t i = 0; i < judge->findings.count; i++)
        order[i].minor = mlc_order_key(-judge->findings.items[i].score, (uint32_t)i);
    if (!mlc_sort_items(search->arena->ctx, order, judge->findings.count))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const Finding *finding = &judge->findings.items[(uint32_t)order[i].minor];
        const MlcStoredRow *row = &judge->data.store->rows.items[finding->row];
        MlcText label = mlc_dictionary_label(&judge->data.space->dictionary, finding->label);
        suspects[i] =
            (MlcSuspect){id_of(search, row), row->text, label, finding->is_missing, finding->score};
    }
    return suspects;
}

bool mlc_suspect_search_finish(MlcSuspectSearch *search, uint64_t n, const MlcSuspect **suspects,
                               size_t *count)
{
    MLC_SCRATCH(scratch, search->arena->ctx);
    Judge judge = {.arena = &scratch,
                   .is_single_label = true,
                   .lineage.arena = &scratch,
                   .above.arena = &scratch};
    *count = 0;
    if (n == 0 || mlc_trainer_rows(search->trainer)->rows.count == 0)
        return true;
    if (!mlc_trainer_predict_out_of_fold(search->trainer, &judge.data) || !judge_rows(&judge))
        return false;
    *count = MLC_MIN(n, judge.findings.count);
    *suspects = list_suspects(search, &judge, *count);
    return *suspects != NULL;
}
