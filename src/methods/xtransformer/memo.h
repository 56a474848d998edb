/* The embeddings of the texts that were last announced, and of the last other one. */
#ifndef MLC_METHODS_XTRANSFORMER_MEMO_H
#define MLC_METHODS_XTRANSFORMER_MEMO_H

#include "methods/xtransformer/matcher.h"

/* Start it with the first three members. */
typedef struct MlcMemo {
    const MlcEncoder *encoder;
    MlcPooling pooling;
    MlcGraph graph;

    MlcListBuilder texts;
    MLC_VECTOR(float) embeddings; /* [encoded, width] */
    uint32_t announced, encoded;  /* how many of the first texts are */
} MlcMemo;

/* To announce texts, call this, list each one's ids in memo->texts, and then call the next. */
bool mlc_clear_memo(MlcMemo *memo);
bool mlc_encode_announced(MlcMemo *memo);

/* Its values are finite, and last until the next call. NULL on failure. */
const float *mlc_embedding_of(MlcMemo *memo, const MlcTokens *tokens);

#endif
