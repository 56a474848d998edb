/* Drives a target from libFuzzer. It first writes the seeds into the folder $FUZZ_CORPUS, if set.
 */
#include <stdio.h>
#include <stdlib.h>

#include "../unit/tiny_pretrained.h"
#include "target.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const Seeds *seeds = start_target();
    const char *corpus = secure_getenv("FUZZ_CORPUS");
    for (size_t i = 0; corpus && i < seeds->list.count; i++) {
        char name[32];
        (void)snprintf(name, sizeof(name), "seed-%zu", i);
        MlcMemoryFile file = {name, seeds->list.items[i]};
        REQUIRE(save_folder(&(MlcFolder){corpus, &file, 1}, corpus));
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    (void)check_input((MlcText){(const char *)bytes, length});
    return 0;
}
