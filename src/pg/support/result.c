#include "pg/support/server.h"

#include "utils/tuplestore.h"

#include "pg/support/result.h"

void add_result_row(const ReturnSetInfo *result, Datum *values, bool *nulls, int count)
{
    if (result->setDesc->natts != count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the library mlcseq gives %d columns, but the function has %d", count,
                       result->setDesc->natts),
                errhint("After an upgrade, reconnect, or restart the server if the library is "
                        "preloaded. Then run ALTER EXTENSION mlcseq UPDATE."));
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
