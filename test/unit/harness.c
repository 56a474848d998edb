#include "harness.h"

#include "base/cpu.h"

typedef struct Fixture {
    MlcArena arena; /* first, so that a test can take the state for the arena */
    MlcContext ctx;
} Fixture;

/* A failed assertion jumps past clean-ups, and the leaks would bury its message. */
static bool leak_is_reported;

int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return leak_is_reported;
}

int set_up_arena(void **state)
{
    Fixture *fixture = calloc(1, sizeof(*fixture));
    if (!fixture)
        return -1;
    mlc_context_init(&fixture->ctx, &(MlcHost){0});
    fixture->arena.ctx = &fixture->ctx;
    *state = fixture;
    return 0;
}

int tear_down_arena(void **state)
{
    Fixture *fixture = *state;
    mlc_arena_release(&fixture->arena);
    size_t leaked = fixture->ctx.memory_used;
    free(fixture);
    leak_is_reported |= leaked > 0;
    assert_that(leaked == 0, "%zu bytes outlived the test", leaked);
    return 0;
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char message[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    _assert_true(false, message, file, line);
    abort();
}

void *must_allocate(MlcArena *arena, size_t count, size_t size)
{
    void *block = mlc_alloc(arena, count, size);
    assert_ok(arena->ctx, block);
    return block;
}

char *format_text(MlcArena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = NEW(arena, char, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void check_refused(MlcContext *ctx, bool succeeded, MlcStatus status, const char *phrase,
                   const char *file, int line)
{
    const MlcError *error = &ctx->error;
    if (succeeded)
        fail_at(file, line, "the call succeeded, but should have said: %s", phrase);
    if (error->status != status || !(strstr(error->message, phrase) || strstr(error->hint, phrase)))
        fail_at(file, line, "expected status %d with: %s\ngot status %d with: %s. %s", status,
                phrase, error->status, error->message, error->hint);
    mlc_clear_error(ctx);
}

void check_near(double actual, double expected, double tolerance, const char *file, int line)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_at(file, line, "%.9g is not within %g of %.9g", actual, tolerance, expected);
}

void check_text(MlcText actual, const char *expected, const char *file, int line)
{
    if (mlc_text_compare(actual, mlc_text(expected)) != 0)
        fail_at(file, line, "\"%.*s\" is not \"%s\"", (int)actual.length, actual.bytes, expected);
}

void use_kernels(MlcContext *ctx, Kernels kernels)
{
    ctx->use_avx2 = kernels >= AVX2_KERNELS && mlc_cpu_has_avx2();
    ctx->use_avx512 = kernels >= AVX512_KERNELS && mlc_cpu_has_avx512();
}

uint64_t random_bits(MlcRandom *random)
{
    random->state += MLC_RANDOM_STEP;
    return mlc_mix(random->state);
}

float random_between(MlcRandom *random, float low, float high)
{
    return low + (high - low) * (float)(random_bits(random) >> 40) * 0x1p-24F;
}
