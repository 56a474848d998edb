/*
 * Loops that are written once and compiled for AVX-512, for AVX2 and for the baseline CPU. The
 * compiler vectorises each, so they call nothing but the inline functions of nn/kernels/maths.h.
 */
#ifndef MLC_NN_KERNELS_CPU_VARIANTS_H
#define MLC_NN_KERNELS_CPU_VARIANTS_H

#include "base/context.h"
#include "base/cpu.h"

#define MLC_SPREAD(...) __VA_ARGS__

#if MLC_HAVE_AVX2
#define MLC_X86_VARIANTS(name, parameters, arguments)                                              \
    MLC_AVX2 static void name##_avx2 parameters                                                    \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }                                                                                              \
    MLC_AVX512 static void name##_avx512 parameters                                                \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }
#else
#define MLC_X86_VARIANTS(name, parameters, arguments)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own
/* Put it before a body. It defines `static void name(const MlcContext *ctx, parameters)`. */
#define MLC_CPU_VARIANTS(name, parameters, arguments)                                              \
    MLC_INLINE void name##_body parameters;                                                        \
    MLC_X86_VARIANTS(name, parameters, arguments)                                                  \
    static void name##_portable parameters                                                         \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }                                                                                              \
    static void name(const MlcContext *ctx, MLC_SPREAD parameters)                                 \
    {                                                                                              \
        MLC_PICK_WIDEST(ctx, name##_avx512, name##_avx2, name##_portable) arguments;               \
    }                                                                                              \
    MLC_INLINE void name##_body parameters
// NOLINTEND(bugprone-macro-parentheses)

#endif
