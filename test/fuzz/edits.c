#include "edits.h"

#include "base/bits.h"

#define SEED_EDITS 3

static bool take(MlcText *input, void *into, size_t bytes)
{
    if (input->length < bytes)
        return false;
    memcpy(into, input->bytes, bytes);
    *input = (MlcText){input->bytes + bytes, input->length - bytes};
    return true;
}

bool take_choices(MlcText *input, Choices *choices)
{
    return take(input, choices, sizeof(*choices));
}

bool take_edit(MlcText *input, Edit *edit)
{
    return take(input, edit, sizeof(*edit));
}

static uint32_t edited_word(Edit edit, const uint8_t *bytes, size_t words)
{
    /* The edges of integers. As floats: NaN, infinity, the largest, ±1e6, 1e3 and ±1. */
    static const uint32_t edges[] = {0,          1,          2,          63,         64,
                                     255,        256,        65535,      65536,      0x7FFFFFFF,
                                     0x80000000, 0xFFFFFFFF, 0x7F800000, 0x7F7FFFFF, 0x49742400,
                                     0xC9742400, 0x447A0000, 0x3F800000, 0xBF800000};
    EditKind kind = edit.kind % EDIT_KINDS;
    if (kind == SET_WORD)
        return edit.value;
    if (kind == SET_WORD_TO_EDGE)
        return edges[edit.value % MLC_COUNT_OF(edges)];
    uint32_t word;
    memcpy(&word, bytes + (kind == COPY_WORD ? edit.value : edit.place) % words * sizeof(word),
           sizeof(word));
    /* The low byte is signed, so that a change to it alone can step down too. */
    return kind == COPY_WORD ? word : word + (edit.value & ~0xFFU) + (uint32_t)(int8_t)edit.value;
}

void apply_edit(Edit edit, uint8_t *bytes, size_t length)
{
    if (length == 0)
        return;
    size_t words = length / sizeof(uint32_t), at = edit.place % length;
    if (edit.kind % EDIT_KINDS == FILL_BYTES) {
        memset(bytes + at, (uint8_t)edit.value, MLC_MIN(1 + (edit.value >> 8), length - at));
    } else if (edit.kind % EDIT_KINDS == ADD_TO_BYTE || words == 0) {
        bytes[at] += (uint8_t)edit.value;
    } else {
        uint32_t word = edited_word(edit, bytes, words);
        memcpy(bytes + edit.place % words * sizeof(word), &word, sizeof(word));
    }
}

void add_idle_seed(Seeds *seeds, Choices choices)
{
    MlcRandom random = {seeds->list.count};
    MlcBytes seed = {0};
    REQUIRE(mlc_append_text(seeds->arena, &seed, (MlcText){(char *)&choices, sizeof(choices)}));
    for (int i = 0; i < SEED_EDITS; i++) {
        Edit edit = {(uint8_t)mlc_random_below(&random, 1 << 8), ADD_TO_WORD,
                     (uint16_t)mlc_random_below(&random, 1 << 16), 0};
        REQUIRE(mlc_append_text(seeds->arena, &seed, (MlcText){(char *)&edit, sizeof(edit)}));
    }
    add_seed(seeds, (MlcText){(const char *)seed.items, seed.count});
}
