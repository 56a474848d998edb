/* The SQL functions that need only an encoder: mlc_embed and mlc_classify. */
#include "pg/support/server.h"

#include "model/predict/abilities.h"
#include "model/predict/classify.h"
#include "pg/cache/resolve.h"
#include "pg/support/input.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_embed);
PG_FUNCTION_INFO_V1(mlcseq_classify);

enum {
    EMBED_BODY,
    EMBED_MODEL,
    EMBED_OPTIONS
};

enum {
    CLASSIFY_BODY,
    CLASSIFY_LABELS,
    CLASSIFY_MODEL,
    CLASSIFY_OPTIONS
};

/*
 * The server calls a stable function for each row even if its arguments are constant, so each call
 * in a query keeps its last answer. In PL/pgSQL that outlives the statement, hence the digest.
 */
typedef struct LastEmbedding {
    Digest model;
    bool simd;
    ArrayType *embedding;
    size_t length;
    char body[FLEXIBLE_ARRAY_MEMBER];
} LastEmbedding;

static ArrayType *copy_array(MemoryContext context, const ArrayType *array)
{
    return memcpy(MemoryContextAlloc(context, VARSIZE(array)), array, VARSIZE(array));
}

static bool is_same_call(const LastEmbedding *last, const Digest *model, MlcText body)
{
    return last && digests_equal(&last->model, model) && last->simd == settings.simd &&
           mlc_text_compare((MlcText){last->body, last->length}, body) == 0;
}

static void remember(FmgrInfo *call, const Digest *model, MlcText body, const ArrayType *embedding)
{
    LastEmbedding *last = call->fn_extra;
    call->fn_extra = NULL;
    if (last) {
        pfree(last->embedding);
        pfree(last);
    }
    last = MemoryContextAlloc(call->fn_mcxt, offsetof(LastEmbedding, body) + body.length);
    last->model = *model;
    last->simd = settings.simd;
    last->embedding = copy_array(call->fn_mcxt, embedding);
    last->length = body.length;
    memcpy(last->body, body.bytes, body.length);
    call->fn_extra = last;
}

static ArrayType *embed(const Predictor *predictor, const MlcInput *input)
{
    const float *values = NULL;
    size_t width = 0;
    elog(DEBUG1, "embedding a text of %zu bytes", input->body.length);
    core_check(predictor->core, mlc_model_embed(predictor->model, predictor_text(predictor, input),
                                                &values, &width));
    Datum *elements = palloc(width * sizeof(Datum));
    for (size_t i = 0; i < width; i++)
        elements[i] = Float4GetDatum(values[i]);
    return construct_array(elements, (int)width, FLOAT4OID, sizeof(float4), true, TYPALIGN_INT);
}

Datum mlcseq_embed(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(EMBED_BODY))
        PG_RETURN_NULL();
    OpenModel *open = resolve_model_argument(fcinfo, EMBED_MODEL);
    Predictor *predictor = open_model_predictor(open);
    MlcInput input =
        input_from_argument(fcinfo, EMBED_BODY, predictor->max_chars, predictor->has_fields);
    /* No option changes an embedding, but a wrong one is refused as in any call. */
    (void)predictor_options(predictor, optional_jsonb_argument(fcinfo, EMBED_OPTIONS));

    const LastEmbedding *last = fcinfo->flinfo->fn_extra;
    if (is_same_call(last, open_model_digest(open), input.body))
        PG_RETURN_ARRAYTYPE_P(copy_array(CurrentMemoryContext, last->embedding));
    ArrayType *embedding = embed(predictor, &input);
    remember(fcinfo->flinfo, open_model_digest(open), input.body, embedding);
    PG_RETURN_ARRAYTYPE_P(embedding);
}

static MlcClassifyOptions read_classify_options(Core *core, const struct varlena *jsonb)
{
    MlcClassifyOptions options;
    MlcOptionGroup group = {mlc_classify_options, &options};
    const char *json = core_json(jsonb);
    MlcArena scratch = {.ctx = &core->ctx};
    mlc_default_options(group);
    bool is_read = mlc_parse_options(&scratch, json, &group, 1);
    mlc_arena_release(&scratch);
    core_check(core, is_read);
    return options;
}

Datum mlcseq_classify(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(CLASSIFY_BODY) || PG_ARGISNULL(CLASSIFY_LABELS))
        PG_RETURN_NULL();
    Datum *elements = NULL;
    bool *nulls = NULL;
    int count = 0;
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(CLASSIFY_LABELS), TEXTOID, -1, false, TYPALIGN_INT,
                      &elements, &nulls, &count);
    MlcText *labels = palloc((size_t)count * sizeof(MlcText));
    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        labels[i] = nulls[i] ? mlc_text("") : core_text_from_datum(elements[i]);
    }

    const Predictor *predictor =
        open_model_predictor(resolve_pretrained_argument(fcinfo, CLASSIFY_MODEL));
    MlcClassifyOptions options =
        read_classify_options(predictor->core, optional_jsonb_argument(fcinfo, CLASSIFY_OPTIONS));
    MlcInput input =
        input_from_argument(fcinfo, CLASSIFY_BODY, predictor->max_chars, predictor->has_fields);
    MlcNearestLabel nearest;
    core_check(predictor->core,
               mlc_model_classify(predictor->model, predictor_text(predictor, &input), labels,
                                  (size_t)count, &nearest));
    if (!nearest.is_found || (options.min_score > 0 && nearest.cosine < options.min_score))
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(DatumGetTextPCopy(elements[nearest.place]));
}
