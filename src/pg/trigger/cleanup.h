/* What dropped taggers leave in the queue, the provenance and the counts. */
#ifndef MLC_PG_TRIGGER_CLEANUP_H
#define MLC_PG_TRIGGER_CLEANUP_H

/*
 * Deletes the rows of taggers that have been dropped. No worker may do this: a restore loads them
 * before it creates the triggers. A stopped tagger keeps its queue, and this wakes the worker for
 * one that has been installed again.
 */
void clean_up_dropped_taggers(void);

#endif
