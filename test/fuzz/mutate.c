/* Drives a target with a fixed series of small changes to its seeds. It needs no clang. */
#include <stdio.h>

#include "base/bits.h"
#include "base/random.h"
#include "target.h"

#define MAX_CHANGES 3
#define MAX_STRETCH 16

/* There is room for MAX_STRETCH more bytes. Returns the new length. */
static size_t change(MlcRandom *random, char *bytes, size_t length)
{
    if (length == 0)
        return 0;
    size_t at = mlc_random_below(random, (uint32_t)length);
    size_t stretch = 1 + mlc_random_below(random, (uint32_t)MLC_MIN(length - at, MAX_STRETCH));
    switch (mlc_random_below(random, 6)) {
    case 0:
        memmove(bytes + at, bytes + at + stretch, length - at - stretch);
        return length - stretch;
    case 1:
        memmove(bytes + at + stretch, bytes + at, length - at);
        return length + stretch;
    case 2:
        bytes[at] = (char)mlc_random_below(random, 256);
        return length;
    case 3:
        bytes[at] = (char)(bytes[at] ^ 1 << mlc_random_below(random, 8));
        return length;
    default:
        /* Another digit leaves JSON valid, so the change gets past the parser. */
        while (at + 1 < length && (bytes[at] < '0' || bytes[at] > '9'))
            at++;
        bytes[at] = (char)('0' + mlc_random_below(random, 10));
        return length;
    }
}

int main(void)
{
    const Seeds *seeds = start_target();
    MlcRandom random = {1};
    int accepted = 0;
    for (size_t round = 0; round < seeds->rounds; round++) {
        MlcText seed = seeds->list.items[round % seeds->list.count];
        MLC_SCRATCH(scratch, seeds->arena->ctx);
        char *bytes = MLC_NEW(&scratch, char, seed.length + (size_t)MAX_CHANGES * MAX_STRETCH);
        REQUIRE(bytes);
        memcpy(bytes, seed.bytes, seed.length);
        size_t length = seed.length;
        for (uint32_t left = 1 + mlc_random_below(&random, MAX_CHANGES); left > 0; left--)
            length = change(&random, bytes, length);
        accepted += check_input((MlcText){bytes, length});
    }
    printf("%d of %zu changed inputs were accepted\n", accepted, seeds->rounds);
    return 0;
}
