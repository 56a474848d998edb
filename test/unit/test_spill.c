/* Sealed blocks, and training that keeps them in a temporary file. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "topics.h"

#define MEGABYTE ((size_t)1 << 20)
#define BLOCK_BYTES (3 * MEGABYTE)

static int give_file(void *file)
{
    return fileno(file);
}

static MlcHost host_with(FILE *file, size_t megabytes)
{
    assert_non_null(file);
    return (MlcHost){
        .memory_limit = megabytes * MEGABYTE, .open_temporary_file = give_file, .context = file};
}

/* NULL if it is refused. */
static uint32_t *add_block(MlcArena *arena, uint32_t seed)
{
    uint32_t *block = mlc_alloc(arena, BLOCK_BYTES, 1);
    for (uint32_t i = 0; block && i < BLOCK_BYTES / sizeof(*block); i++)
        block[i] = seed + i * 31;
    if (block)
        mlc_seal(arena, block);
    return block;
}

static void assert_intact(const uint32_t *block, uint32_t seed)
{
    uint32_t differences = 0;
    for (uint32_t i = 0; i < BLOCK_BYTES / sizeof(*block); i++)
        differences |= block[i] ^ (seed + i * 31);
    assert_int_equal(differences, 0);
}

static void blocks_keep_their_bytes_and_reuse_the_file(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    MlcHost host = host_with(file, 8);
    MlcContext ctx;
    mlc_context_init(&ctx, &host);
    MLC_SCRATCH(arena, &ctx);
    uint32_t *blocks[8] = {0}, seeds[8] = {0};
    MlcRandom random = {1};
    for (uint32_t step = 0; step < 40; step++) {
        size_t place = step < 8 ? step : mlc_random_below(&random, 8);
        if (blocks[place])
            assert_intact(blocks[place], seeds[place]);
        mlc_free(&arena, blocks[place]);
        blocks[place] = add_block(&arena, seeds[place] = step);
        assert_ok(&ctx, blocks[place] && mlc_poll(&ctx));
    }
    assert_true(ctx.memory_peak <= host.memory_limit);
    assert_in_range(ctx.spill.file_bytes, 5 * BLOCK_BYTES, 9 * BLOCK_BYTES);
    mlc_arena_release(&arena);
    assert_int_equal(ctx.memory_used, 0);
    assert_true(!ctx.spill.waiting.first && !ctx.spill.spilled.first);
    fclose(file);
}

static bool interrupts_once_written(void *file)
{
    return lseek(fileno(file), 0, SEEK_END) > 0;
}

static void a_large_block_moves_in_steps_that_can_be_interrupted(void **state)
{
    (void)state;
    size_t count = 10 * MEGABYTE;
    FILE *file = tmpfile();
    MlcHost host = host_with(file, 64);
    host.interrupted = interrupts_once_written;
    MlcContext ctx;
    mlc_context_init(&ctx, &host);
    MLC_SCRATCH(arena, &ctx);
    uint32_t *block = NEW(&arena, uint32_t, count), differences = 0;
    for (uint32_t i = 0; i < count; i++)
        block[i] = i;
    mlc_seal(&arena, block);
    assert_refused(&ctx, MLC_NEW(&arena, uint32_t, count), MLC_CANCELLED, "interrupted");
    assert_null(ctx.spill.spilled.first);

    ctx.host.interrupted = NULL;
    assert_ok(&ctx, MLC_NEW(&arena, uint32_t, count) && ctx.spill.spilled.first);
    for (uint32_t i = 0; i < count; i++)
        differences |= block[i] ^ i;
    assert_int_equal(differences, 0);
    fclose(file);
}

static void assert_spill_fails(MlcHost host, MlcStatus status, const char *message)
{
    MlcContext ctx;
    mlc_context_init(&ctx, &host);
    MLC_SCRATCH(arena, &ctx);
    const uint32_t *first = add_block(&arena, 0);
    int count = 1;
    while (count < 10 && add_block(&arena, 1))
        count++;
    assert_refused(&ctx, count == 10, status, message);
    assert_intact(first, 0);
    assert_true(ctx.spill.file_bytes <= host.file_limit);
    fclose(host.context);
}

static void the_file_may_be_limited_or_full(void **state)
{
    (void)state;
    MlcHost limited = host_with(tmpfile(), 8);
    limited.file_limit = 7 * MEGABYTE;
    assert_spill_fails(limited, MLC_OVER_FILE_LIMIT, "7 MB of temporary file");
    assert_spill_fails(host_with(fopen("/dev/full", "r+"), 8), MLC_DISK_FULL, "No space left");
}

/* The root has several windows, and the rows are sorted by label. */
static Topics make_long_topics(MlcArena *arena)
{
    enum {
        ROWS = 6000,
        LABELS = 4,
        WORDS = 600
    };
    Topics topics = make_topics(arena, ROWS, LABELS, 1);
    MlcRow *rows = NEW(arena, MlcRow, ROWS);
    MlcRandom random = {2};
    for (uint32_t i = 0; i < ROWS; i++) {
        rows[i] = topics.rows[i % (ROWS / LABELS) * LABELS + i / (ROWS / LABELS)];
        MlcText body = rows[i].input.body;
        char *text = NEW(arena, char, body.length + (size_t)WORDS * 4),
             *end = mempcpy(text, body.bytes, body.length);
        for (int j = 0; j < WORDS * 4; j++)
            *end++ = (char)(j % 4 ? 'a' + mlc_random_below(&random, 16) : ' ');
        rows[i].input.body = (MlcText){text, (size_t)(end - text)};
    }
    topics.rows = rows;
    return topics;
}

static void spilling_changes_no_model(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_long_topics(arena);
    const char *options =
        "{\"threads\": 2, \"pair_weight\": 0, \"pieces\": \"never\", \"max_passes\": 3}";
    MlcTrained unlimited = train(arena, &topics, options);
    Topics unseen = make_topics(arena, 200, 4, 3);
    assert_true(precision_at_one(arena, open_trained(arena, &unlimited), &unseen) > 0.9);

    MlcHost host = host_with(tmpfile(), 80);
    MlcContext ctx;
    mlc_context_init(&ctx, &host);
    MLC_SCRATCH(limited, &ctx);
    MlcTrained spilled = train(&limited, &topics, options);
    assert_true(ctx.spill.file_bytes > 10 * MEGABYTE && ctx.memory_peak <= host.memory_limit);
    assert_true(same_image(&spilled, &unlimited));
    fclose(host.context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(blocks_keep_their_bytes_and_reuse_the_file),
        TEST(a_large_block_moves_in_steps_that_can_be_interrupted),
        TEST(the_file_may_be_limited_or_full),
        TEST(spilling_changes_no_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
