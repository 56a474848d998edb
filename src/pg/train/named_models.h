/* The stored models that the options "pretrained" and "teacher" name. */
#ifndef MLC_PG_TRAIN_NAMED_MODELS_H
#define MLC_PG_TRAIN_NAMED_MODELS_H

#include "model/train/train.h"
#include "pg/support/core.h"

/* Fails unless the role may start from all that they name. */
void named_models_check(MlcTrainer *trainer, Core *core, Oid role);

/* Also hands those to the trainer. They stay mapped as long as it lives, and need no snapshot. */
void named_models_open(MlcTrainer *trainer, Core *core, Oid role);

#endif
