#include "objects.h"

MlcText make_object(MlcArena *arena, const char *entries)
{
    char *bytes = format_text(arena, "|{%s", entries);
    size_t length = strlen(bytes);
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '|')
            bytes[i] = '\0';
    }
    return (MlcText){bytes, length};
}

Topics make_object_topics(MlcArena *arena, uint32_t row_count, uint32_t label_count)
{
    Topics topics = make_topics(arena, row_count, label_count, 1);
    MlcRandom random = {1};
    for (uint32_t i = 0; i < row_count; i++) {
        MlcRow *row = &topics.rows[i];
        uint32_t noise[6];
        for (size_t j = 0; j < MLC_COUNT_OF(noise); j++)
            noise[j] = mlc_random_below(&random, 1000);
        row->label_count = 1;
        row->input.body = make_object(
            arena,
            format_text(arena,
                        "sbody|%.*s|nprice|%u.5|nshop|%u|sday|2024-01-%02u|bis_new|%s|"
                        "[tags||itags|red|itags|c%u|.||vparts|[1%s]|vvector|[0.%u, -1, %u]|nid|%u|"
                        "sshelf|s%u|",
                        (int)row->input.body.length, row->input.body.bytes, noise[0], noise[1] % 2,
                        1 + noise[2] % 28, noise[3] % 2 ? "true" : "false", noise[4] % 3,
                        noise[4] % 2 ? ", 2" : "", noise[5], noise[5] % 3, i, i % label_count));
    }
    return topics;
}
