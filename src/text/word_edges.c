#include "text/word_edges.h"

#include "base/cpu.h"

size_t mlc_find_word_edges_portable(uint8_t *text, size_t length, uint32_t *edges)
{
    size_t count = 0;
    bool was_in_word = false;
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = text[at];
        bool is_letter = (uint8_t)((byte | 0x20) - 'a') < 26;
        bool in_word = is_letter | ((uint8_t)(byte - '0') < 10) | (byte > 127);
        text[at] = (uint8_t)(byte | is_letter << 5);
        edges[count] = (uint32_t)at;
        count += in_word != was_in_word;
        was_in_word = in_word;
    }
    return count;
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2 MLC_INLINE __m256i in_range(__m256i bytes, char first, char last)
{
    return _mm256_and_si256(_mm256_cmpgt_epi8(bytes, _mm256_set1_epi8((char)(first - 1))),
                            _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(last + 1)), bytes));
}

/* Lower-cases 32 bytes, and returns a bit for each that belongs to a run. */
MLC_AVX2 MLC_INLINE uint64_t classify(uint8_t *text)
{
    __m256i case_bit = _mm256_set1_epi8(0x20);
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    __m256i letters = in_range(_mm256_or_si256(bytes, case_bit), 'a', 'z');
    _mm256_storeu_si256((__m256i *)text,
                        _mm256_or_si256(bytes, _mm256_and_si256(letters, case_bit)));
    __m256i in_word = _mm256_or_si256(_mm256_or_si256(letters, in_range(bytes, '0', '9')), bytes);
    return (uint32_t)_mm256_movemask_epi8(in_word);
}

MLC_AVX2 size_t mlc_find_word_edges_avx2(uint8_t *text, size_t length, uint32_t *edges)
{
    /* Enough for most blocks of prose. Writing them all, needed or not, saves a wrong branch. */
    enum {
        USUAL_EDGES = 26
    };
    size_t count = 0;
    uint64_t carry = 0;
    for (size_t at = 0; at < length; at += MLC_EDGE_BLOCK) {
        uint64_t in_word = classify(text + at) | classify(text + at + 32) << 32;
        uint64_t changes = in_word ^ (in_word << 1 | carry);
        carry = in_word >> 63;

        uint32_t *next = edges + count;
        count += (size_t)_mm_popcnt_u64(changes);
#pragma GCC unroll 26
        for (int i = 0; i < USUAL_EDGES; i++, changes = _blsr_u64(changes))
            *next++ = (uint32_t)(at + _tzcnt_u64(changes));
        for (; changes; changes = _blsr_u64(changes))
            *next++ = (uint32_t)(at + _tzcnt_u64(changes));
    }
    return count;
}
#endif
