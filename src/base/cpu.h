/* Run-time choice of kernels. The build itself assumes nothing beyond the baseline CPU. */
#ifndef MLC_BASE_CPU_H
#define MLC_BASE_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define MLC_HAVE_AVX2 1
#define MLC_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
/* For a kernel that must round as the portable one does: no operations are fused. */
#define MLC_AVX2_UNFUSED __attribute__((target("avx2")))
#define MLC_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,fma")))
#define MLC_PICK_KERNEL(ctx, avx2, portable) ((ctx)->use_avx2 ? (avx2) : (portable))
#define MLC_PICK_WIDEST(ctx, avx512, avx2, portable)                                               \
    MLC_PICK_KERNEL(ctx, (ctx)->use_avx512 ? (avx512) : (avx2), portable)
#else
#define MLC_HAVE_AVX2 0
#define MLC_PICK_KERNEL(ctx, avx2, portable) ((void)(ctx), (portable))
#define MLC_PICK_WIDEST(ctx, avx512, avx2, portable) ((void)(ctx), (portable))
#endif

#define MLC_INLINE static inline __attribute__((always_inline))

/* Whether functions marked MLC_AVX2 can run here. */
bool mlc_cpu_has_avx2(void);

/* The same for MLC_AVX512. It includes VNNI. */
bool mlc_cpu_has_avx512(void);

/* Until it is restored, this thread takes denormal floats for 0: some CPUs are far slower on them.
 */
typedef unsigned MlcFloatMode;
MlcFloatMode mlc_flush_tiny_floats(void);
void mlc_restore_float_mode(MlcFloatMode mode);

/* The cores that this process may run on; at least 1. */
int mlc_cpu_count(void);

#endif
