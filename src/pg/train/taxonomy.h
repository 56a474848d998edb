/* Reads the taxonomy of mlc_train, whose columns are known by their names. */
#ifndef MLC_PG_TRAIN_TAXONOMY_H
#define MLC_PG_TRAIN_TAXONOMY_H

#include "model/train/train.h"
#include "pg/support/core.h"

void read_taxonomy(const char *query, MlcTrainer *trainer, Core *core);

#endif
