/* mlc_train, which runs all the steps of training.h in the caller's transaction. */
#include "pg/support/server.h"

#include <math.h>

#include "utils/tuplestore.h"

#include "pg/catalog/access.h"
#include "pg/support/result.h"
#include "pg/train/train.h"

PG_FUNCTION_INFO_V1(mlcseq_train);

/* Taken before the work, so that a conflict does not cost a finished run. */
static void reserve_name(const char *name)
{
    ModelRow row;
    if (lock_model(name, &row))
        (void)next_version(name, &row);
}

static void return_summary(const Training *training, ReturnSetInfo *result)
{
    Datum values[] = {
        CStringGetTextDatum(training->request.model.name),
        Int32GetDatum(training->version),
        BoolGetDatum(!training->not_promoted),
        Int64GetDatum((int64)training->trained.rows),
        Int64GetDatum((int64)training->trained.skipped),
        Int32GetDatum((int32)training->trained.labels),
        Float8GetDatum(round(progress_seconds(&training->progress) * 1000) / 1000),
        training->metrics,
    };
    bool nulls[lengthof(values)] = {false};
    add_result_row(result, values, nulls, lengthof(values));
}

Datum mlcseq_train(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_train()");
    check_can_train();
    InitMaterializedSRF(fcinfo, 0);

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq training", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    ModelReference model = training_model_argument(fcinfo);
    reserve_name(model.name);
    TrainingRequest request = training_request(fcinfo);
    Training *training = training_create(&request, NULL);
    training_read(training);
    training_fit(training);
    training_publish(training);
    return_summary(training, (ReturnSetInfo *)fcinfo->resultinfo);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_VOID();
}
