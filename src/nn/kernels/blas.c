/*
 * OpenBLAS starts a pool of threads as it loads, with no signal blocked, unless the environment
 * says otherwise. Linking against it would do that to every backend, so it is loaded by hand.
 */
#include "nn/kernels/blas.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>

#include "nn/kernels/gemm_kernels.h"

#define LIBRARY "libopenblas.so.0"

/* Each caller takes a buffer from a table, which in some builds has only this many places. */
#define MOST_CALLERS 50

/* The least that every size must be for the library to repay its packing of both operands. */
#define LEAST_SIZE_AGAINST_AVX2 256
#define LEAST_SIZE_AGAINST_PORTABLE 8

/* One call cannot be interrupted, so none is larger than this in any size. */
#define MOST_SIZE 1536

/* From the CBLAS standard, and openblas_get_parallel. */
enum {
    ROW_MAJOR = 101,
    AS_IS = 111,
    TRANSPOSED = 112
};
enum {
    BUILT_WITH_PTHREADS = 1
};

typedef void (*Sgemm)(int order, int left_form, int right_form, int rows, int columns, int depth,
                      float scale, const float *left, int left_step, const float *right,
                      int right_step, float kept_share, float *result, int result_step);

struct MlcBlas {
    void *library;
    Sgemm sgemm;
    void (*set_threads)(int threads);
    int former_threads;
    size_t least_size;
};

static const char *const thread_variables[] = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"};
#define VARIABLES MLC_COUNT_OF(thread_variables)

/* NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started */

static bool save_variables(MlcArena *arena, char **saved)
{
    for (size_t i = 0; i < VARIABLES; i++) {
        const char *value = getenv(thread_variables[i]);
        if (!value)
            continue;
        size_t bytes = strlen(value) + 1;
        saved[i] = mlc_alloc(arena, bytes, 1);
        if (!saved[i])
            return false;
        memcpy(saved[i], value, bytes);
    }
    return true;
}

/* Should a thread start all the same, it inherits the blocked signals. */
static void *load_without_threads(char *const *saved)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    bool is_set = true;
    for (size_t i = 0; i < VARIABLES; i++)
        is_set &= setenv(thread_variables[i], "1", true) == 0;

    void *library = is_set ? dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL) : NULL;

    for (size_t i = 0; i < VARIABLES; i++) {
        if (saved[i])
            setenv(thread_variables[i], saved[i], true);
        else
            unsetenv(thread_variables[i]);
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return library;
}

/* NOLINTEND(concurrency-mt-unsafe) */

/* On a CPU newer than itself, the library falls back to kernels that are far slower than ours. */
static bool uses_avx2(const char *core)
{
    static const char *const cores[] = {"Haswell", "Zen", "SkylakeX", "Cooperlake",
                                        "SapphireRapids"};
    for (size_t i = 0; i < MLC_COUNT_OF(cores); i++) {
        if (strcasecmp(core, cores[i]) == 0)
            return true;
    }
    return false;
}

/* False if the library is of no use to this run. */
static bool adopt(const MlcContext *ctx, MlcBlas *blas)
{
    int (*get_threads)(void) = dlsym(blas->library, "openblas_get_num_threads");
    int (*get_build)(void) = dlsym(blas->library, "openblas_get_parallel");
    char *(*get_core)(void) = dlsym(blas->library, "openblas_get_corename");
    blas->set_threads = dlsym(blas->library, "openblas_set_num_threads");
    blas->sgemm = dlsym(blas->library, "cblas_sgemm");
    if (!get_threads || !get_build || !get_core || !blas->set_threads || !blas->sgemm)
        return false;
    /* A serial build may lack locks, and OpenMP would give each of our threads a team. */
    if (ctx->threads > (get_build() == BUILT_WITH_PTHREADS ? MOST_CALLERS : 1))
        return false;
    if (ctx->use_avx2 && !uses_avx2(get_core()))
        return false;

    blas->least_size = ctx->use_avx2 ? LEAST_SIZE_AGAINST_AVX2 : LEAST_SIZE_AGAINST_PORTABLE;
    /* It is not 1 where another extension loaded the library first. */
    blas->former_threads = get_threads();
    if (blas->former_threads != 1)
        blas->set_threads(1);
    return true;
}

bool mlc_open_blas(MlcArena *arena, MlcBlas **blas)
{
    *blas = NULL;
    char *saved[VARIABLES] = {0};
    MlcBlas *opened = MLC_NEW(arena, MlcBlas, 1);
    if (!opened || !save_variables(arena, saved))
        return false;
    opened->library = load_without_threads(saved);
    if (opened->library && adopt(arena->ctx, opened))
        *blas = opened;
    else if (opened->library)
        dlclose(opened->library);
    return true;
}

void mlc_close_blas(MlcBlas *blas)
{
    if (!blas)
        return;
    if (blas->former_threads != 1)
        blas->set_threads(blas->former_threads);
    dlclose(blas->library);
}

static int form_of(MlcOperand operand)
{
    return operand.column_step == 1 ? AS_IS : TRANSPOSED;
}

static size_t step_of(MlcOperand operand)
{
    return form_of(operand) == AS_IS ? operand.row_step : operand.column_step;
}

/* The library takes steps as int, and refuses rows that overlap. */
static bool can_take(MlcOperand operand, size_t rows, size_t columns)
{
    return step_of(operand) <= INT_MAX &&
           step_of(operand) >= (form_of(operand) == AS_IS ? columns : rows);
}

bool mlc_suits_blas(const MlcBlas *blas, const MlcProduct *product)
{
    size_t rows = product->rows, columns = product->columns, depth = product->depth;
    return blas && MLC_MIN(MLC_MIN(rows, columns), depth) >= blas->least_size &&
           can_take(product->left, rows, depth) && can_take(product->right, depth, columns) &&
           can_take(mlc_as_is(product->result, product->result_step), rows, columns);
}

static void call_library(const MlcBlas *blas, MlcProduct part)
{
    blas->sgemm(ROW_MAJOR, form_of(part.left), form_of(part.right), (int)part.rows,
                (int)part.columns, (int)part.depth, 1, part.left.values, (int)step_of(part.left),
                part.right.values, (int)step_of(part.right), part.adds ? 1 : 0, part.result,
                (int)part.result_step);
}

void mlc_blas_multiply(MlcContext *ctx, const MlcBlas *blas, const MlcProduct *product)
{
    for (size_t row = 0; row < product->rows; row += MOST_SIZE) {
        MlcProduct band = mlc_product_rows(*product, row, MOST_SIZE);
        for (size_t column = 0; column < product->columns; column += MOST_SIZE) {
            MlcProduct block = mlc_product_columns(band, column, MOST_SIZE);
            for (size_t k = 0; k < product->depth; k += MOST_SIZE) {
                if (!mlc_poll(ctx))
                    return;
                call_library(blas, mlc_product_depth(block, k, MOST_SIZE));
            }
        }
    }
}
