#include "sparse/ranker.h"

#include "sparse/dense.h"

/* Far above what training gives, and low enough that no sum of cubed margins overflows. */
#define MAX_SCALE 1e3F
#define MAX_INTERCEPT 1e6F

/* A place shares 64 bits with a 16-bit value during a search. */
#define MAX_RECORD_BYTES ((uint64_t)1 << 40)

static bool write_dense(MlcImageWriter *writer, uint32_t index, const MlcRanker *ranker)
{
    size_t outputs = mlc_output_count(&ranker->tree);
    return mlc_add_section(writer, "ranker.dense", index, ranker->dense_weights,
                           outputs * ranker->dense_width) &&
           mlc_add_section(writer, "ranker.dense_scales", index, ranker->dense_scales,
                           outputs * sizeof(float));
}

bool mlc_write_ranker(MlcImageWriter *writer, uint32_t index, const MlcRanker *ranker)
{
    size_t output_bytes = mlc_output_count(&ranker->tree) * sizeof(float);
    return mlc_write_tree(writer, index, &ranker->tree) &&
           mlc_add_section(writer, "ranker.scales", index, ranker->scales, output_bytes) &&
           mlc_add_section(writer, "ranker.intercepts", index, ranker->intercepts, output_bytes) &&
           mlc_add_section(writer, "ranker.roots", index, ranker->roots,
                           ranker->feature_count * sizeof(uint64_t)) &&
           mlc_add_section(writer, "ranker.records", index, ranker->records,
                           ranker->record_bytes) &&
           (ranker->dense_width == 0 || write_dense(writer, index, ranker));
}

typedef struct Verifier {
    MlcContext *ctx;
    const MlcRanker *ranker;
    /* Valid records are never shared, so this bounds the work that crafted links could cause. */
    size_t links_left;
} Verifier;

/* Recurses no deeper than the tree. A row's own bytes need no check: any value is harmless. */
static bool verify_record(Verifier *verifier, uint32_t node,
                          uint64_t place) // NOLINT(misc-no-recursion)
{
    const MlcRanker *ranker = verifier->ranker;
    uint32_t width = mlc_tree_width(&ranker->tree, node), form = place & MLC_FORM_MASK;
    uint64_t offset = place >> MLC_FORM_BITS, end = offset + mlc_row_bytes(form, width);
    if ((form > MLC_MAX_THIN_WEIGHTS && form != MLC_DENSE_FORM) || end > ranker->record_bytes)
        return false;
    if (node >= mlc_first_leaf(&ranker->tree))
        return true;

    uint64_t children = mlc_load64(ranker->records + end) & (UINT64_MAX >> (64 - width));
    for (end += mlc_mask_bytes(width); children; children &= children - 1) {
        if (end + sizeof(uint32_t) > ranker->record_bytes || verifier->links_left == 0 ||
            !mlc_poll_at(verifier->ctx, verifier->links_left--))
            return false;
        uint32_t link = mlc_load32(ranker->records + end);
        uint32_t child = ranker->tree.first_output[node] + (uint32_t)__builtin_ctzll(children);
        if (link >> MLC_FORM_BITS > offset ||
            !verify_record(verifier, child, mlc_follow_link(place, link)))
            return false;
        end += sizeof(uint32_t);
    }
    return end <= ranker->record_bytes;
}

static bool verify_ranker(MlcContext *ctx, const MlcRanker *ranker)
{
    size_t outputs = mlc_output_count(&ranker->tree);
    if (!mlc_all_within(ranker->scales, outputs, 0, MAX_SCALE))
        return MLC_DAMAGED(ctx, "ranker.scales");
    if (!mlc_all_within(ranker->intercepts, outputs, -MAX_INTERCEPT, MAX_INTERCEPT))
        return MLC_DAMAGED(ctx, "ranker.intercepts");
    if (ranker->record_bytes > MAX_RECORD_BYTES)
        return MLC_DAMAGED(ctx, "ranker.records");

    Verifier verifier = {ctx, ranker, ranker->record_bytes / sizeof(uint32_t)};
    for (uint32_t feature = 0; feature < ranker->feature_count; feature++) {
        /* After an interrupt, the context keeps that error rather than this one. */
        if (!mlc_poll_at(ctx, feature) || !verify_record(&verifier, 0, ranker->roots[feature]))
            return MLC_DAMAGED(ctx, "ranker.records");
    }
    return true;
}

static bool read_dense(const MlcImageReader *reader, uint32_t index, MlcRanker *ranker)
{
    if (ranker->dense_width > MLC_MAX_DENSE_WIDTH)
        return MLC_DAMAGED(reader->ctx, "ranker.dense");
    size_t outputs = mlc_output_count(&ranker->tree);
    ranker->dense_weights =
        mlc_read_exact(reader, "ranker.dense", index, ranker->dense_width, outputs);
    ranker->dense_scales =
        mlc_read_exact(reader, "ranker.dense_scales", index, sizeof(float), outputs);
    if (!ranker->dense_weights || !ranker->dense_scales)
        return false;
    return !reader->untrusted || mlc_all_within(ranker->dense_scales, outputs, 0, MAX_SCALE) ||
           MLC_DAMAGED(reader->ctx, "ranker.dense_scales");
}

bool mlc_read_ranker(const MlcImageReader *reader, uint32_t index, uint32_t label_count,
                     MlcRanker *ranker)
{
    if (!mlc_read_tree(reader, index, label_count, &ranker->tree))
        return false;
    size_t outputs = mlc_output_count(&ranker->tree);
    ranker->scales = mlc_read_exact(reader, "ranker.scales", index, sizeof(float), outputs);
    ranker->intercepts = mlc_read_exact(reader, "ranker.intercepts", index, sizeof(float), outputs);
    ranker->roots =
        mlc_read_exact(reader, "ranker.roots", index, sizeof(uint64_t), ranker->feature_count);
    ranker->records = mlc_read_array(reader, "ranker.records", index, 1, &ranker->record_bytes);
    return ranker->scales && ranker->intercepts && ranker->roots && ranker->records &&
           (ranker->dense_width == 0 || read_dense(reader, index, ranker)) &&
           (!reader->untrusted || verify_ranker(reader->ctx, ranker));
}
