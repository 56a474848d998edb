#include "target.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/unicode.h"

#define MEMORY_LIMIT ((size_t)64 << 20)
#define MAX_FILES 12
#define USUAL_ROUNDS 1000

/* Work that an input rightly asks for is cancelled here, so only a loop without a poll times out.
 */
#define MAX_POLLS 10000

/* Each file of a packed folder is this, its name, a zero byte and its contents. */
static const char file_mark[4] = {'\1', 'F', 'I', '\2'};

void fail_requirement(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

void add_seed(Seeds *seeds, MlcText input)
{
    REQUIRE(MLC_PUSH(seeds->arena, &seeds->list, input));
}

MlcText pack_folder(MlcArena *arena, const MlcFolder *folder)
{
    MlcBytes packed = {0};
    for (const MlcMemoryFile *file = folder->files; file < folder->files + folder->file_count;
         file++) {
        MlcText parts[] = {
            {file_mark, sizeof(file_mark)}, {file->name, strlen(file->name) + 1}, file->contents};
        for (int i = 0; i < 3; i++) {
            REQUIRE(MLC_RESERVE(arena, &packed, packed.count + parts[i].length));
            memcpy(packed.items + packed.count, parts[i].bytes, parts[i].length);
            packed.count += parts[i].length;
        }
    }
    return (MlcText){(const char *)packed.items, packed.count};
}

MlcFolder unpack_folder(MlcArena *arena, MlcText input)
{
    MlcMemoryFile *files = MLC_NEW(arena, MlcMemoryFile, MAX_FILES);
    REQUIRE(files);
    size_t count = 0;
    const char *end = input.bytes + input.length;
    const char *mark = memmem(input.bytes, input.length, file_mark, sizeof(file_mark));
    while (mark && count < MAX_FILES) {
        const char *name = mark + sizeof(file_mark);
        const char *name_end = memchr(name, '\0', (size_t)(end - name));
        if (!name_end)
            break;
        const char *contents = name_end + 1;
        mark = memmem(contents, (size_t)(end - contents), file_mark, sizeof(file_mark));
        files[count++] =
            (MlcMemoryFile){name, {contents, (size_t)((mark ? mark : end) - contents)}};
    }
    return (MlcFolder){"fuzz", files, count};
}

static bool has_polled_enough(void *polls)
{
    return ++*(int *)polls > MAX_POLLS;
}

bool check_input(MlcText input)
{
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.memory_limit = MEMORY_LIMIT,
                                      .thread_limit = 1,
                                      .interrupted = has_polled_enough,
                                      .context = &(int){0}});
    MlcArena arena = {.ctx = &ctx};
    /* The copy is aligned as an image must be, and the sanitizer knows where it ends. */
    char *copy = MLC_NEW(&arena, char, input.length);
    REQUIRE(copy);
    bool succeeded =
        try_input(&arena, (MlcText){memcpy(copy, input.bytes, input.length), input.length});
    mlc_arena_release(&arena);
    REQUIRE(succeeded == (ctx.error.status == MLC_OK));
    REQUIRE(mlc_is_valid_text(mlc_text(ctx.error.message)));
    REQUIRE(mlc_is_valid_text(mlc_text(ctx.error.hint)));
    REQUIRE(ctx.memory_used == 0);
    return succeeded;
}

const Seeds *start_target(void)
{
    static MlcContext ctx;
    static MlcArena arena = {.ctx = &ctx};
    static Seeds seeds = {.arena = &arena, .rounds = USUAL_ROUNDS};
    /* The unit tests' helpers then print a failed assertion, and abort. */
    REQUIRE(setenv("CMOCKA_TEST_ABORT", "1", true) == 0); /* NOLINT(concurrency-mt-unsafe) */
    /* Or else each training would load it again. */
    REQUIRE(setenv("OPENBLAS_NUM_THREADS", "1", true) == 0); /* NOLINT(concurrency-mt-unsafe) */
    (void)dlopen("libopenblas.so.0", RTLD_NOW);
    mlc_context_init(&ctx, &(MlcHost){.thread_limit = 1});
    make_seeds(&seeds);
    REQUIRE(seeds.list.count > 0);
    for (size_t i = 0; i < seeds.list.count; i++)
        REQUIRE(check_input(seeds.list.items[i]));
    return &seeds;
}
