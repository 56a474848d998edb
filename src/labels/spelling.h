/*
 * When two labels are the same. Each is cleaned as it is read: trimmed and put in NFC. Each
 * distinct one is then tidied, which drops invisible characters and the angle brackets around a
 * URI, and evens out its spacing. Labels are the same if their tidy bytes are. A model from release
 * 1.0.0 holds labels that were only cleaned.
 */
#ifndef MLC_LABELS_SPELLING_H
#define MLC_LABELS_SPELLING_H

#include "base/unicode.h"

#define MLC_MAX_LABEL_BYTES 1000

/* A blank label comes out empty. The result points into given or into buffer. */
bool mlc_clean_label(MlcArena *arena, MlcText given, MlcUnicodeBuffer *buffer, MlcText *label);

/* Whether nothing of it can be seen. */
bool mlc_is_blank_label(MlcText given);

/* "scheme://..." or "urn:...". A colon alone is too common in other labels, such as "xsl:if". */
bool mlc_is_uri(MlcText text);

/* The option path_separator, less spaces that do not count. One that no label could hold is empty.
 */
MlcText mlc_path_separator(const char *option_or_null);

/* How a path is written. With an empty separator, labels are not paths. */
typedef struct MlcPathStyle {
    MlcText separator;
    bool space_before, space_after;
    bool is_absolute; /* the separator also stands before the first step */
} MlcPathStyle;

/* For each mark of a style, the uses that have it less those that lack it. */
typedef struct MlcStyleVotes {
    int64_t space_before, space_after, is_absolute;
} MlcStyleVotes;

void mlc_vote_on_style(MlcText separator, MlcText label, int64_t uses, MlcStyleVotes *votes);
MlcPathStyle mlc_elect_style(MlcText separator, MlcStyleVotes votes);

/* Start it with the first two members. */
typedef struct MlcTidier {
    MlcArena *arena;
    MlcPathStyle style;
    MlcBytes bytes;
    MlcUnicodeBuffer buffer;
} MlcTidier;

/* label is clean. The result may be empty or too long, and is good until the next call. */
bool mlc_tidy_label(MlcTidier *tidier, MlcText label, MlcText *tidy);

bool mlc_check_label_length(MlcContext *ctx, MlcText label);

/* Splits a tidy path before its last step. A root's parent is empty. */
MlcText mlc_path_parent(MlcText separator, MlcText label, MlcText *last_step);

#endif
