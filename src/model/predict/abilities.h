/* What a model can do, which is what any of its members declares. */
#ifndef MLC_MODEL_PREDICT_ABILITIES_H
#define MLC_MODEL_PREDICT_ABILITIES_H

#include "model/predict/ensemble.h"
#include "model/predict/model.h"

/* Whether a member is neural. Without one, only a cancel or a lack of memory fails a prediction. */
bool mlc_model_is_neural(const MlcModel *model);

/* Whether a member is a transformer, and so takes milliseconds over a text. */
bool mlc_model_has_transformer(const MlcModel *model);

/* The mean of an encoder's token states. */
bool mlc_model_embed(MlcModel *model, MlcText body, const float **values, size_t *width);

#define MLC_BATCH_TEXTS 32

/*
 * Says that calls on these texts come next, so that they can be encoded together. It changes no
 * result, and passes over all but the first MLC_BATCH_TEXTS.
 */
bool mlc_model_encode_batch(MlcModel *model, const MlcText *bodies, size_t count);

/* The first member that can. NULL, with an error that names the methods that can, if none does. */
MlcMember *mlc_member_for(MlcModel *model, MlcAbility ability);

#endif
