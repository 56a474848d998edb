/* Unaligned loads and small arithmetic. */
#ifndef MLC_BASE_BITS_H
#define MLC_BASE_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "images are little-endian and are used in place");

#define MLC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MLC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define MLC_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint32_t mlc_load32(const void *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

static inline uint64_t mlc_load64(const void *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

/* The built-in is a library call unless the build assumes the instruction. */
static inline uint32_t mlc_count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555U;
    bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U);
    return ((bits + (bits >> 4)) & 0x0F0F0F0FU) * 0x01010101U >> 24;
}

static inline size_t mlc_divide_up(size_t value, size_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t mlc_round_up(size_t value, size_t multiple)
{
    return mlc_divide_up(value, multiple) * multiple;
}

/* False for a NaN too. */
static inline bool mlc_all_within(const float *values, size_t count, float min, float max)
{
    bool within = true;
    for (size_t i = 0; i < count; i++)
        within &= (values[i] >= min) & (values[i] <= max);
    return within;
}

/* A bijection in which every input bit reaches every output bit. Stored models depend on it. */
static inline uint64_t mlc_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9U;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBU;
    return value ^ (value >> 31);
}

/* Maps a uniform 32-bit value onto 0 to bound - 1 without dividing. */
static inline uint32_t mlc_scale32(uint32_t value, uint32_t bound)
{
    return (uint32_t)(((uint64_t)value * bound) >> 32);
}

#endif
