/*
 * SQLAlchemy writes a row's new text before it deletes the links that a person has removed, and
 * fails the transaction unless each DELETE finds its link. But the tagger may just have deleted
 * that link as outdated.
 *
 * So a transaction remembers those links. A DELETE that finds nothing, but names the row and the
 * label of one of them, takes that deletion over: it counts the link, which stays removed.
 */
#ifndef MLC_PG_JUNCTION_OUTDATED_H
#define MLC_PG_JUNCTION_OUTDATED_H

#include "pg/junction/junction.h"

/* For a link that the row trigger has just deleted. */
void note_outdated_link(const RowLinks *row, const Link *link);

#endif
