/*
 * Keeps a model's examples and relabellings (model/predict/overlay.h) equal to those that a
 * snapshot sees.
 *
 * Each row of mlcseq.examples names the transaction and the command that wrote it, and a row that
 * goes leaves a tombstone. So the changes since the last snapshot are the rows whose writers that
 * one could not see, which an index finds. Where that does not hold, all the model's rows are
 * compared with those that are held, and again only the differences are read: for an earlier
 * snapshot, after a rollback, and after tombstones have been pruned.
 */
#ifndef MLC_PG_CACHE_OVERLAY_H
#define MLC_PG_CACHE_OVERLAY_H

#include "model/predict/overlay.h"
#include "pg/catalog/catalog.h"
#include "pg/support/core.h"

typedef struct Overlay Overlay;

/* It lives in the core's memory context. The model's errors must go to that core. */
Overlay *overlay_create(MlcModel *model, Core *core, bool has_examples);

/*
 * row is the model's, under the same snapshot. Returns whether anything changed. After an error,
 * overlay_is_sound may be false, and then the model must not be used again.
 */
bool overlay_follow(Overlay *overlay, const char *name, const ModelRow *row, Snapshot snapshot);
bool overlay_is_sound(const Overlay *overlay);

/* Of the examples' texts and labels, and of the relabellings. 0 if there are none. */
uint64 overlay_hash(const Overlay *overlay);

#endif
