/*
 * The SQL functions that use and manage stored models. Those that train and tag are in the folders
 * train, job, trigger and batch. sql/install binds mlc_x to the C function mlcseq_x.
 *
 * A call that reads a model takes no lock on its name. mlc_predict (predict.c) has cache/resolve.h
 * turn its argument into an open model that the role may use, reads its text through
 * support/input.h, calls the core's model/predict/model.h, and returns the labels through
 * support/values.h. The model, its working memory and the parsed options are all kept between
 * calls, so a row costs little more than its prediction. A call that runs a user's query meanwhile
 * (evaluate.c) pins the model instead.
 *
 * A call that changes a model starts with check_can_write, locks the name through catalog/change.h,
 * and then writes through catalog/catalog.h (manage.c, drop.c, transfer.c, import_pretrained.c).
 */
#ifndef MLC_PG_API_API_H
#define MLC_PG_API_API_H

#include "pg/support/name.h"
#include "pg/support/values.h"

/* The first argument, for a call that is about a whole model. */
static inline ModelReference model_name_argument(FunctionCallInfo fcinfo)
{
    return parse_model_name(optional_string_argument(fcinfo, 0));
}

#endif
