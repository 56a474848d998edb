/*
 * mlcseq-skos turns a SKOS vocabulary into the CSV of a taxonomy. It runs on the client, so that no
 * RDF parser enters the server.
 *
 * graph.h has raptor parse the file, once entities.h has found it safe, and keeps the statements
 * that matter, sorted. So the result depends neither on the syntax nor on the file's order.
 * language.h ranks the literals, and skos.c writes the rows. They are gathered in memory, so a
 * failure leaves no partial output.
 */
#ifndef MLC_SKOS_SKOS_H
#define MLC_SKOS_SKOS_H

#include "base/arena.h"

/* With a NULL language, it takes the one that most concepts are named in. */
bool skos_to_csv(MlcArena *arena, MlcText file, const char *language, MlcBytes *csv);

#endif
