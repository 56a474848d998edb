/* mlc_label_name. */
#include "pg/support/server.h"

#include "model/predict/label_name.h"
#include "pg/cache/resolve.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_label_name);

enum {
    ARGUMENT_LABEL,
    ARGUMENT_MODEL
};

Datum mlcseq_label_name(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(ARGUMENT_LABEL))
        PG_RETURN_NULL();
    const Predictor *predictor =
        open_model_predictor(resolve_model_argument(fcinfo, ARGUMENT_MODEL));
    Datum label = PG_GETARG_DATUM(ARGUMENT_LABEL);
    MlcText name;
    core_check(predictor->core,
               mlc_model_label_name(predictor->model, core_text_from_datum(label), &name));
    return name.length > 0 ? server_text(name) : label;
}
