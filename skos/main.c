/* The command line of mlcseq-skos. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "skos.h"

#define EXIT_USAGE 2
#define READ_BYTES 65536

/* raptor's Turtle scanner counts bytes in an int. */
#define MAX_FILE_MB 2000

static const char usage[] =
    "usage: mlcseq-skos FILE [--lang LANGUAGE] > taxonomy.csv\n"
    "\n"
    "Writes a SKOS vocabulary as CSV, for the taxonomy of mlc_train.\n"
    "\n"
    "  FILE             Turtle, N-Triples or RDF/XML; - is standard input\n"
    "  --lang LANGUAGE  of the names, such as fi; by default the file's commonest\n";

static void print_message(void *path, const char *message, const char *hint)
{
    (void)fprintf(stderr, "mlcseq-skos: %s: %s\n", (const char *)path, message);
    if (hint && hint[0])
        (void)fprintf(stderr, "%s\n", hint);
}

static bool read_stream(MlcArena *arena, FILE *stream, MlcBytes *bytes)
{
    while (!feof(stream)) {
        if (!MLC_RESERVE(arena, bytes, bytes->count + READ_BYTES))
            return false;
        bytes->count += fread(bytes->items + bytes->count, 1, READ_BYTES, stream);
        if (ferror(stream))
            return MLC_FAIL(arena->ctx, MLC_UNREADABLE_FILE, NULL, "%m");
        if (bytes->count >> 20 >= MAX_FILE_MB)
            return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Convert it in parts.",
                            "the file is larger than %d MB", MAX_FILE_MB);
    }
    return true;
}

static bool convert(MlcArena *arena, const char *path, const char *language)
{
    MlcBytes file = {0}, csv = {0};
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!stream)
        return MLC_FAIL(arena->ctx, MLC_MISSING_FILE, NULL, "%m");
    bool is_read = read_stream(arena, stream, &file);
    (void)fclose(stream);
    if (!is_read ||
        !skos_to_csv(arena, (MlcText){(const char *)file.items, file.count}, language, &csv))
        return false;
    return (fwrite(csv.items, 1, csv.count, stdout) == csv.count && fflush(stdout) == 0) ||
           MLC_FAIL(arena->ctx, MLC_UNREADABLE_FILE, NULL, "could not write the CSV: %m");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"lang", required_argument, NULL, 'l'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *language = NULL;
    int option;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe) */
    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'l')
        language = optarg;
    if (option != -1 || optind != argc - 1) {
        (void)fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
    }

    char *path = argv[optind];
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.notice = print_message, .context = path});
    MLC_SCRATCH(arena, &ctx);
    if (convert(&arena, path, language))
        return EXIT_SUCCESS;
    print_message(path, ctx.error.message, ctx.error.hint);
    return EXIT_FAILURE;
}
