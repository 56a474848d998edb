/* Reads a training query: text, labels, and any of title, weight, split and id. */
#ifndef MLC_PG_TRAIN_LABELLED_ROWS_H
#define MLC_PG_TRAIN_LABELLED_ROWS_H

#include "model/row.h"

typedef struct RowConsumer {
    size_t max_chars;
    bool has_fields; /* the rows are for such a model, so a string may spell a JSON object */

    /* If it is not NULL, it is called before the first row where the labels' type is a path. */
    void (*use_paths)(void *state, const char *separator);

    /* row is NULL if it had no text or no label list, and is good only during the call. */
    void (*take)(void *state, const MlcRow *row);

    /* If it is not NULL, it gets the rows that have a text but no label list, in place of take. */
    void (*take_unlabelled)(void *state, const MlcRow *row);

    /* If it is not NULL, it is set before either call. It has no bytes for NULL or no column. */
    MlcText *id;
    void *state;
} RowConsumer;

/* Tags that a tagger wrote are read as NULL. */
void read_labelled_rows(const char *query, const RowConsumer *consumer);

#endif
