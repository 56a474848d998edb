/* The sections that model/ itself keeps in an image. */
#ifndef MLC_MODEL_HEADER_H
#define MLC_MODEL_HEADER_H

#include <stdint.h>

/* The member number of the method's sections. Member 0 holds "model" and the dictionary. */
#define MLC_FIRST_MEMBER 1

/* The section "model". */
typedef struct MlcModelHeader {
    uint64_t training_rows;
    uint32_t max_chars;
    uint32_t member_count;
} MlcModelHeader;

/* A member's section "method" holds the method's name, padded with zeros to this length. */
#define MLC_METHOD_NAME_BYTES 16

#endif
