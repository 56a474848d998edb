/* A byte that chooses a language, and then any bytes as the file of mlcseq-skos. */
#include "../../skos/skos.h"
#include "base/bits.h"
#include "base/unicode.h"
#include "target.h"

#define FIELDS 6

static const char *const languages[] = {NULL, "en-GB", "fi"};

/* raptor's parsers leak after a syntax error. The arena's own leaks are counted by the driver. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libraptor2\n";
}

void make_seeds(Seeds *seeds)
{
    static const char *const names[] = {"crafts.ttl", "crafts.rdf"};
    for (size_t i = 0; i < MLC_COUNT_OF(names) * MLC_COUNT_OF(languages); i++) {
        MlcFile file;
        MlcText contents;
        MlcBytes seed = {0};
        REQUIRE(mlc_find_file(seeds->arena, &(MlcFolder){.path = "test/vocabulary"},
                              names[i % MLC_COUNT_OF(names)], &file) &&
                mlc_read_whole_file(seeds->arena, &file, SIZE_MAX / 2, &contents) &&
                MLC_PUSH(seeds->arena, &seed, (uint8_t)i) &&
                mlc_append_text(seeds->arena, &seed, contents));
        add_seed(seeds, (MlcText){(const char *)seed.items, seed.count});
    }
}

static void require_sound_row(MlcText row)
{
    bool is_quoted = false;
    size_t fields = 1;
    for (size_t at = 0; at < row.length; at++) {
        REQUIRE((uint8_t)row.bytes[at] >= ' ');
        is_quoted ^= row.bytes[at] == '"';
        fields += row.bytes[at] == ',' && !is_quoted;
    }
    REQUIRE(!is_quoted && fields == FIELDS && row.bytes[0] != ',' && mlc_is_valid_text(row));
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcBytes csv = {0};
    if (input.length == 0)
        return true;
    if (!skos_to_csv(arena, (MlcText){input.bytes + 1, input.length - 1},
                     languages[(uint8_t)input.bytes[0] % MLC_COUNT_OF(languages)], &csv))
        return false;
    for (MlcText rest = {(const char *)csv.items, csv.count}; rest.length > 0;)
        require_sound_row(mlc_take_line(&rest));
    return true;
}
