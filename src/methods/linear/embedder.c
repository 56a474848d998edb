#include "methods/linear/embedder.h"

#include <math.h>

#include "base/hash.h"
#include "base/order.h"
#include "sparse/dense.h"

typedef struct Embeddings {
    uint32_t width;
    MlcKeyTable texts; /* by hash; an id is a row of directions */
    MLC_VECTOR(float) directions;
    float *centre;
} Embeddings;

struct MlcEmbedder {
    MlcArena *arena;
    const MlcLinearOptions *options;
    MlcImageReader source; /* the pretrained model, and once it has run, its stored form */
    MlcTextEncoder text;
    bool has_stored_form;
    uint32_t label_count;
    MlcWordVectors vectors;
    MlcVectorReader vector_reader;
    Embeddings kinds[MLC_EMBEDDING_KINDS];
};

static bool open_encoder(MlcEmbedder *embedder)
{
    MlcTextEncoder *text = &embedder->text;
    if (!mlc_open_text_encoder(embedder->arena, &embedder->source, text))
        return false;
    text->max_tokens = MLC_MIN(text->max_tokens, (uint32_t)embedder->options->max_tokens);
    /* The tokens of the template and of any prompt have empty spans. */
    MlcTokens tokens = {.arena = embedder->arena};
    bool has_room = false;
    if (!mlc_read_encoder_tokens(text, mlc_text("a"), &tokens))
        return false;
    for (size_t i = 0; i < tokens.list.count; i++)
        has_room |= tokens.list.items[i].end > tokens.list.items[i].start;
    return has_room || MLC_FAIL(embedder->arena->ctx, MLC_BAD_OPTION, "Raise it.",
                                "option \"max_tokens\" is %u, which leaves no room for a word",
                                text->max_tokens);
}

/* Training must see the embeddings that prediction will, rounding included. */
static bool convert_encoder(MlcEmbedder *embedder)
{
    MLC_SCRATCH(scratch, embedder->arena->ctx);
    MlcImageWriter writer = {.arena = &scratch};
    MlcImageReader stored;
    if (embedder->has_stored_form)
        return true;
    if (!mlc_write_text_encoder(&writer, &embedder->source, &embedder->text,
                                embedder->options->precision) ||
        !mlc_reopen_image(&writer, embedder->arena, &stored))
        return false;
    embedder->source = stored;
    embedder->has_stored_form = true;
    return open_encoder(embedder);
}

MlcEmbedder *mlc_embedder_create(const MlcFitRequest *request, const MlcText *texts, uint32_t count)
{
    MlcArena *arena = request->warm_start->arena;
    const MlcLinearOptions *options = request->options;
    if (!mlc_has_section(request->pretrained, "encoder")) {
        mlc_record_error(arena->ctx, MLC_BAD_OPTION,
                         "Import a sentence encoder, such as all-MiniLM-L6-v2, and name that.",
                         "the model \"%.100s\" has no encoder that the method linear can use",
                         options->pretrained);
        return NULL;
    }
    MlcEmbedder *embedder = MLC_NEW(arena, MlcEmbedder, 1);
    if (!embedder)
        return NULL;
    *embedder = (MlcEmbedder){.arena = arena,
                              .options = options,
                              .source = *request->pretrained,
                              .label_count = request->data->label_count};
    if (!open_encoder(embedder))
        return NULL;
    embedder->vector_reader = (MlcVectorReader){
        &embedder->text.subwords, (uint32_t)options->max_tokens, .tokens.arena = arena};
    if (options->effort != MLC_EFFORT_BEST &&
        !mlc_fit_word_vectors(arena, &embedder->vector_reader, &embedder->text.encoder->tokens,
                              texts, count, &embedder->vectors))
        return NULL;
    embedder->kinds[MLC_STATIC_EMBEDDING].width = embedder->vectors.width;
    embedder->kinds[MLC_ENCODER_EMBEDDING].width = embedder->text.width;
    return embedder;
}

static bool sum_vectors(MlcEmbedder *embedder, const MlcText *texts, size_t count,
                        float *embeddings)
{
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll(embedder->arena->ctx) ||
            !mlc_sum_word_vectors(&embedder->vector_reader, &embedder->vectors, texts[i],
                                  embeddings + i * embedder->vectors.width))
            return false;
    }
    return true;
}

static bool encode(MlcEmbedder *embedder, const MlcText *texts, size_t count, MlcSpan span,
                   float *embeddings)
{
    MLC_SCRATCH(scratch, embedder->arena->ctx);
    MlcListBuilder ids;
    if (!convert_encoder(embedder) || !mlc_start_lists(&scratch, &ids) ||
        !mlc_tokenize_texts(&scratch, &embedder->text.subwords, embedder->text.max_tokens, texts,
                            count, &ids))
        return false;
    MlcEncoderRows corpus = {.texts = mlc_built_lists(&ids)};
    return mlc_encode_corpus(scratch.ctx, &embedder->text, &corpus, (uint32_t)count, span,
                             embeddings);
}

/* The mean at length 1. It is shrunk, since one text a label says nothing of what texts share. */
static bool find_centre(const MlcEmbedder *embedder, float *embeddings, size_t count,
                        Embeddings *kind)
{
    MlcArena *arena = embedder->arena;
    float share = fmaxf(1 - (float)embedder->label_count / (float)count, 0) / ((float)count + 2);
    kind->centre = MLC_NEW(arena, float, kind->width);
    for (size_t i = 0; kind->centre && i < count; i++) {
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        mlc_scale_dense_to(embeddings + i * kind->width, kind->width, 1);
        mlc_dense_add(kind->centre, embeddings + i * kind->width, share, kind->width);
    }
    return kind->centre != NULL;
}

static bool embed_new_texts(MlcEmbedder *embedder, MlcEmbeddingKind which, const MlcText *texts,
                            size_t count, MlcSpan span)
{
    Embeddings *kind = &embedder->kinds[which];
    size_t width = kind->width, first = kind->texts.count - count;
    if (!MLC_RESERVE(embedder->arena, &kind->directions, kind->texts.count * width))
        return false;
    float *added = kind->directions.items + first * width;
    if (which == MLC_STATIC_EMBEDDING ? !sum_vectors(embedder, texts, count, added)
                                      : !encode(embedder, texts, count, span, added))
        return false;
    if (!kind->centre && !find_centre(embedder, added, count, kind))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll_at(embedder->arena->ctx, i))
            return false;
        float *embedding = added + i * width;
        mlc_scale_dense_to(embedding, width, 1);
        mlc_direction_from(kind->centre, embedding, kind->width, embedding);
    }
    return true;
}

bool mlc_embed_texts(MlcEmbedder *embedder, MlcEmbeddingKind which, const MlcText *texts,
                     uint32_t count, MlcSpan span, MlcArena *arena, MlcDense *directions)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Embeddings *kind = &embedder->kinds[which];
    size_t width = kind->width, new_count = 0;
    MlcText *new_texts = MLC_NEW(&scratch, MlcText, count);
    uint32_t *places = MLC_NEW(&scratch, uint32_t, count);
    if (!new_texts || !places || !mlc_key_table_reserve(embedder->arena, &kind->texts, count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!mlc_poll_at(scratch.ctx, i))
            return false;
        uint32_t known = kind->texts.count;
        uint64_t hash = mlc_hash_bytes(texts[i].bytes, texts[i].length);
        places[i] = mlc_key_table_add(&kind->texts, hash)->id_plus_one - 1;
        if (places[i] == known)
            new_texts[new_count++] = texts[i];
    }
    if (new_count > 0 && !embed_new_texts(embedder, which, new_texts, new_count, span))
        return false;
    *directions = (MlcDense){mlc_alloc(arena, count, width * sizeof(float)), kind->width};
    for (uint32_t i = 0; directions->values && i < count; i++)
        memcpy(mlc_dense_row(*directions, i), kind->directions.items + places[i] * width,
               width * sizeof(float));
    return directions->values != NULL;
}

bool mlc_write_embedding_kind(const MlcEmbedder *embedder, MlcEmbeddingKind kind,
                              MlcEmbeddingHeader *header, MlcImageWriter *writer)
{
    header->width = embedder->kinds[kind].width;
    return mlc_add_section(writer, "linear.centre", kind, embedder->kinds[kind].centre,
                           header->width * sizeof(float));
}

static bool write_held_out(MlcEmbedder *embedder, const MlcDenseHeader *header,
                           const MlcDataset *held_out, MlcSpan span, MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    uint32_t count = held_out->row_count;
    MlcSortItem *order = MLC_NEW(&scratch, MlcSortItem, count);
    MlcText *texts = MLC_NEW(&scratch, MlcText, count);
    uint64_t *hashes = MLC_NEW(writer->arena, uint64_t, count);
    if (!order || !texts || !hashes)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        MlcText text = held_out->texts[i];
        order[i] = (MlcSortItem){.minor = mlc_hash_bytes(text.bytes, text.length), .payload = i};
    }
    if (!mlc_sort_items(scratch.ctx, order, count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = order[i].minor;
        texts[i] = held_out->texts[order[i].payload];
    }
    for (MlcEmbeddingKind kind = 0; kind < MLC_EMBEDDING_KINDS; kind++) {
        MlcDense rows;
        if (header->kinds[kind].width > 0 &&
            (!mlc_embed_texts(embedder, kind, texts, count, span, writer->arena, &rows) ||
             !mlc_add_section(writer, "linear.held_out_rows", kind, rows.values,
                              (size_t)count * rows.width * sizeof(float))))
            return false;
    }
    return mlc_add_section(writer, "linear.held_out", 0, hashes, count * sizeof(*hashes));
}

/* Of its stored form, which has the precision, the pooling and max_tokens. */
static uint64_t hash_encoder(const MlcImageReader *stored)
{
    const char *const sections[] = {"weights", "embedding"};
    uint64_t hash = 0;
    for (size_t i = 0; i < MLC_COUNT_OF(sections); i++) {
        size_t length = 0;
        const void *bytes = mlc_read_array(stored, sections[i], 0, 1, &length);
        hash = mlc_mix(hash + mlc_hash_bytes(bytes, length));
    }
    return hash;
}

bool mlc_write_dense_part(MlcEmbedder *embedder, MlcDenseHeader *header, const MlcDataset *held_out,
                          MlcSpan span, MlcImageWriter *writer)
{
    if (!mlc_add_section(writer, "linear.dense", 0, header, sizeof(*header)))
        return false;
    if (held_out)
        return write_held_out(embedder, header, held_out, span, writer);
    if (header->kinds[MLC_STATIC_EMBEDDING].width > 0 &&
        !mlc_write_word_vectors(writer, &embedder->vectors, embedder->text.subwords.size))
        return false;
    if (header->kinds[MLC_ENCODER_EMBEDDING].width == 0)
        return mlc_copy_subwords(&embedder->source, writer);
    header->encoder = hash_encoder(&embedder->source);
    return mlc_write_text_encoder(writer, &embedder->source, &embedder->text,
                                  embedder->options->precision);
}
