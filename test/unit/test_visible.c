/* What is left of a text without its markup. */
#include "harness.h"
#include "base/unicode.h"
#include "text/tokens.h"
#include "text/visible.h"

static MlcText see(MlcArena *arena, const char *source, size_t max_chars)
{
    MlcText visible;
    assert_ok(arena->ctx,
              mlc_visible_text(arena, mlc_text(source), max_chars, &(MlcBytes){0}, &visible));
    return visible;
}

/* Each copy of the pattern may hold its number. */
static const char *repeat(MlcArena *arena, const char *pattern, int count, const char *tail)
{
    MlcBytes bytes = {0};
    for (int i = 0; i < count; i++) {
        char copy[128];
        (void)snprintf(copy, sizeof(copy), pattern, i);
        assert_true(mlc_append_text(arena, &bytes, mlc_text(copy)));
    }
    return format_text(arena, "%.*s%s", (int)bytes.count, (const char *)bytes.items, tail);
}

static void html_reads_as_its_visible_words(void **state)
{
    const char *cases[][2] = {
        {"<!DOCTYPE html><html><head><title>Rye</title><style>p{color:red}</style></head>"
         "<body><p>loaf</p></body></html> tin",
         "Rye\nloaf\ntin"},
        {"<P>one<P>two<BR>three", "one\ntwo\nthree"},
        {"one<br>two", "one\ntwo"},
        {"<b>sour</b>dough <i>rye</i> <i>loaf</i>", "sourdough rye loaf"},
        {"<table><tr><td>a</td><td nowrap>b</td></tr></table>", "a\nb"},
        {"<p>a<script>if (x<y) f('<b>no</b>')</script>b<!-- <i>no</i> -->c</p>", "a\nbc"},
        {"<div hidden><p>no</p></div><span style='DISPLAY: none'>no</span>yes", "yes"},
        {"<a href=\"/x?a=1&b=2\" title='a > b'>link</a>", "link"},
        {"<p>a<svg><g><text>no</text><path d=\"M0 0\"/></g></svg>b<o:p></o:p></p>", "a\nb"},
        {"<?xml version=\"1.0\"?><p><![if !supportLists]>a<![endif]></p>", "a"},
        {"<meta charset=\"koi8-r\"><p>café 面</p>", "café 面"},
        {"<p>é\xFF\x01é</p>", "é é"},
        {"<p>Ann <ann@example.com> has vector<int>, x<y</p>",
         "Ann <ann@example.com> has vector<int>, x<y"},
        {"cr&eacute;dito&nbsp; cr&#233;dito &#xE9; AT&T a<b", "crédito crédito é AT&T a<b"},
        {"&lt;b&gt;rye&lt;/b&gt; &amp;amp;", "<b>rye</b> &amp;"},
        {"<![CDATA[<p>rye</p>", "rye"},
        {"<p></p>", ""},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_text_equal(see(*state, cases[i][0], 1000), cases[i][1]);
}

static void an_opener_without_an_end_is_text(void **state)
{
    const char *cases[][2] = {
        {"Error in <style> tag\n<p>rye</p>", "Error in <style> tag\nrye"},
        {"<b>bold</b> and <SCRIPT src=\"a.js\"> fail", "bold and <SCRIPT src=\"a.js\"> fail"},
        {"<b>a</b> <title> <textarea> <svg> <template> b",
         "a <title> <textarea> <svg> <template> b"},
        {"<style>p{}</style>a <style><style> b", "a <style><style> b"},
        {"my <style> tag<style>p{}</style><p>rye</p>", "my <style> tag\nrye"},
        {"<b>a</b><!-- no --> <!-- b", "a <!-- b"},
        {"<b>a</b> <div hidden> b", "a <div hidden> b"},
        {"<b>a</b> <a href=\"x> b <i>c</i>", "a <a href=\"x> b c"},
        {"<b>a</b> if x<y z=1 then", "a if x<y z=1 then"},
        {"<p hidden>no<p>a<img hidden><svg/>b</p>", "a\nb"},
        {"<p>a</p><script>write('<script>')</script>b", "a\nb"},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_text_equal(see(*state, cases[i][0], 1000), cases[i][1]);
}

static void plain_text_loses_nothing(void **state)
{
    const char *cases[] = {
        "if a<b and c>d  then",
        "price <10, I <3 it <",
        "Ann <ann@example.com> wrote <https://example.com/a>",
        "List<Object> and Map<A, B> and #include <map>",
        "use <br> or a <div> here",
        "why does <script src=\"a.js\"> break my page",
        "<name> is <value>, <note>see</note>",
        "R&D; AT&T &; &#; &#xZ; ?a=1&copy=2 &",
        "data: none, metadata:text/plain,rye data:",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_text_equal(see(*state, cases[i], 1000), cases[i]);
}

static void markup_does_not_use_up_the_limit(void **state)
{
    MlcArena *arena = *state;
    const char *image = repeat(arena, "iVBORw0KGg+/", 5000, "==");
    const char *wrapped = repeat(arena, "%076d\r\n", 500, "AAAA");
    const char *sources[] = {
        format_text(arena, "<img src=\"data:image/png;base64,%s\"> rye loaf", image),
        format_text(arena, "<img src=\"data:image/png;base64,%s\"> rye loaf", wrapped),
        repeat(arena, "<div class=\"c%d\">\n    &nbsp;</div>", 5000, "rye loaf"),
    };
    for (size_t i = 0; i < MLC_COUNT_OF(sources); i++)
        assert_text_equal(see(arena, sources[i], 6), "rye lo");
    assert_text_equal(
        see(arena, format_text(arena, "![](data:image/png;base64,%s) a<b", image), 20),
        "![]( ) a<b");
    assert_text_equal(see(arena, format_text(arena, "data:;base64,%s\nrye", wrapped), 20),
                      " \nrye");
    assert_text_equal(see(arena, format_text(arena, "data:;base64,%0100d\nUrgent\n", 0), 20),
                      " \nUrgent\n");
}

static void characters_survive_the_chunks(void **state)
{
    const char *text = repeat(*state, "面é\U0001F35E%d", 5000, "");
    assert_text_equal(see(*state, format_text(*state, "<p>%s</p>", text), MLC_MAX_CHARS), text);
}

static void words_after_extreme_markup_are_read(void **state)
{
    MlcArena *arena = *state;
    const char *sources[] = {
        repeat(arena, "<div><b></i>", 20000, "<p>rye</p>"),
        repeat(arena, "<x-%d>", 20000, "<p>rye</p>"),
        format_text(arena, "<p id=\"a\"%s", repeat(arena, " a%d=1", 20000, "><p>rye</p>")),
    };
    for (size_t i = 0; i < MLC_COUNT_OF(sources); i++) {
        MlcText text = see(arena, sources[i], MLC_MAX_CHARS);
        assert_true(text.length >= 3);
        assert_text_equal(((MlcText){text.bytes + text.length - 3, 3}), "rye");
    }
}

static void the_search_for_words_has_an_end(void **state)
{
    assert_text_equal(see(*state, format_text(*state, "<p>a%*sb</p>", 4000000, ""), 9), "a b");
    assert_text_equal(see(*state, format_text(*state, "<p>a%*sb</p>", 4200000, ""), 9), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(html_reads_as_its_visible_words),     TEST(plain_text_loses_nothing),
        TEST(markup_does_not_use_up_the_limit),    TEST(characters_survive_the_chunks),
        TEST(words_after_extreme_markup_are_read), TEST(the_search_for_words_has_an_end),
        TEST(an_opener_without_an_end_is_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
