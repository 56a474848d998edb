/* Objects, written with "|" for each zero byte, and topics whose rows have every type of field. */
#ifndef MLC_TEST_OBJECTS_H
#define MLC_TEST_OBJECTS_H

#include "topics.h"

/* As in "sname|rye loaf|nprice|2.5|". */
MlcText make_object(MlcArena *arena, const char *entries);

/* It has each field of make_object_topics, an unknown one, and values of the wrong type. */
#define SAMPLE_ENTRIES                                                                             \
    "sbody|<b>t0002</b> 0y1 quince|nprice|2.5|sprice|ask|nshop|1|sday|2024-02-29T10:00Z|"          \
    "bis_new|true|[tags||itags|red|itags|+|.||vparts|[1, 2]|vvector|[0.5, -1, "                    \
    "2]|nid|7|sshelf|a|0other||"

/* "body" and "shelf" tell the label, "id" is a key, and the other fields are noise. */
Topics make_object_topics(MlcArena *arena, uint32_t row_count, uint32_t label_count);

#endif
