/* Reads a label that was written as an identifier as the words that it stands for. */
#ifndef MLC_MODEL_LABEL_WORDS_H
#define MLC_MODEL_LABEL_WORDS_H

#include "base/arena.h"

/*
 * "card_arrival" and "card-arrival" become "card arrival", and "ATMSupport" "ATM Support". A label
 * with a space is in words already. The result may point into buffer.
 */
bool mlc_label_words(MlcArena *arena, MlcText label, MlcBytes *buffer, MlcText *words);

#endif
