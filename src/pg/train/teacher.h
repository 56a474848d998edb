/* The stored model that the option "teacher" names. */
#ifndef MLC_PG_TRAIN_TEACHER_H
#define MLC_PG_TRAIN_TEACHER_H

#include "model/train/train.h"
#include "pg/support/core.h"

/* Fails unless the role may predict with it. A grant is enough, since only its tags are taken. */
void teacher_check(MlcTrainer *trainer, Core *core, Oid role);

/* Also hands it to the trainer. It stays mapped as long as that lives, and needs no snapshot. */
void teacher_open(MlcTrainer *trainer, Core *core, Oid role);

#endif
