/* Any bytes, as a text that may hold markup. */
#include "base/unicode.h"
#include "target.h"
#include "text/tokens.h"
#include "text/visible.h"

void make_seeds(Seeds *seeds)
{
    static const char *const texts[] = {
        "<!DOCTYPE html><html><head><title>a</title><style>p{b:c}</style></head><body>é</body>",
        "<p hidden>a<br/><b style='display:none'>面</b><!-- c --><script>x<y</script></p><o:p>",
        "<?xml a?><![if b]><svg><g/></svg><table><td nowrap>&eacute;&#233;&#x1F35E;&nbsp;</td>",
        "<img src=\"data:image/png;base64,AAAA==\"> ![](data:;base64,AAAA\r\nAA) a<b & c",
    };
    for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
        add_seed(seeds, mlc_text(texts[i]));
}

bool try_input(MlcArena *arena, MlcText input)
{
    size_t max_chars = input.length % 4 ? MLC_MAX_CHARS : 1 + input.length / 8;
    MlcBytes buffer = {0};
    MlcText visible;
    if (!mlc_visible_text(arena, input, max_chars, &buffer, &visible))
        return false;
    REQUIRE(mlc_text_prefix(visible, max_chars) == visible.length);
    REQUIRE(!mlc_is_valid_text(input) || mlc_is_valid_text(visible));
    REQUIRE(mlc_may_have_markup(input, max_chars) || visible.bytes == input.bytes);
    return true;
}
