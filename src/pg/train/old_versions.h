/* The training option keep_versions. */
#ifndef MLC_PG_TRAIN_OLD_VERSIONS_H
#define MLC_PG_TRAIN_OLD_VERSIONS_H

/*
 * Drops the locked model's versions, apart from the newest that many, the active one, and those
 * that a tagger, a recipe or an open job names.
 */
void drop_old_versions(const char *name, int64 kept);

#endif
