/*
 * The images that this backend has mapped, each with the working memory to predict from it.
 * Two models that share an image are opened apart, since each has its own examples.
 *
 * Opening one may close another. A pointer is therefore good only until code runs that could open
 * a model, such as a user's query, unless the model is pinned.
 */
#ifndef MLC_PG_CACHE_OPEN_MODEL_H
#define MLC_PG_CACHE_OPEN_MODEL_H

#include "model/predict/call_options.h"
#include "pg/cache/overlay.h"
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
    Overlay *overlay;
    uint64 state;     /* no other predictor has had it, and nor has this with another overlay */
    uint64 numbering; /* the same for the labels' numbers */
    size_t max_chars;
    bool has_fields;
    MlcArena scratch; /* for a caller, which releases it before use */
    ParsedOptions parsed[REMEMBERED_OPTIONS];
    int oldest_parsed;
    MemoryContextCallback release;
} Predictor;

/*
 * Finds the image among the open ones, or maps it. If stored->row is all zeros, it is the version
 * as it was trained, which never gets an overlay.
 */
OpenModel *open_model(const StoredImage *stored, Snapshot snapshot);

const uint8 *open_model_image(const OpenModel *open);
const Digest *open_model_digest(const OpenModel *open);

/*
 * Changes whenever a model is closed or its overlay changes, which tells a holder of pointers to
 * forget them.
 */
extern uint64 open_model_changes;

/* open_model, and then its predictor gets the examples and relabellings that the snapshot sees. */
OpenModel *open_model_with_overlay(const StoredImage *stored, Snapshot snapshot);

/* With the overlay that it last had. One that has to be made gets that of the active snapshot. */
Predictor *open_model_predictor(OpenModel *open);

/* A second predictor, which has only the relabellings, and so is quick to make. */
Predictor *open_model_without_examples(const StoredImage *stored, Snapshot snapshot);

/*
 * A model that a caller, such as a tagger, keeps through a statement, with its call options. Other
 * code may move the overlay to another snapshot meanwhile.
 */
typedef struct HeldModel {
    OpenModel *open;
    const MlcGivenCallOptions *given;
    Core *core;
    MlcArena *arena; /* for options */

    /* These are as of the last held_model_predictor. */
    MlcCallOptions options;
    uint64 overlay_hash; /* see overlay.h */
    uint64 state, numbering;
} HeldModel;

/*
 * Pins the model while the core lasts, as given must. It goes by the active snapshot. NULL, with
 * the error in core, if the model has no labels or the options do not fit it.
 */
HeldModel *hold_model(const StoredImage *stored, const MlcGivenCallOptions *given, Core *core);

/* If the overlay has been moved, it is brought back to the active snapshot. */
Predictor *held_model_predictor(HeldModel *held);

/* Makes the next such call go by the active snapshot in any case. */
void held_model_outdate(HeldModel *held);

/* The options in a detoasted jsonb value, or the defaults for NULL. Good until the next call. */
const MlcCallOptions *predictor_options(Predictor *predictor, const struct varlena *jsonb);

/* An input as the text that the model's calls take. Good until the next call. */
MlcText predictor_text(const Predictor *predictor, const MlcInput *input);

/* Pins the model until the context is reset. */
void open_model_hold(OpenModel *open, MemoryContext context);

/*
 * A model with working memory of its own, for a caller that runs a user's query while using it.
 * It has the overlay of the active snapshot. The image stays mapped until the Core's memory context
 * goes.
 */
MlcModel *open_model_pin(OpenModel *open, Core *core);

/* For after a drop. It need not wait for the commit: the next use fills the cache again. */
void release_dropped_images(void);

#endif
