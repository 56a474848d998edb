#include "text/folding.h"

#include <stddef.h>
#include <utf8proc.h>

#include "base/bits.h"

#define GRAVE 0x300
#define ACUTE 0x301
#define DIAERESIS 0x308
#define TATWEEL 0x640

static bool is_between(uint32_t code, uint32_t first, uint32_t last)
{
    return code >= first && code <= last;
}

/* Stress marks and the dots of ё are optional. Other marks make letters, such as й, ї, ѓ and ќ. */
static bool is_optional_in_cyrillic(uint32_t mark, uint32_t letter)
{
    if (mark == ACUTE)
        return letter != U'г' && letter != U'к';
    return mark == GRAVE || (mark == DIAERESIS && letter == U'е');
}

bool mlc_is_optional(uint32_t code, uint32_t letter)
{
    if (is_between(code, 0x300, 0x36F))
        return !is_between(letter, 0x400, 0x52F) || is_optional_in_cyrillic(code, letter);
    /* Hebrew, Arabic and Syriac rarely write their vowels. Indic scripts, Thai and kana must. */
    bool is_abjad = is_between(code, 0x591, 0x74A) || is_between(code, 0x898, 0x8FF);
    return is_abjad &&
           (code == TATWEEL || utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_MN);
}

MlcFolded mlc_fold_letter(uint32_t code)
{
    /* Ascending. Unicode decomposes none of these. */
    static const uint16_t folds[][3] = {
        {0x00E6, 'a', 'e'}, /* æ */
        {0x00F0, 'd'},      /* ð */
        {0x00F8, 'o'},      /* ø */
        {0x0111, 'd'},      /* đ */
        {0x0127, 'h'},      /* ħ */
        {0x0131, 'i'},      /* ı, whose capital is I */
        {0x0142, 'l'},      /* ł */
        {0x0153, 'o', 'e'}, /* œ */
        {0x0629, 0x0647},   /* teh marbuta, as heh */
        {0x0649, 0x064A},   /* alef maksura, as yeh */
        {0x0671, 0x0627},   /* alef wasla, as alef */
        {0x06A9, 0x0643},   /* Persian kaf */
        {0x06C1, 0x0647},   /* Urdu heh */
        {0x06C3, 0x0647},   /* Urdu teh marbuta */
        {0x06CC, 0x064A},   /* Persian yeh */
        {0x06D5, 0x0647},   /* what is left of heh with yeh above */
    };
    /* Arabic and Persian digits. */
    if (is_between(code, 0x660, 0x669) || is_between(code, 0x6F0, 0x6F9))
        return (MlcFolded){'0' + code % 16, 0};
    for (size_t i = 0; i < MLC_COUNT_OF(folds) && code >= folds[i][0]; i++) {
        if (code == folds[i][0])
            return (MlcFolded){folds[i][1], folds[i][2]};
    }
    return (MlcFolded){code, 0};
}
