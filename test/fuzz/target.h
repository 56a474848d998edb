/*
 * A fuzz target is one file, fuzz_NAME.c, that defines the next two functions. It is linked with
 * the core and the unit tests' helpers, and is driven by libfuzzer.c or by mutate.c.
 */
#ifndef MLC_FUZZ_TARGET_H
#define MLC_FUZZ_TARGET_H

#include "base/files.h"

typedef struct Seeds {
    MlcArena *arena; /* it lasts as long as the program, so a target may keep fixtures in it */
    MLC_VECTOR(MlcText) list;
    size_t rounds; /* of the seeded run; a slow target lowers it */
} Seeds;

/* Called once, first. Every seed must be an input that succeeds. */
void make_seeds(Seeds *seeds);

/* It may fail, but only with an error in the arena's run. */
bool try_input(MlcArena *arena, MlcText input);

/* For targets. */

/* Ends the program, as a finding. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : fail_requirement(__FILE__, __LINE__, #condition))
_Noreturn void fail_requirement(const char *file, int line, const char *condition);

/* It borrows the bytes. */
void add_seed(Seeds *seeds, MlcText input);

/* Several files as one input. Mutations can lengthen, rename or drop any of them. */
MlcText pack_folder(MlcArena *arena, const MlcFolder *folder);
MlcFolder unpack_folder(MlcArena *arena, MlcText input);

/* For drivers. */

const Seeds *start_target(void);

/* Runs try_input with limits on memory and work, and checks its error and that it leaks nothing. */
bool check_input(MlcText input);

#endif
