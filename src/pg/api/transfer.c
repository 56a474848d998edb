/*
 * mlc_export and mlc_import. An export is one string of bytes, cut into rows at any points:
 *
 *   header | metrics, as JSON in UTF-8 | SHA-256 of those two | image
 *
 * A model with examples or relabellings has format 2, which goes on:
 *
 *   those, as in model/overlay_bytes.h | their SHA-256
 *
 * It holds no recipe, which an importer would later run with its own rights.
 */
#include "pg/support/server.h"

#include "mb/pg_wchar.h"

#include "pg/api/api.h"
#include "pg/cache/cache.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/learn/learn.h"
#include "pg/support/query.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"
#include "pg/train/metrics.h"

PG_FUNCTION_INFO_V1(mlcseq_export);
PG_FUNCTION_INFO_V1(mlcseq_import);

#define EXPORT_MAGIC "mlcseqex"
#define PLAIN_FORMAT 1
#define EXPORT_FORMAT 2
#define EXPORT_CHUNK_BYTES ((size_t)1024 * 1024)
#define MAX_METRICS_BYTES (1024 * 1024)

/* Little-endian, like the image. */
typedef struct ExportHeader {
    char magic[8];
    uint32 format;
    uint32 metrics_bytes;
    uint64 image_bytes;
    Digest image_digest;
} ExportHeader;

static void add_chunk(ReturnSetInfo *rows, int32 n, const void *bytes, size_t length)
{
    CHECK_FOR_INTERRUPTS();
    text *chunk = cstring_to_text_with_len(bytes, (int)length);
    Datum values[] = {Int32GetDatum(n), PointerGetDatum(chunk)};
    bool nulls[lengthof(values)] = {false};
    add_result_row(rows, values, nulls, lengthof(values));
    pfree(chunk);
}

static void add_preamble(ReturnSetInfo *rows, const StoredImage *stored, const char *metrics,
                         uint32 format)
{
    ExportHeader header = {
        .format = format,
        .metrics_bytes = (uint32)strlen(metrics),
        .image_bytes = stored->bytes,
        .image_digest = stored->digest,
    };
    memcpy(header.magic, EXPORT_MAGIC, sizeof(header.magic));

    StringInfoData preamble;
    initStringInfo(&preamble);
    appendBinaryStringInfo(&preamble, (const char *)&header, sizeof(header));
    appendStringInfoString(&preamble, metrics);
    Digest seal = digest_of((const uint8 *)preamble.data, (size_t)preamble.len);
    appendBinaryStringInfo(&preamble, (const char *)&seal, sizeof(seal));
    add_chunk(rows, 0, preamble.data, (size_t)preamble.len);
}

static void add_chunks(ReturnSetInfo *rows, int32 *n, const uint8 *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += EXPORT_CHUNK_BYTES)
        add_chunk(rows, (*n)++, bytes + at, Min(length - at, EXPORT_CHUNK_BYTES));
}

Datum mlcseq_export(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    ReturnSetInfo *rows = (ReturnSetInfo *)fcinfo->resultinfo;
    Snapshot snapshot = GetActiveSnapshot();
    ModelReference model = resolve_model_reference(optional_string_argument(fcinfo, 0), snapshot);
    StoredImage stored = find_own_image(&model, snapshot);
    MlcText overlay = stored.row.can_learn ? export_overlay(model.name, snapshot) : mlc_text("");
    add_preamble(rows, &stored, core_json(catalog_metrics(&stored.model, snapshot)),
                 overlay.length > 0 ? EXPORT_FORMAT : PLAIN_FORMAT);

    int32 n = 1;
    add_chunks(rows, &n, open_model_image(open_model(&stored, snapshot)), stored.bytes);
    if (overlay.length > 0) {
        Digest seal = digest_of((const uint8 *)overlay.bytes, overlay.length);
        add_chunks(rows, &n, (const uint8 *)overlay.bytes, overlay.length);
        add_chunks(rows, &n, seal.bytes, sizeof(seal.bytes));
    }
    PG_RETURN_VOID();
}

typedef struct Chunk {
    int64 n;
    size_t length;
    uint8 bytes[FLEXIBLE_ARRAY_MEMBER];
} Chunk;

/* The query's rows, and once they are in order, how far they have been read. */
typedef struct Import {
    MemoryContext context;
    Oid number_type;
    List *chunks;
    size_t bytes_left;
    int next_chunk;
    size_t offset;
} Import;

static __attribute__((noreturn)) void report_bad_export(const char *detail)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("the rows are not a sound export of a model"), errdetail("%s", detail),
            errhint("Import all the rows of one call of mlc_export, unchanged."));
}

static void check_columns(void *state, TupleDesc columns)
{
    Import *import = state;
    if (columns->natts == 2 && getBaseType(TupleDescAttr(columns, 1)->atttypid) == BYTEAOID)
        import->number_type = getBaseType(TupleDescAttr(columns, 0)->atttypid);
    if (import->number_type != INT4OID && import->number_type != INT8OID)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the query must return an integer and a bytea"),
                errdetail("The query returns %s.", describe_columns(columns)),
                errhint("Select the columns of mlc_export: SELECT n, chunk FROM saved."));
}

static void check_import_fits(const Import *import, size_t more_bytes)
{
    /* A row costs its allocation and a place in the list, even if it is empty. */
    const size_t row_overhead = 64;
    size_t bytes =
        import->bytes_left + more_bytes + row_overhead * (size_t)list_length(import->chunks);
    if (bytes / 1024 > (size_t)settings.max_training_memory_kb)
        ereport(
            ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("the import is larger than the limit of %d kB", settings.max_training_memory_kb),
            errhint("A superuser can raise the limit with the setting "
                    "mlcseq.max_training_memory."));
}

static void take_row(void *state, const Datum *values, const bool *nulls)
{
    Import *import = state;
    if (nulls[0] || nulls[1])
        report_bad_export("A row has a NULL.");
    const bytea *given = DatumGetByteaPP(values[1]);
    size_t length = VARSIZE_ANY_EXHDR(given);
    check_import_fits(import, length);

    MemoryContext row_context = MemoryContextSwitchTo(import->context);
    Chunk *chunk = palloc_extended(offsetof(Chunk, bytes) + length, MCXT_ALLOC_HUGE);
    chunk->n = import->number_type == INT4OID ? DatumGetInt32(values[0]) : DatumGetInt64(values[0]);
    chunk->length = length;
    memcpy(chunk->bytes, VARDATA_ANY(given), length);
    import->chunks = lappend(import->chunks, chunk);
    import->bytes_left += length;
    MemoryContextSwitchTo(row_context);
}

static int compare_chunks(const ListCell *a, const ListCell *b)
{
    CHECK_FOR_INTERRUPTS();
    int64 first = ((const Chunk *)lfirst(a))->n;
    int64 second = ((const Chunk *)lfirst(b))->n;
    return (first > second) - (first < second);
}

static Import read_chunks(const char *query)
{
    Import import = {.context = CurrentMemoryContext};
    push_statement_snapshot();
    query_stream(query, &(QueryReader){.argument = "query",
                                       .check_columns = check_columns,
                                       .take_row = take_row,
                                       .state = &import});
    PopActiveSnapshot();
    list_sort(import.chunks, compare_chunks);
    return import;
}

/* It frees each chunk that it has used up, so the import is held only about once. */
static void take_bytes(Import *import, void *buffer, size_t bytes)
{
    if (bytes > import->bytes_left)
        report_bad_export("They end too soon.");
    import->bytes_left -= bytes;
    for (size_t filled = 0; filled < bytes;) {
        CHECK_FOR_INTERRUPTS();
        Chunk *chunk = list_nth(import->chunks, import->next_chunk);
        size_t length = Min(chunk->length - import->offset, bytes - filled);
        memcpy((uint8 *)buffer + filled, chunk->bytes + import->offset, length);
        filled += length;
        import->offset += length;
        if (import->offset == chunk->length) {
            pfree(chunk);
            import->next_chunk++;
            import->offset = 0;
        }
    }
}

static void check_digest(const uint8 *bytes, size_t length, const Digest *expected)
{
    Digest digest = digest_of(bytes, length);
    if (!digests_equal(&digest, expected))
        report_bad_export("They do not match their digest.");
}

/* Sets the version's size, digest and metrics. */
static void read_preamble(Import *import, NewVersion *version)
{
    ExportHeader header;
    take_bytes(import, &header, sizeof(header));
    if (memcmp(header.magic, EXPORT_MAGIC, sizeof(header.magic)) != 0 || header.format == 0)
        report_bad_export("They do not start as an export does.");
    if (header.format > EXPORT_FORMAT)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the export has format %u, but this release reads only up to %d",
                       header.format, EXPORT_FORMAT),
                errhint("Install a newer release of mlcseq."));
    if (header.metrics_bytes > MAX_METRICS_BYTES)
        report_bad_export("Their metrics are too long.");

    char *sealed = palloc0(sizeof(header) + header.metrics_bytes + 1);
    char *metrics = sealed + sizeof(header);
    Digest seal;
    memcpy(sealed, &header, sizeof(header));
    take_bytes(import, metrics, header.metrics_bytes);
    take_bytes(import, &seal, sizeof(seal));
    check_digest((const uint8 *)sealed, sizeof(header) + header.metrics_bytes, &seal);
    if (header.image_bytes > import->bytes_left)
        report_bad_export("They end too soon.");
    size_t after_image = import->bytes_left - header.image_bytes;
    if (header.format == PLAIN_FORMAT && after_image > 0)
        report_bad_export("They go on past the end.");
    if (header.format != PLAIN_FORMAT && after_image <= sizeof(Digest))
        report_bad_export("They end too soon.");

    version->bytes = header.image_bytes;
    version->digest = header.image_digest;
    version->metrics = DirectFunctionCall1(
        jsonb_in, CStringGetDatum(pg_any_to_server(metrics, (int)header.metrics_bytes, PG_UTF8)));
    if (!JB_ROOT_IS_OBJECT(DatumGetJsonbP(version->metrics)))
        report_bad_export("Their metrics are not a JSON object.");
    /* That was about another server's versions. */
    version->metrics =
        DirectFunctionCall2(jsonb_delete, version->metrics, CStringGetTextDatum(NOT_PROMOTED_KEY));
}

/* Sets the version's image, and what follows from it. Whoever made the digest may be hostile. */
static void read_image(Import *import, NewVersion *version)
{
    Core *core = core_create();
    uint8 *image = mlc_alloc(&core->arena, version->bytes, 1);
    core_check(core, image != NULL);
    take_bytes(import, image, version->bytes);
    check_digest(image, version->bytes, &version->digest);
    const char *problem = image_verify(image, version->bytes);
    if (problem)
        report_bad_export(problem);

    const MlcModel *model = mlc_model_open(&core->arena, image, version->bytes);
    core_check(core, model != NULL);
    version->image = image;
    version->labels = (int32)mlc_model_label_count(model);
    version->method = mlc_model_method(model);
}

/* All that follows the image, which may be nothing. */
static MlcText read_overlay(Import *import, const NewVersion *version)
{
    if (import->bytes_left == 0)
        return mlc_text("");
    if (version->labels == 0)
        report_bad_export("They give examples to a model that has no labels.");
    size_t length = import->bytes_left - sizeof(Digest);
    char *bytes = palloc_extended(length, MCXT_ALLOC_HUGE);
    Digest seal;
    take_bytes(import, bytes, length);
    take_bytes(import, &seal, sizeof(seal));
    check_digest((const uint8 *)bytes, length, &seal);
    return (MlcText){bytes, length};
}

Datum mlcseq_import(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_import()");
    check_can_train();
    MemoryContext context = new_context("mlcseq import");
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    NewVersion version = {.model = model_name_argument(fcinfo), .is_active = true};
    ModelRow row;
    bool exists = lock_model(version.model.name, &row);
    check_can_add_version(version.model.name, exists ? &row : NULL);
    version.model.version = next_version(version.model.name, exists ? &row : NULL);
    Import import = read_chunks(optional_string_argument(fcinfo, 1));
    read_preamble(&import, &version);
    read_image(&import, &version);
    check_model_kind(version.model.name, exists ? &row : NULL, version.labels == 0);
    MlcText overlay = read_overlay(&import, &version);
    add_version(&version);
    if (overlay.length > 0)
        import_overlay(&version.model, overlay);
    encode_examples(&version.model);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_INT32(version.model.version);
}
