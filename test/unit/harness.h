/* What every test program uses: cmocka, an arena for each test, assertions and random numbers. */
#ifndef MLC_TEST_HARNESS_H
#define MLC_TEST_HARNESS_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/random.h"
#include "base/slice.h"

/* The test's state is an MlcArena on a new run. The test fails if the run leaks. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up_arena, tear_down_arena)
int set_up_arena(void **state);
int tear_down_arena(void **state);

#define WHOLE_SPAN ((MlcSpan){0, 1})

/* Like MLC_NEW, but a failure ends the test. */
#define NEW(arena, type, count) ((type *)must_allocate(arena, count, sizeof(type)))
void *must_allocate(MlcArena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

char *format_text(MlcArena *arena, const char *format, ...) MLC_PRINTF(2, 3);

/* cmocka's own failures are not marked noreturn, which misleads the analyser. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...) MLC_PRINTF(3, 4);
#define assert_that(condition, ...)                                                                \
    ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))

/* A core call succeeded. If not, the run's error is shown. */
#define assert_ok(ctx, result) assert_that(result, "failed: %s", (ctx)->error.message)

/* A core call failed with this status, and the error holds phrase. It clears the error. */
#define assert_refused(ctx, result, status, phrase)                                                \
    check_refused(ctx, result, status, phrase, __FILE__, __LINE__)
void check_refused(MlcContext *ctx, bool succeeded, MlcStatus status, const char *phrase,
                   const char *file, int line);

/* A NaN is near nothing. */
#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *file, int line);

#define assert_text_equal(actual, expected) check_text(actual, expected, __FILE__, __LINE__)
void check_text(MlcText actual, const char *expected, const char *file, int line);

typedef enum Kernels {
    PORTABLE_KERNELS,
    AVX2_KERNELS,
    AVX512_KERNELS,
    KERNELS_COUNT
} Kernels;

/* Those, or the nearest that this CPU has. */
void use_kernels(MlcContext *ctx, Kernels kernels);

uint64_t random_bits(MlcRandom *random);
float random_between(MlcRandom *random, float low, float high);

#endif
