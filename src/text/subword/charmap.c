#include "text/subword/charmap.h"

#include "base/bits.h"

#define LABEL_MASK 0x800000FFU
#define HAS_LEAF 0x100U
#define VALUE_MASK 0x7FFFFFFFU

bool mlc_open_charmap(const void *bytes, size_t length, MlcCharmap *map)
{
    *map = (MlcCharmap){0};
    if (length < sizeof(uint32_t))
        return length == 0;
    size_t trie_bytes = mlc_load32(bytes), rest = length - sizeof(uint32_t);
    if (trie_bytes % sizeof(uint32_t) != 0 || trie_bytes > rest)
        return false;
    map->units = (const uint32_t *)bytes + 1;
    map->unit_count = trie_bytes / sizeof(uint32_t);
    map->replacements = (MlcText){(const char *)map->units + trie_bytes, rest - trie_bytes};
    return true;
}

static uint32_t offset_of(uint32_t unit)
{
    return unit >> 10 << ((unit & 0x200) >> 6);
}

static bool read_leaf(const MlcCharmap *map, uint32_t place, MlcText *replacement)
{
    size_t start = place < map->unit_count ? map->units[place] & VALUE_MASK : SIZE_MAX;
    if (start > map->replacements.length)
        return false;
    const char *bytes = map->replacements.bytes + start;
    *replacement = (MlcText){bytes, strnlen(bytes, map->replacements.length - start)};
    return true;
}

bool mlc_find_in_charmap(const MlcCharmap *map, const uint8_t *key, size_t length,
                         MlcText *replacement)
{
    if (map->unit_count == 0)
        return false;
    uint32_t place = offset_of(map->units[0]);
    for (size_t i = 0; i < length && key[i] != 0; i++) {
        place ^= key[i];
        if (place >= map->unit_count || (map->units[place] & LABEL_MASK) != key[i])
            return false;
        uint32_t unit = map->units[place];
        place ^= offset_of(unit);
        if (unit & HAS_LEAF)
            return read_leaf(map, place, replacement);
    }
    return false;
}
