/* Tiny models that between them have every method, every kind of section and every precision. */
#ifndef MLC_TEST_SPECIMENS_H
#define MLC_TEST_SPECIMENS_H

#include "topics.h"

typedef struct Specimen {
    const char *options;    /* NULL where it is only a checkpoint */
    const char *checkpoint; /* a model type, or NULL */
    bool is_rescored;       /* it needs the rows of make_named_topics */
    bool has_unlabelled, has_fields;
} Specimen;

#define SPECIMENS 19
extern const Specimen specimens[SPECIMENS];

/* A few rows, with a title, a test row and a taxonomy. */
Topics make_small_topics(MlcArena *arena);

/* What the specimen is trained on, with its checkpoint. */
Topics topics_for(MlcArena *arena, const Specimen *specimen);

/* Trains it or imports it. */
MlcText make_specimen(MlcArena *arena, const Specimen *specimen);

/* It has words that every specimen knows, and some that none does. */
#define SPECIMEN_TEXT "t0002 name3 0y1 1x2 quince caf\u00E91 \u4E2D"

#endif
