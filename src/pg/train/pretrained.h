/* The stored weights that a training starts from. */
#ifndef MLC_PG_TRAIN_PRETRAINED_H
#define MLC_PG_TRAIN_PRETRAINED_H

#include "pg/train/train.h"

#pragma GCC visibility push(hidden)

/* Fails unless the training's role may start from all that the option "pretrained" names. */
void pretrained_check(Training *training);

/* Also hands those to the trainer. They stay mapped as long as it lives, and need no snapshot. */
void pretrained_open(Training *training);

#pragma GCC visibility pop

#endif
