#include "nn/kernels/blas.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cpu.h"

#define LIBRARY "libopenblas.so.0"
#define INSTALL                                                                                    \
    "Install OpenBLAS, built for pthreads, on the server: libopenblas0-pthread on Debian."

/* Each caller takes a buffer from a table, which in some builds has only this many places. */
#define MOST_CALLERS 50

/* To repay its packing, two sizes must reach this, and none be thin: see build/measure_blas. */
#define LEAST_SIZE_AGAINST_AVX2 384
#define LEAST_SIZE_AGAINST_PORTABLE 8
#define THIN_SIZE 32

/* One call cannot be interrupted, so none is larger than this in any size. */
#define MOST_SIZE 1536

/*
 * The library picks its kernels by the CPU's model number, and on a model newer than itself takes
 * SSE3 ones, several times slower. These are its names for the kernels of each instruction set.
 */
static const char *kernels_for_cpu(void)
{
#if MLC_HAVE_AVX2
    if (mlc_cpu_has_avx2())
        return __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell";
#endif
    return NULL;
}

/* NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs */

/* The library takes its settings from the environment as it loads, and there is no other way. */
static void *load_library(void)
{
    char threads[] = "OPENBLAS_NUM_THREADS=1", team[] = "OMP_NUM_THREADS=1", kernels[64];
    char *settings[] = {threads, team, NULL, NULL}, **former = environ;
    const char *chosen = getenv("OPENBLAS_CORETYPE");
    chosen = chosen ? chosen : kernels_for_cpu();
    if (chosen && snprintf(kernels, sizeof(kernels), "OPENBLAS_CORETYPE=%s", chosen) > 0)
        settings[2] = kernels;

    /* Should a thread start all the same, it inherits the blocked signals. */
    sigset_t all, blocked;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &blocked);
    environ = settings;
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    environ = former;
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return library;
}

static bool bind_library(MlcContext *ctx, MlcBlas *blas)
{
    int (*get_threads)(void) = dlsym(blas->library, "openblas_get_num_threads");
    int (*get_build)(void) = dlsym(blas->library, "openblas_get_parallel");
    blas->set_threads = dlsym(blas->library, "openblas_set_num_threads");
    blas->sgemm = dlsym(blas->library, "cblas_sgemm");
    blas->ssyrk = dlsym(blas->library, "cblas_ssyrk");
    blas->spotrf = dlsym(blas->library, "spotrf_");
    blas->spotrs = dlsym(blas->library, "spotrs_");
    if (!get_threads || !get_build || !blas->set_threads || !blas->sgemm || !blas->ssyrk ||
        !blas->spotrf || !blas->spotrs)
        return MLC_FAIL(ctx, MLC_UNSUPPORTED, INSTALL, LIBRARY " lacks CBLAS or LAPACK");
    /* A serial build may lack locks, and OpenMP would give each of our threads a team. */
    if (ctx->threads > 1 && get_build() != OPENBLAS_THREAD)
        return MLC_FAIL(ctx, MLC_UNSUPPORTED, INSTALL " Or set the option threads to 1.",
                        "this build of " LIBRARY " cannot serve %d threads at once", ctx->threads);

    blas->least_size = ctx->use_avx2 ? LEAST_SIZE_AGAINST_AVX2 : LEAST_SIZE_AGAINST_PORTABLE;
    /* It is not 1 where another extension loaded the library first. */
    blas->former_threads = get_threads();
    if (blas->former_threads != 1)
        blas->set_threads(1);
    return true;
}

MlcBlas *mlc_open_blas(MlcArena *arena)
{
    MlcBlas *blas = MLC_NEW(arena, MlcBlas, 1);
    sem_t *callers = MLC_NEW(arena, sem_t, 1);
    if (!blas || !callers)
        return NULL;
    blas->library = load_library();
    if (!blas->library) {
        mlc_record_error(arena->ctx, MLC_UNSUPPORTED, INSTALL,
                         "training needs OpenBLAS, which could not be loaded: %.300s", dlerror());
        return NULL;
    }
    if (!bind_library(arena->ctx, blas)) {
        dlclose(blas->library);
        return NULL;
    }
    sem_init(callers, false, MOST_CALLERS);
    blas->callers = callers;
    return blas;
}

/* NOLINTEND(concurrency-mt-unsafe) */

void mlc_close_blas(MlcBlas *blas)
{
    sem_destroy(blas->callers);
    if (blas->former_threads != 1)
        blas->set_threads(blas->former_threads);
    dlclose(blas->library);
}

static enum CBLAS_TRANSPOSE form_of(MlcOperand operand)
{
    return operand.column_stride == 1 ? CblasNoTrans : CblasTrans;
}

static size_t stride_of(MlcOperand operand)
{
    return form_of(operand) == CblasNoTrans ? operand.row_stride : operand.column_stride;
}

/* The library takes strides as int, and refuses rows that overlap. */
static bool can_take(MlcOperand operand, size_t rows, size_t columns)
{
    return stride_of(operand) <= INT_MAX &&
           stride_of(operand) >= (form_of(operand) == CblasNoTrans ? columns : rows);
}

bool mlc_suits_blas(const MlcBlas *blas, const MlcGemm *gemm)
{
    size_t rows = gemm->rows, columns = gemm->columns, depth = gemm->depth;
    size_t least = MLC_MIN(MLC_MIN(rows, columns), depth);
    size_t middle = rows + columns + depth - least - MLC_MAX(MLC_MAX(rows, columns), depth);
    return blas && middle >= blas->least_size && least >= MLC_MIN(blas->least_size, THIN_SIZE) &&
           can_take(gemm->left, rows, depth) && can_take(gemm->right, depth, columns) &&
           can_take(mlc_row_major(gemm->result, gemm->result_stride), rows, columns);
}

static void call_library(const MlcBlas *blas, MlcGemm part)
{
    while (sem_wait(blas->callers) != 0)
        continue; /* a signal came */
    blas->sgemm(CblasRowMajor, form_of(part.left), form_of(part.right), (int)part.rows,
                (int)part.columns, (int)part.depth, 1, part.left.values, (int)stride_of(part.left),
                part.right.values, (int)stride_of(part.right), part.adds ? 1 : 0, part.result,
                (int)part.result_stride);
    sem_post(blas->callers);
}

void mlc_blas_gemm(MlcContext *ctx, const MlcBlas *blas, const MlcGemm *gemm)
{
    for (size_t row = 0; row < gemm->rows; row += MOST_SIZE) {
        MlcGemm band = mlc_gemm_rows(*gemm, row, MOST_SIZE);
        for (size_t column = 0; column < gemm->columns; column += MOST_SIZE) {
            MlcGemm block = mlc_gemm_columns(band, column, MOST_SIZE);
            for (size_t k = 0; k < gemm->depth; k += MOST_SIZE) {
                if (!mlc_poll(ctx))
                    return;
                call_library(blas, mlc_gemm_depth(block, k, MOST_SIZE));
            }
        }
    }
}
