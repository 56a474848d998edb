/* OpenBLAS, loaded as in a server, does the large products and leaves no trace in the process. */
#include <dlfcn.h>
#include <glob.h>
#include <signal.h>

#include "base/cpu.h"
#include "base/parallel.h"
#include "nn/kernels/blas.h"
#include "random_products.h"

#define LIBRARY "libopenblas.so.0"

/* NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs at the time */

static size_t count_threads(void)
{
    glob_t found;
    assert_that(glob("/proc/self/task/*", 0, NULL, &found) == 0, "cannot list the threads");
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static bool is_hidden;

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)
void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags)
{
    return __real_dlopen(is_hidden ? "libnowhere.so.0" : name, flags);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)

/* The context is as a server's, so the kernels and the threshold are too. */
static MlcBlas *open_blas(MlcArena *arena)
{
    MlcBlas *blas = mlc_open_blas(arena);
    assert_ok(arena->ctx, blas);
    return blas;
}

static void test_its_absence_is_an_error(void **state)
{
    MlcArena *arena = *state;
    is_hidden = true;
    const MlcBlas *blas = mlc_open_blas(arena);
    is_hidden = false;
    assert_null(blas);
    assert_non_null(strstr(arena->ctx->error.message, "needs OpenBLAS"));
    assert_non_null(strstr(arena->ctx->error.hint, "libopenblas0-pthread"));
}

static void test_its_kernels_suit_the_cpu(void **state)
{
    unsetenv("OPENBLAS_CORETYPE");
    MlcBlas *blas = open_blas(*state);
    char *(*get_core)(void) = dlsym(blas->library, "openblas_get_corename");
    if (mlc_cpu_has_avx2())
        assert_that(strstr("Haswell SkylakeX", get_core()), "it runs the kernels %s", get_core());
    mlc_close_blas(blas);
}

static void test_it_leaves_the_process_as_it_was(void **state)
{
    MlcArena *arena = *state;
    setenv("OPENBLAS_NUM_THREADS", "2", true);
    unsetenv("OMP_NUM_THREADS");
    size_t threads = count_threads();
    assert_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));

    MlcBlas *blas = open_blas(arena);
    RandomProduct made =
        make_product(&(MlcRandom){1}, (MlcGemm){.rows = 300, .columns = 300, .depth = 300});
    mlc_gemm(arena->ctx, blas, &made.product);
    free_product(&made);

    assert_int_equal(count_threads(), threads);
    assert_string_equal(getenv("OPENBLAS_NUM_THREADS"), "2");
    assert_null(getenv("OMP_NUM_THREADS"));
    assert_null(dlsym(RTLD_DEFAULT, "cblas_sgemm"));
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGINT));
    mlc_close_blas(blas);
    assert_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
}

/* NOLINTEND(concurrency-mt-unsafe) */

static void test_it_gives_the_sums_in_every_layout(void **state)
{
    MlcArena *arena = *state;
    MlcBlas *blas = open_blas(arena);
    MlcRandom random = {2};
    for (size_t turn = 0; turn < 12; turn++) {
        size_t sizes[3];
        for (size_t i = 0; i < 3; i++)
            sizes[i] = (turn % 3 == i ? 32 : blas->least_size) + mlc_random_below(&random, 20);
        if (turn < 3)
            sizes[(turn + 1) % 3] = 1600;
        RandomProduct made = make_product(
            &random, (MlcGemm){.rows = sizes[0], .columns = sizes[1], .depth = sizes[2]});
        assert_true(mlc_suits_blas(blas, &made.product));
        mlc_gemm(arena->ctx, blas, &made.product);
        assert_multiplied(&made);
        free_product(&made);
    }
    mlc_close_blas(blas);
}

/* The library orders a deep sum in its own way, so the last bits show who did the work. */
static void test_it_really_does_the_work(void **state)
{
    MlcArena *arena = *state;
    MlcBlas *blas = open_blas(arena);
    MlcGemm shape = {.rows = 40, .columns = blas->least_size, .depth = 1000};
    RandomProduct theirs = make_product(&(MlcRandom){3}, shape);
    RandomProduct ours = make_product(&(MlcRandom){3}, shape);
    mlc_gemm(arena->ctx, blas, &theirs.product);
    mlc_gemm(arena->ctx, NULL, &ours.product);
    assert_memory_not_equal(theirs.product.result, ours.product.result,
                            ours.result_count * sizeof(float));
    for (size_t i = 0; i < ours.result_count; i++)
        assert_near(theirs.product.result[i], ours.product.result[i], 1e-4);

    MlcGemm repeated = ours.product, thin = ours.product;
    repeated.left = mlc_row_major(repeated.left.values, 0);
    thin.rows = 1;
    assert_false(mlc_suits_blas(blas, &repeated));
    assert_false(mlc_suits_blas(blas, &thin));
    free_product(&theirs);
    free_product(&ours);
    mlc_close_blas(blas);
}

typedef struct Callers {
    MlcContext *ctx;
    MlcBlas *blas;
    RandomProduct products[4];
} Callers;

static bool multiply_one(void *context, size_t task, int worker)
{
    Callers *callers = context;
    mlc_gemm(callers->ctx, callers->blas, &callers->products[task].product);
    return true;
}

static void test_threads_may_call_it_at_once(void **state)
{
    MlcArena *arena = *state;
    arena->ctx->threads = MLC_MAX_THREADS;
    Callers callers = {.ctx = arena->ctx, .blas = open_blas(arena)};
    size_t count = MLC_COUNT_OF(callers.products), size = callers.blas->least_size;
    for (size_t i = 0; i < count; i++)
        callers.products[i] =
            make_product(&(MlcRandom){i}, (MlcGemm){.rows = 90, .columns = size, .depth = size});
    assert_ok(arena->ctx, mlc_parallel(arena->ctx, count, multiply_one, &callers));
    for (size_t i = 0; i < count; i++) {
        assert_multiplied(&callers.products[i]);
        free_product(&callers.products[i]);
    }
    mlc_close_blas(callers.blas);
}

/* Ridge regression by its kernel: (X X' + I) a = y. */
static void test_it_solves_by_cholesky(void **state)
{
    MlcBlas *blas = open_blas(*state);
    const float x[] = {1, 0, 2, 0, 1, 1};
    float gram[] = {1, 0, 0, 1}, y[] = {10, 8};
    int order = 2, columns = 1, info;
    blas->ssyrk(CblasColMajor, CblasLower, CblasTrans, order, 3, 1, x, 3, 1, gram, order);
    blas->spotrf("L", &order, gram, &order, &info, 1);
    assert_int_equal(info, 0);
    blas->spotrs("L", &order, &columns, gram, &order, y, &order, &info, 1);
    assert_near(y[0], 1, 1e-5);
    assert_near(y[1], 2, 1e-5);
    mlc_close_blas(blas);
}

static void test_another_user_gets_its_thread_count_back(void **state)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    assert_that(library, "cannot load " LIBRARY);
    int (*get_threads)(void) = dlsym(library, "openblas_get_num_threads");
    void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
    set_threads(2);
    MlcBlas *blas = open_blas(*state);
    assert_int_equal(get_threads(), 1);
    mlc_close_blas(blas);
    assert_int_equal(get_threads(), 2);
    dlclose(library);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_it_leaves_the_process_as_it_was),
        TEST(test_its_absence_is_an_error),
        TEST(test_its_kernels_suit_the_cpu),
        TEST(test_it_solves_by_cholesky),
        TEST(test_it_gives_the_sums_in_every_layout),
        TEST(test_it_really_does_the_work),
        TEST(test_threads_may_call_it_at_once),
        TEST(test_another_user_gets_its_thread_count_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
