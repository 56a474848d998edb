/* The methods that a model can be trained with. methods/method.h says how to add one. */
#ifndef MLC_MODEL_REGISTRY_H
#define MLC_MODEL_REGISTRY_H

#include "methods/method.h"

/* Ends with NULL. The first is the default. */
extern const MlcMethod *const mlc_methods[];

/* NULL where there is none of that name. */
const MlcMethod *mlc_find_method(const char *name);

#endif
