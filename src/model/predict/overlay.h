/*
 * What an open model has been told since its version was stored: examples (../learn) and
 * relabellings (labels/relabel.h). The image stays as it is.
 *
 * The caller mirrors what is stored by a batch of the first three calls, and ends the batch with
 * mlc_model_settle. If any of the four fails, the model must not be used again.
 */
#ifndef MLC_MODEL_PREDICT_OVERLAY_H
#define MLC_MODEL_PREDICT_OVERLAY_H

#include "labels/relabel.h"
#include "model/example.h"
#include "model/predict/model.h"
#include "text/tokens.h"

/* Replaces them all. Like the next, it copies what it needs. */
bool mlc_model_set_relabellings(MlcModel *model, MlcRelabellings relabellings);

/* In any order. Without an encoding by the model's encoder, only its words are compared. */
bool mlc_model_add_example(MlcModel *model, const MlcExample *example);

/* A number that the model lacks is passed over. */
bool mlc_model_remove_example(MlcModel *model, int64_t number);

bool mlc_model_settle(MlcModel *model);

/* mlc_model_open, the relabellings, and mlc_model_settle. */
MlcModel *mlc_model_open_relabelled(MlcArena *arena, const void *image, size_t bytes,
                                    MlcRelabellings relabellings);

/* The same, with examples too. */
MlcModel *mlc_model_open_overlaid(MlcArena *arena, const void *image, size_t bytes,
                                  MlcRelabellings relabellings, MlcLearntExamples examples);

/* Changes whenever settling renumbers the labels. Call options must then be bound again. */
uint64_t mlc_model_numbering(const MlcModel *model);

MlcRelabellings mlc_model_relabellings(const MlcModel *model);

/* Those that no other replaces, and among them, those that the version was not trained on. */
uint32_t mlc_model_example_count(const MlcModel *model);
uint32_t mlc_model_new_example_count(const MlcModel *model);

/* In arena. It is left empty unless the version would use an encoding that the example lacks. */
bool mlc_renew_encoding(MlcModel *model, MlcArena *arena, const MlcExample *example,
                        MlcText *encoding);

/* The rest is for the files of model/. */

/* Turns model->labels, the version's answer for the last text, into the current one. */
bool mlc_apply_overlay(MlcModel *model);

/* Whether an example has these words. */
bool mlc_is_example(const MlcModel *model, const MlcTokens *words);

/* The bytes of MlcExample.encoding, in arena. Empty for a model without an encoder. */
bool mlc_encode_example(MlcModel *model, MlcArena *arena, MlcText body, MlcText *encoding);

#endif
