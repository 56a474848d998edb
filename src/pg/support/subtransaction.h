/* Keeps one row's error from ending the statement. */
#ifndef MLC_PG_SUPPORT_SUBTRANSACTION_H
#define MLC_PG_SUPPORT_SUBTRANSACTION_H

#pragma GCC visibility push(hidden)

/* A million bad rows should not send a million warnings. */
#define MAX_ROW_WARNINGS 10

/*
 * Runs the action in a subtransaction, and returns its error or NULL. A cancel, a timeout and a
 * serialization failure are not the row's fault, and are raised. The memory context is unchanged.
 */
ErrorData *try_in_subtransaction(void (*action)(void *state), void *state);

/* Warns that a row was not tagged, and counts it in failures, up to MAX_ROW_WARNINGS warnings. */
void warn_of_untagged_row(Oid table, const ErrorData *error, uint64 *failures);

#pragma GCC visibility pop

#endif
