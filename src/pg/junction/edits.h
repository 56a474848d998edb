/*
 * What people do to links and to their rows, and the examples that follow from it.
 *
 * A person who writes a link that the tagger has written takes it over: the tagger's is deleted
 * just before, so the statement succeeds as it would have without a tagger.
 *
 * A row's example has the links that a person has left it with, as if they had edited an array. It
 * is taken at the commit, since an ORM needs several statements for one edit, and deletes a row's
 * or a label's links before it deletes that row or label. Those deletions are no corrections.
 *
 * The example keeps those labels when the text is edited. Another row with the same words may have
 * replaced it by then, so the detail of RECORD_LEARNT is the hash of its labels. That is 0 for an
 * example that no edit of links gave, which has only the person's.
 */
#ifndef MLC_PG_JUNCTION_EDITS_H
#define MLC_PG_JUNCTION_EDITS_H

#include "pg/junction/junction.h"

/* These take rows of the junction table. The first two are for before the write. */
void person_adds_link(TaggedTable *table, TupleTableSlot *link);
void person_removes_link(TaggedTable *table, TupleTableSlot *link);

/* For one that outdated.h has noted. False if a person has removed it already. */
bool person_removes_outdated_link(TaggedTable *table, TupleTableSlot *link);

/* For a foreign key's action. after is NULL for a deletion. */
void link_follows_label(TaggedTable *table, TupleTableSlot *before, TupleTableSlot *after);

/* For the commit, with each link that a person has added or removed. */
void finish_edit(TaggedTable *table, TupleTableSlot *link);

/* Learns from the link's row. The link must have its key and its label. */
void learn_from_link(TaggedTable *table, TupleTableSlot *link);

/* The rest take rows of the tagged table. */

/*
 * Moves the example of a person's edit to the row's new text, before that is predicted. row and
 * before are of one partition, and row_tagger and after of one. False if there is none afterwards.
 */
bool move_example(RowLinks *row, TupleTableSlot *before, RowTagger *row_tagger,
                  TupleTableSlot *after);

/* For any other row with a new text. Nobody has checked the tagger's links. */
void learn_from_persons_links(TaggedTable *table, TupleTableSlot *row);

/* Forgets the example, if any, that row has given. id is where its records are now. */
void forget_linked_row(TaggedTable *table, TupleTableSlot *row, LinkedRow id);

/* For a deleted row: deletes the tagger's links, which could otherwise fail the deletion. */
void unlink_row(TaggedTable *table, TupleTableSlot *row);

/* Deletes what the snapshot sees of an earlier row with that key. */
void clear_link_records(LinkedRow id, Snapshot snapshot);

void move_link_records(LinkedRow from, LinkedRow to);

#endif
