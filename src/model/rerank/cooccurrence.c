#include "model/rerank/cooccurrence.h"

#include "sparse/packed.h"

#define SECTION "evidence.cooccurrence"

typedef struct Counter {
    MlcArena *scratch;
    const MlcLists *labels;
    uint32_t *counts; /* by label; all zero between labels */
    uint32_t *found;
    MlcTop top;
    MlcCandidates commonest; /* a log_score is a fraction */
} Counter;

static bool find_commonest(Counter *counter, uint32_t label, MlcList rows)
{
    uint32_t found = 0;
    for (uint32_t at = 0; at < rows.count; at++) {
        MlcList labels = mlc_list(counter->labels, rows.ids[at]);
        for (uint32_t i = 0; i < labels.count; i++) {
            counter->found[found] = labels.ids[i];
            found += counter->counts[labels.ids[i]]++ == 0;
        }
        if (!mlc_poll_at(counter->scratch->ctx, at))
            return false;
    }
    if (!mlc_top_start(counter->scratch, &counter->top, MLC_MOST_COOCCURRING))
        return false;
    for (uint32_t i = 0; i < found; i++) {
        uint32_t other = counter->found[i], shared = counter->counts[other];
        float fraction = (float)shared / ((float)rows.count + 1);
        counter->counts[other] = 0;
        if (other != label && other < MLC_PACKED_IDS && shared > 1 &&
            fraction >= counter->top.floor)
            mlc_top_offer(&counter->top, (MlcCandidate){other, fraction});
    }
    return mlc_top_finish(counter->scratch, &counter->top, &counter->commonest);
}

bool mlc_write_cooccurrence(MlcImageWriter *writer, const MlcLists *labels, uint32_t label_count)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    Counter counter = {&scratch, labels, MLC_NEW(&scratch, uint32_t, label_count),
                       .found = MLC_NEW(&scratch, uint32_t, (size_t)label_count + 1)};
    MlcLists label_rows;
    MlcListBuilder packed;
    if (!counter.counts || !counter.found ||
        !mlc_invert_lists(&scratch, labels, label_count, &label_rows) ||
        !mlc_start_lists(writer->arena, &packed))
        return false;
    for (uint32_t label = 0; label < label_count; label++) {
        if (!mlc_poll_at(scratch.ctx, label) ||
            !find_commonest(&counter, label, mlc_list(&label_rows, label)))
            return false;
        for (size_t i = 0; i < counter.commonest.count; i++) {
            MlcCandidate other = counter.commonest.items[i];
            uint8_t value = mlc_pack_value(other.log_score);
            if (value > 0 && !MLC_PUSH(writer->arena, &packed.ids, other.id << 8 | value))
                return false;
        }
        if (!mlc_end_list(writer->arena, &packed))
            return false;
    }
    MlcLists lists = mlc_built_lists(&packed);
    return packed.ids.count == 0 || mlc_write_lists(writer, SECTION, &lists);
}

bool mlc_read_cooccurrence(const MlcImageReader *reader, uint32_t label_count, MlcLists *lists)
{
    MlcListShape shape = {label_count, MLC_MOST_COOCCURRING, (uint64_t)label_count << 8};
    return !mlc_has_section(reader, SECTION) || mlc_read_lists(reader, SECTION, shape, lists);
}
