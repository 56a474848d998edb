/*
 * The text that a reader of a value would see. HTML loses its tags, styles and scripts, character
 * references become characters, and pasted images go. Any other text is left as it is.
 */
#ifndef MLC_TEXT_VISIBLE_H
#define MLC_TEXT_VISIBLE_H

#include "base/arena.h"

/* How far a text with markup is searched for words. */
#define MLC_MAX_SOURCE_BYTES ((size_t)16 << 20)

/* Whether more than its first max_chars characters may be read. Only those are looked at. */
bool mlc_may_have_markup(MlcText source, size_t max_chars);

/* The result has at most max_chars characters, and points into source or into buffer. */
bool mlc_visible_text(MlcArena *arena, MlcText source, size_t max_chars, MlcBytes *buffer,
                      MlcText *visible);

#endif
