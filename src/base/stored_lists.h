/* Lists in an image: a section of the starts, with index 0, and one of the items, with index 1. */
#ifndef MLC_BASE_STORED_LISTS_H
#define MLC_BASE_STORED_LISTS_H

#include "base/image.h"
#include "base/lists.h"

bool mlc_write_lists(MlcImageWriter *writer, const char *name, const MlcLists *lists);

/* What a reader expects of stored lists. */
typedef struct MlcListShape {
    uint32_t count;    /* of lists */
    uint32_t longest;  /* bounds the work that one list can cause */
    uint64_t id_limit; /* every item is below it */
} MlcListShape;

bool mlc_read_lists(const MlcImageReader *reader, const char *name, MlcListShape shape,
                    MlcLists *lists);

#endif
