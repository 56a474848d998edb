/* The stored weights that a training starts from. */
#ifndef MLC_PG_TRAIN_PRETRAINED_H
#define MLC_PG_TRAIN_PRETRAINED_H

#include "model/train/train.h"
#include "pg/support/core.h"

/* Fails unless the role may start from all that the option "pretrained" names. */
void pretrained_check(MlcTrainer *trainer, Core *core, Oid role);

/* Also hands those to the trainer. They stay mapped as long as it lives, and need no snapshot. */
void pretrained_open(MlcTrainer *trainer, Core *core, Oid role);

#endif
