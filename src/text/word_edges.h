/* The first pass of the tokenizer: finds the runs of bytes that could be words. */
#ifndef MLC_TEXT_WORD_EDGES_H
#define MLC_TEXT_WORD_EDGES_H

#include <stddef.h>
#include <stdint.h>

#define MLC_EDGE_BLOCK 64

/*
 * Lower-cases ASCII in place, and lists the start and end of each run of ASCII letters, digits and
 * bytes above 127. length is a multiple of MLC_EDGE_BLOCK, and the last byte is zero.
 * edges has room for length entries. Returns how many it holds.
 */
size_t mlc_find_word_edges_portable(uint8_t *text, size_t length, uint32_t *edges);
size_t mlc_find_word_edges_avx2(uint8_t *text, size_t length, uint32_t *edges);

#endif
