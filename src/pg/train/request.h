/* What mlc_train or mlc_train_async is asked to do, and whether the role may. */
#ifndef MLC_PG_TRAIN_REQUEST_H
#define MLC_PG_TRAIN_REQUEST_H

#include "pg/catalog/catalog.h"
#include "pg/catalog/recipe.h"

typedef struct TrainingRequest {
    ModelReference model; /* the version is the one whose recipe is run again */
    Recipe recipe;
    Oid caller;
    Oid owner; /* the model's, or the caller if the model is new */
    bool is_rerun;
} TrainingRequest;

/* Of the arguments of mlc_train or mlc_train_async: first the model, then all the rest. */
ModelReference training_model_argument(FunctionCallInfo fcinfo);
TrainingRequest training_request(FunctionCallInfo fcinfo);

/* The role that the queries run as. */
static inline Oid training_role(const TrainingRequest *request)
{
    return request->is_rerun ? request->owner : request->caller;
}

/* Fails unless the request still holds for the current role, which should be its caller. */
void training_check_request(const TrainingRequest *request);

/* The part of that check that depends on the model. row is NULL if it does not exist. */
void check_model_still_fits(const TrainingRequest *request, const ModelRow *row);

#endif
