#include "base/cpu.h"

#include <sched.h>
#include <unistd.h>

#if MLC_HAVE_AVX2
#include <pmmintrin.h>
#endif

bool mlc_cpu_has_avx2(void)
{
#if MLC_HAVE_AVX2
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt");
#else
    return false;
#endif
}

bool mlc_cpu_has_avx512(void)
{
#if MLC_HAVE_AVX2
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}

int mlc_cpu_count(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

MlcFloatMode mlc_flush_tiny_floats(void)
{
#if MLC_HAVE_AVX2
    MlcFloatMode mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return mode;
#else
    return 0;
#endif
}

void mlc_restore_float_mode(MlcFloatMode mode)
{
#if MLC_HAVE_AVX2
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}
