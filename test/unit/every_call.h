/* Makes every kind of call that a model serves, and asserts what the server's code relies on. */
#ifndef MLC_TEST_EVERY_CALL_H
#define MLC_TEST_EVERY_CALL_H

#include "model/predict/call_options.h"

typedef struct Calls {
    MlcContext *ctx; /* the model's */
    MlcModel *model;
    MlcText body;
    uint64_t k;
    MlcCallOptions options;
    bool explains;  /* which costs a prediction for each word */
    uint64_t print; /* a hash of all the results */
} Calls;

/* False where the core fails. */
bool make_every_call(Calls *calls);

#endif
