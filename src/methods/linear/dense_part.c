#include "methods/linear/dense_part.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "sparse/dense.h"

static bool header_is_valid(const MlcDenseHeader *header)
{
    bool is_valid = header->max_tokens >= 1 && header->max_tokens <= MLC_LINEAR_MAX_TOKENS &&
                    mlc_all_within(&header->cascade_margin, 1, 0, 10);
    uint32_t widths = 0;
    for (int kind = 0; kind < MLC_EMBEDDING_KINDS; kind++) {
        const MlcEmbeddingHeader *own = &header->kinds[kind];
        widths |= own->width;
        is_valid &=
            own->width == 0 || (own->width <= MLC_MAX_WIDTH &&
                                mlc_all_within(&own->weight, 1, 0, MLC_MAX_EMBEDDING_WEIGHT));
    }
    return is_valid && widths > 0;
}

/* [rows, width], each from -1 to 1. */
static const float *read_directions(const MlcImageReader *reader, const char *name, int kind,
                                    size_t rows, uint32_t width)
{
    const float *values = mlc_read_exact(reader, name, (uint32_t)kind, width * sizeof(float), rows);
    if (!values || !reader->untrusted || mlc_all_within(values, rows * width, -1.001F, 1.001F))
        return values;
    mlc_record_damage(reader->ctx, name);
    return NULL;
}

static bool read_kind(const MlcImageReader *reader, int kind, MlcDensePart *part)
{
    uint32_t width = part->header->kinds[kind].width;
    if (width == 0)
        return true;
    part->centres[kind] = read_directions(reader, "linear.centre", kind, 1, width);
    if (!part->centres[kind])
        return false;
    if (!part->held_out)
        return true;
    part->held_out_directions[kind] =
        read_directions(reader, "linear.held_out_rows", kind, part->held_out_count, width);
    return part->held_out_directions[kind] != NULL;
}

static bool read_word_vectors(MlcArena *arena, const MlcImageReader *reader, MlcDensePart *part)
{
    const MlcSubwords *subwords = &part->cache.text.subwords;
    part->vectors.width = mlc_dense_width(part, MLC_STATIC_EMBEDDING);
    part->vector_reader =
        (MlcVectorReader){subwords, part->header->max_tokens, .tokens.arena = arena};
    return part->vectors.width == 0 ||
           mlc_read_word_vectors(reader, subwords->size, &part->vectors);
}

static bool read_encoder(MlcArena *arena, const MlcImageReader *reader, MlcDensePart *part)
{
    MlcTextEncoder *text = &part->cache.text;
    uint32_t width = mlc_dense_width(part, MLC_ENCODER_EMBEDDING);
    if (width == 0)
        return mlc_open_subwords(reader, &text->subwords);
    if (!mlc_open_text_encoder(arena, reader, text))
        return false;
    uint32_t least = text->subwords.template_tokens;
    text->max_tokens = MLC_MIN(text->max_tokens, part->header->max_tokens);
    return (text->encoder && text->width == width && least >= 1 && least <= text->max_tokens) ||
           MLC_DAMAGED(reader->ctx, "linear.dense");
}

bool mlc_open_dense_part(MlcArena *arena, const MlcImageReader *reader, MlcDensePart *part)
{
    if (!mlc_has_section(reader, "linear.dense"))
        return true;
    part->header = mlc_read_exact(reader, "linear.dense", 0, sizeof(MlcDenseHeader), 1);
    part->tokens.arena = arena;
    part->cache.graph = mlc_graph_in(arena);
    if (!part->header)
        return false;
    /* A fold model is never stored. */
    bool is_fold_model = mlc_has_section(reader, "linear.held_out");
    if (!header_is_valid(part->header) || (is_fold_model && reader->untrusted))
        return MLC_DAMAGED(reader->ctx, "linear.dense");

    if (is_fold_model) {
        part->held_out =
            mlc_read_array(reader, "linear.held_out", 0, sizeof(uint64_t), &part->held_out_count);
        if (!part->held_out)
            return false;
    } else if (!read_encoder(arena, reader, part) || !read_word_vectors(arena, reader, part)) {
        return false;
    }
    return read_kind(reader, MLC_STATIC_EMBEDDING, part) &&
           read_kind(reader, MLC_ENCODER_EMBEDDING, part);
}

static void look_up_direction(const MlcDensePart *part, MlcEmbeddingKind kind, MlcText text,
                              float *direction)
{
    size_t width = mlc_dense_width(part, kind);
    uint64_t hash = mlc_hash_bytes(text.bytes, text.length);
    const uint64_t *found =
        bsearch(&hash, part->held_out, part->held_out_count, sizeof(hash), mlc_compare_u64);
    memset(direction, 0, width * sizeof(*direction));
    if (found)
        mlc_dense_add(direction, part->held_out_directions[kind] + (found - part->held_out) * width,
                      1, width);
    mlc_scale_dense_to(direction, width, 1);
}

bool mlc_find_embedding(MlcDensePart *part, MlcEmbeddingKind kind, MlcText text, float *embedding)
{
    uint32_t width = mlc_dense_width(part, kind);
    if (kind == MLC_STATIC_EMBEDDING) {
        if (!mlc_sum_word_vectors(&part->vector_reader, &part->vectors, text, embedding))
            return false;
    } else {
        if (!mlc_read_encoder_tokens(&part->cache.text, text, &part->tokens))
            return false;
        const float *cached = mlc_cached_embedding(&part->cache, &part->tokens);
        if (!cached)
            return false;
        memcpy(embedding, cached, width * sizeof(*embedding));
    }
    mlc_scale_dense_to(embedding, width, 1);
    return true;
}

bool mlc_find_direction(MlcDensePart *part, MlcEmbeddingKind kind, MlcText text, float *direction)
{
    if (part->held_out) {
        look_up_direction(part, kind, text, direction);
        return true;
    }
    if (!mlc_find_embedding(part, kind, text, direction))
        return false;
    mlc_direction_from(part->centres[kind], direction, mlc_dense_width(part, kind), direction);
    return true;
}
