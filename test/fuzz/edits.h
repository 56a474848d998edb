/*
 * An input may be a list of edits to something sound, in place of its bytes. It is then short
 * however large that thing is, and no mutation of it spoils the thing's frame or its checksum.
 */
#ifndef MLC_FUZZ_EDITS_H
#define MLC_FUZZ_EDITS_H

#include "base/random.h"
#include "target.h"

typedef enum EditKind {
    ADD_TO_WORD,
    SET_WORD,
    SET_WORD_TO_EDGE,
    COPY_WORD,
    ADD_TO_BYTE,
    FILL_BYTES,
    EDIT_KINDS /* a target may number kinds of its own from here */
} EditKind;

/* Each field is taken modulo its range. */
typedef struct Edit {
    uint8_t part, kind;
    uint16_t place;
    uint32_t value;
} Edit;

/* The first bytes of such an input. They choose what is edited, and how it is then used. */
typedef struct Choices {
    uint8_t subject, use;
} Choices;

/* Each takes its bytes off the front of input, and is false if there are too few. */
bool take_choices(MlcText *input, Choices *choices);
bool take_edit(MlcText *input, Edit *edit);

void apply_edit(Edit edit, uint8_t *bytes, size_t length);

/* Its edits are at random places, and change nothing until they are mutated. */
void add_idle_seed(Seeds *seeds, Choices choices);

#endif
