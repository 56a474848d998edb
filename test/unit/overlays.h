/* Examples and relabellings, given to a model as the server gives them. False where the core fails.
 */
#ifndef MLC_TEST_OVERLAYS_H
#define MLC_TEST_OVERLAYS_H

#include "model/predict/overlay_input.h"

/* labels are parted by commas. */
bool learn(MlcArena *arena, MlcModel *model, int64_t number, const char *body, const char *labels);
bool forget(MlcModel *model, int64_t number);

/* new_label is NULL to retire it. */
bool relabel(MlcArena *arena, MlcModel *model, const char *label, const char *new_label);

/* Some of each kind, for any model with labels. The examples are near to body. */
bool change_model(MlcArena *arena, MlcModel *model, const char *body);

#endif
