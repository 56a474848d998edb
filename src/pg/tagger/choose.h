/*
 * Turns a prediction into a value that the row can hold.
 *
 * A label fits if the column's type, its domain and constraints.h all accept it. One that does not
 * is denied, as by the option "deny", and the model is asked again. So the next label must pass the
 * same cut-off, a parent stands in for its child, and a row whose labels fit costs one prediction.
 * Labels that fit a list alone but not together, as under a limit on its length, go last first.
 *
 * Where row_tagger->may_refuse is set, all this must run as the table's owner.
 */
#ifndef MLC_PG_TAGGER_CHOOSE_H
#define MLC_PG_TAGGER_CHOOSE_H

#include "pg/tagger/row_tagger.h"

/* labels are row_tagger_labels_of the text. It fails only if not even "no tags" fits. */
TagValue choose_tags(RowTagger *row_tagger, const Destination *to, MlcText text, Labels labels);

/* For a row that has no prediction: NULL, or where that is not allowed, the nearest to it. */
TagValue choose_placeholder(RowTagger *row_tagger, const Destination *to);

bool value_fits(RowTagger *row_tagger, const Destination *to, TagValue value);

/* By the label's type alone. */
bool label_fits_type(RowTagger *row_tagger, MlcText label);

#endif
