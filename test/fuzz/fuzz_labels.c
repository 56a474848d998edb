/* A byte that chooses a path separator, and then any bytes as a list saved as text and as a label.
 */
#include "base/bits.h"
#include "labels/finder.h"
#include "labels/list_text.h"
#include "labels/lookalikes.h"
#include "target.h"

static const char *const separators[] = {NULL, ">", " - ", "::", "\t", " ", "\u2192"};

void make_seeds(Seeds *seeds)
{
    static const char *const inputs[] = {
        "0[\"a\\u00e9\\ud83d\\ude00\\n\", -1.5e3, [true, null]]",
        "1['it\\'s', u\"b\\xe9\", np.str_('c'), None, (1, 2),]",
        "2{a b,\"c\\\"d\",NULL,{e\\,f}}",
        "3[1. 0. 'a' 'b']",
        "0<http://example.org/a,b> <urn:x:1>;\t<https://example.org/\u00E9>",
        "0<http://example.org/a>",
        "1> Food>Hot >  > Pasta\u200B >",
        "2Home - Wi-Fi -\u00A0Caf\u00E9.",
        "3::a::::b\u200D :: \u0645\u06CC\u200C\u0631 \u2764\uFE0F\u200D\U0001F525",
        "4\uFF30\uFF23\t1.0\te\u00AD\u0301",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(inputs); i++)
        add_seed(seeds, mlc_text(inputs[i]));
}

static bool try_list(MlcArena *arena, MlcText text)
{
    MlcParsedList list = {0};
    if (!mlc_parse_list(arena, text, &list))
        return false;
    REQUIRE(list.is_list || list.items.count == 0);
    size_t bytes = 0;
    for (size_t i = 0; i < list.items.count; i++) {
        bytes += list.items.items[i].length;
        REQUIRE(!mlc_is_valid_text(text) || mlc_is_valid_text(list.items.items[i]));
    }
    REQUIRE(bytes <= text.length);
    return true;
}

/* A model that holds the label, as release 1.0.0 stored it, finds it. */
static bool try_finding(MlcArena *arena, MlcText separator, MlcText label)
{
    uint64_t starts[] = {0, label.length};
    MlcDictionary dictionary = {1, starts, label.bytes, .path_separator = separator};
    MlcLabelFinder finder = mlc_label_finder(arena, &dictionary);
    MlcFoundLabel found;
    if (!mlc_find_label(&finder, label, &found))
        return false;
    REQUIRE(found.label == 0);
    return mlc_find_label(&finder, mlc_text("Pasta."), &found);
}

static bool try_label(MlcArena *arena, MlcText separator, MlcText text)
{
    MlcText label, tidy;
    MlcUnicodeBuffer buffer = {0};
    if (!mlc_clean_label(arena, text, &buffer, &label))
        return false;
    if (label.length == 0)
        return true;
    MlcStyleVotes votes = {0};
    if (separator.length > 0)
        mlc_vote_on_style(separator, label, 1, &votes);
    MlcTidier tidier = {.arena = arena, .style = mlc_elect_style(separator, votes)};
    if (!mlc_tidy_label(&tidier, label, &tidy))
        return false;
    REQUIRE(mlc_is_valid_text(tidy) && mlc_trim(tidy).length == tidy.length);
    if (mlc_lookalike_key(label) == mlc_lookalike_key(tidy))
        (void)mlc_describe_difference(label, tidy);
    for (MlcText path = tidy, step; path.length > 0;) {
        MlcText parent = mlc_path_parent(separator, path, &step);
        REQUIRE(parent.length < path.length && step.length > 0 && mlc_is_valid_text(parent));
        path = parent;
    }
    return try_finding(arena, separator, label);
}

bool try_input(MlcArena *arena, MlcText input)
{
    if (input.length == 0)
        return true;
    size_t choice = (uint8_t)(input.bytes[0] - '0') % MLC_COUNT_OF(separators);
    MlcText text = {input.bytes + 1, input.length - 1};
    return try_list(arena, text) && try_label(arena, mlc_path_separator(separators[choice]), text);
}
