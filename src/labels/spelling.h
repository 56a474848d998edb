/* The one rule for when two labels are the same: after trimming and NFC, their bytes are equal. */
#ifndef MLC_LABELS_SPELLING_H
#define MLC_LABELS_SPELLING_H

#include "base/unicode.h"

#define MLC_MAX_LABEL_BYTES 1000

/* A blank label comes out empty. The result points into given or into buffer. */
bool mlc_clean_label(MlcArena *arena, MlcText given, MlcUnicodeBuffer *buffer, MlcText *label);

#endif
