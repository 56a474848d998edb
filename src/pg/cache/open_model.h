/*
 * The images that this backend has mapped, each with the working memory to predict from it.
 *
 * Opening one may close another. A pointer is therefore good only until code runs that could open
 * a model, such as a user's query, unless the model is pinned.
 */
#ifndef MLC_PG_CACHE_OPEN_MODEL_H
#define MLC_PG_CACHE_OPEN_MODEL_H

#include "model/predict/call_options.h"
#include "pg/catalog/catalog.h"
#include "pg/support/core.h"

typedef struct OpenModel OpenModel;

#define REMEMBERED_OPTIONS 8

typedef struct ParsedOptions {
    struct varlena *jsonb; /* NULL in a free slot */
    MlcCallOptions options;
    MlcArena arena;
} ParsedOptions;

/* What the prediction calls share. None of them runs a user's code while it uses this. */
typedef struct Predictor {
    Core *core;
    MlcModel *model;
    size_t max_chars;
    ParsedOptions parsed[REMEMBERED_OPTIONS];
    int oldest_parsed;
    MemoryContextCallback release;
} Predictor;

/* Finds the image among the open ones, or maps it. */
OpenModel *open_model(const StoredImage *stored, Snapshot snapshot);

const uint8 *open_model_image(const OpenModel *open);

/* Changes whenever a model is closed, which tells a holder of pointers to forget them. */
extern uint64 open_model_closings;

Predictor *open_model_predictor(OpenModel *open);

/* The options in a detoasted jsonb value, or the defaults for NULL. Good until the next call. */
const MlcCallOptions *predictor_options(Predictor *predictor, const struct varlena *jsonb);

/* An input as the text that the model's calls take. Good until the next call. */
MlcText predictor_text(const Predictor *predictor, const MlcInput *input);

/* Pins the model until the context is reset. */
void open_model_hold(OpenModel *open, MemoryContext context);

/*
 * A model with working memory of its own, for a caller that runs a user's query while using it.
 * The image stays mapped until the Core's memory context goes.
 */
MlcModel *open_model_pin(OpenModel *open, Core *core);

/* Closes every model that is not pinned, apart from those of the given Digests. */
void open_model_close_others(const List *digests_in_use);

#endif
