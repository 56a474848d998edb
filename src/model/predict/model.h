/*
 * Prediction, for any method. A text flows one way, and each step has a module:
 *
 *   ../input.h      the text loses its markup and is cut to length
 *   ensemble.h      each member reads it and ranks labels: the first stage
 *   candidates.h    the best labels form a shortlist, which ../rerank turns into probabilities
 *   overlay.h       examples move those, and labels get their current names
 *   answer.h        ancestors are added or dropped, and the call's filter applied
 *   predict.h       the cut-off or k ends the list, and a search that fell short goes deeper
 *
 * paths.h, explain.h and generate.h build other answers on those steps.
 *
 * A model is a view of an image, which must stay in place and be aligned to MLC_CACHE_LINE, plus
 * working memory in the arena that opened it. So opening takes no time, backends share the bytes,
 * and a prediction allocates nothing once the buffers have grown. One thread uses a model at a
 * time, and what a call returns is valid until the next call on that model.
 */
#ifndef MLC_MODEL_PREDICT_MODEL_H
#define MLC_MODEL_PREDICT_MODEL_H

#include "base/candidate.h"
#include "base/lists.h"
#include "model/options.h"
#include "model/row.h"
#include "model/schema.h"

typedef struct MlcModel MlcModel;

/* Checks every byte that prediction could rely on. It takes time in proportion to the size. */
bool mlc_model_verify(MlcContext *ctx, const void *image, size_t bytes);

/* Opens, in constant time, an image that has passed mlc_model_verify. */
MlcModel *mlc_model_open(MlcArena *arena, const void *image, size_t bytes);

/* No call reads more of a text than this many characters. */
size_t mlc_model_max_chars(const MlcModel *model);

/*
 * Turns an input into the body that the other calls take: without markup, and cut to length. It
 * points into the input, or is valid until the next call of this function.
 */
bool mlc_model_input_text(MlcModel *model, const MlcInput *input, MlcText *body);

/*
 * The same for an example, or a row that was read for another model. It skips what a call would be
 * told that this model cannot read.
 */
bool mlc_model_stored_text(MlcModel *model, MlcText stored, MlcText *body);

/* It has no fields if the model was trained on plain texts. */
const MlcSchema *mlc_model_schema(const MlcModel *model);

const char *mlc_model_method(const MlcModel *model);

/* Fails for a pretrained model, as every call that needs labels does. */
bool mlc_model_check_labels(const MlcModel *model, MlcContext *ctx);

/* The rows that it learnt from, and so not the test rows. */
uint64_t mlc_model_training_rows(const MlcModel *model);

/* False if all those came from a teacher or from the labels' names. */
bool mlc_model_had_labelled_rows(const MlcModel *model);

/* The highest min_precision that still gives tags. */
double mlc_model_max_precision(const MlcModel *model);

/* The option label_separator that it was trained with, or NULL, as always in a model from 1.0.0. */
const char *mlc_model_label_separator(const MlcModel *model);

uint32_t mlc_model_label_count(const MlcModel *model);
MlcText mlc_model_label(const MlcModel *model, uint32_t label);
uint32_t mlc_model_label_support(const MlcModel *model, uint32_t label);

MlcList mlc_model_label_parents(const MlcModel *model, uint32_t label);

/* The number of a cleaned label, or MLC_NO_ID. */
uint32_t mlc_model_find_label(const MlcModel *model, MlcText label);

/* The tokens that the model reads in body, as valid UTF-8. */
bool mlc_model_tokens(MlcModel *model, MlcText body, const MlcText **tokens, size_t *count);

#endif
