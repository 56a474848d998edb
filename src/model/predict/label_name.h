/* What to call a label when it is shown to people. */
#ifndef MLC_MODEL_PREDICT_LABEL_NAME_H
#define MLC_MODEL_PREDICT_LABEL_NAME_H

#include "model/predict/model.h"

/*
 * The taxonomy's name for the label, or for what it has become. Without one, it is that label, or
 * the last step of its path. The name is empty for a label that the model does not know.
 */
bool mlc_model_label_name(MlcModel *model, MlcText given, MlcText *name);

#endif
