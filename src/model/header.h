/* The section "model". */
#ifndef MLC_MODEL_HEADER_H
#define MLC_MODEL_HEADER_H

#include <stdint.h>

/* Names, in the directory, the sections that the members share. Members count from 1. */
#define MLC_SHARED_SECTIONS 0

/* A method's name is stored padded with zeros to this length. */
#define MLC_METHOD_NAME_BYTES 16

/* The method of an imported model, which cannot be trained. */
#define MLC_PRETRAINED_METHOD "pretrained"

typedef struct MlcModelHeader {
    uint64_t training_rows; /* 0 for a pretrained model */
    uint32_t max_chars;
    uint16_t candidates;
    uint16_t rows_carry_ancestors; /* 0 or 1 */
} MlcModelHeader;

#endif
