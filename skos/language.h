/* Which of a vocabulary's languages to write. */
#ifndef MLC_SKOS_LANGUAGE_H
#define MLC_SKOS_LANGUAGE_H

#include "graph.h"

typedef struct Languages {
    const char *wanted;
    const char *commonest; /* among the preferred labels */
} Languages;

/* The best first. */
typedef enum Fit {
    SAME_TAG,
    SAME_LANGUAGE, /* as en-GB and en are */
    UNTAGGED,
    COMMONEST_LANGUAGE,
    OTHER_LANGUAGE,
} Fit;

/* wanted may be NULL. It fails if the preferred labels are all in other languages. */
bool choose_languages(MlcArena *arena, Statements graph, const char *wanted, Languages *languages);

Fit fit_of(Languages languages, const char *tag);

bool is_same_language(const char *tag, const char *other_tag);

#endif
