/* Keeps an error, such as that of one row, from ending the statement. */
#ifndef MLC_PG_SUPPORT_SUBTRANSACTION_H
#define MLC_PG_SUPPORT_SUBTRANSACTION_H

/*
 * Runs the action in a subtransaction, and returns its error or NULL. A cancel, a timeout and a
 * serialization failure are not the action's fault, and are raised. The memory context is
 * unchanged.
 */
ErrorData *try_in_subtransaction(void (*action)(void *state), void *state);

#endif
