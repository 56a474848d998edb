/* The steps of mlc_drop that DROP OWNED shares. */
#ifndef MLC_PG_API_MANAGE_H
#define MLC_PG_API_MANAGE_H

#pragma GCC visibility push(hidden)

/* Deletes a locked model, and cancels its job. */
void drop_model(const char *name);

/* Closes the images that no version refers to, and removes them from the cache. */
void release_dropped_images(void);

#pragma GCC visibility pop

#endif
