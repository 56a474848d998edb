/* HTML, by way of libxml2. Any thread may call these. */
#ifndef MLC_TEXT_HTML_H
#define MLC_TEXT_HTML_H

#include "base/arena.h"

/* The name is in lower case. */
bool mlc_is_html_element(const char *name);
bool mlc_is_unseen_element(const char *name);
bool mlc_needs_end_tag(const char *name);

/* The name is what stands between "&" and ";". */
bool mlc_is_html_entity(const char *name);

/*
 * Fills text, which is empty, with what a browser would show, a line for each block. It may stop
 * once that has max_chars characters. html is valid UTF-8 without control characters.
 */
bool mlc_render_html(MlcArena *arena, MlcText html, size_t max_chars, MlcBytes *text);

#endif
