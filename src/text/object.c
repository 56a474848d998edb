#include "text/object.h"

#include <math.h>

#include "base/bits.h"
#include "base/unicode.h"

/* Sums of the squares of such numbers stay finite. */
#define LARGEST_NUMBER 1e100
#define LARGEST_ITEM 1e15

#define MOST_EXACT_DIGITS 1e18
#define LARGEST_EXPONENT 400

static MlcText skip(MlcText text, size_t bytes)
{
    bytes = MLC_MIN(bytes, text.length);
    return (MlcText){text.bytes + bytes, text.length - bytes};
}

static MlcText take_until(MlcText *text, char separator)
{
    const char *end = memchr(text->bytes, separator, text->length);
    MlcText taken = {text->bytes, end ? (size_t)(end - text->bytes) : text->length};
    *text = skip(*text, taken.length + 1);
    return taken;
}

bool mlc_take_entry(MlcText *entries, MlcObjectEntry *entry)
{
    if (entries->length == 0)
        return false;
    entry->kind = (MlcEntryKind)(uint8_t)entries->bytes[0];
    *entries = skip(*entries, 1);
    entry->key = take_until(entries, '\0');
    entry->value = take_until(entries, '\0');
    return true;
}

bool mlc_take_value(MlcText *entries, MlcObjectEntry *entry)
{
    while (mlc_take_entry(entries, entry)) {
        if (entry->kind != MLC_ENTRY_END) {
            entry->value = mlc_trim(entry->value);
            return true;
        }
    }
    return false;
}

MlcText mlc_quotable(MlcText text)
{
    if (!mlc_is_object(text))
        return text;
    MlcText longest = mlc_text("");
    MlcObjectEntry entry;
    for (MlcText rest = mlc_entries_of(text); mlc_take_entry(&rest, &entry);)
        longest = entry.value.length > longest.length ? entry.value : longest;
    return longest;
}

uint64_t mlc_field_id(MlcText key)
{
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (size_t i = 0; i < key.length; i++) {
        uint8_t byte = (uint8_t)key.bytes[i];
        byte |= (uint8_t)(((uint8_t)(byte - 'A') < 26) << 5);
        if (byte != '_' && byte != '-' && byte != ' ')
            hash = (hash ^ byte) * 0x100000001B3U;
    }
    return mlc_mix(hash);
}

static bool take_char(MlcText *text, char wanted)
{
    bool is_there = text->length > 0 && text->bytes[0] == wanted;
    *text = skip(*text, is_there);
    return is_there;
}

static bool take_digit(MlcText *text, int *digit)
{
    *digit = text->length > 0 ? text->bytes[0] - '0' : -1;
    return *digit >= 0 && *digit <= 9 && take_char(text, text->bytes[0]);
}

static int take_sign(MlcText *text)
{
    if (take_char(text, '-'))
        return -1;
    (void)take_char(text, '+');
    return 1;
}

static double times_power_of_ten(double number, int64_t exponent)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int64_t most = MLC_COUNT_OF(powers) - 1;
    exponent = MLC_MAX(MLC_MIN(exponent, LARGEST_EXPONENT), -LARGEST_EXPONENT);
    for (; exponent > most; exponent -= most)
        number *= powers[most];
    for (; exponent < -most; exponent += most)
        number /= powers[most];
    return exponent < 0 ? number / powers[-exponent] : number * powers[exponent];
}

/* strtod would follow the locale, and is several times slower over an embedding. */
bool mlc_parse_number(MlcText text, double *number)
{
    int sign = take_sign(&text), digit;
    uint64_t digits = 0;
    int64_t exponent = 0, given = 0;
    size_t length = text.length;
    while (take_digit(&text, &digit)) {
        if (digits < (uint64_t)MOST_EXACT_DIGITS)
            digits = digits * 10 + (uint64_t)digit;
        else
            exponent++;
    }
    if (text.length == length)
        return false;
    for (bool has_point = take_char(&text, '.'); has_point && take_digit(&text, &digit);) {
        if (digits < (uint64_t)MOST_EXACT_DIGITS) {
            digits = digits * 10 + (uint64_t)digit;
            exponent--;
        }
    }
    if (take_char(&text, 'e') || take_char(&text, 'E')) {
        int exponent_sign = take_sign(&text);
        while (take_digit(&text, &digit))
            given = MLC_MIN(given * 10 + digit, (int64_t)INT32_MAX);
        exponent += exponent_sign * given;
    }
    /* So that 2.50 and 2.5 round alike. */
    for (; digits > 0 && digits % 10 == 0; digits /= 10)
        exponent++;
    *number =
        digits ? sign * fmin(times_power_of_ten((double)digits, exponent), LARGEST_NUMBER) : 0;
    return text.length == 0;
}

static bool take_digits(MlcText *text, int count, int *number)
{
    int digit;
    for (*number = 0; count > 0 && take_digit(text, &digit); count--)
        *number = *number * 10 + digit;
    return count == 0;
}

/* From any fixed day, in years that start with March, so that a leap day is their last. */
static int days_until(int year, int month, int day)
{
    year += 400 - (month < 3);
    return year * 365 + year / 4 - year / 100 + year / 400 + (153 * ((month + 9) % 12) + 2) / 5 +
           day;
}

static bool parse_time(MlcText text, double *seconds)
{
    int hour, minute, second = 0, digit;
    if (!take_digits(&text, 2, &hour) || !take_char(&text, ':') || !take_digits(&text, 2, &minute))
        return false;
    if (take_char(&text, ':') && !take_digits(&text, 2, &second))
        return false;
    *seconds = hour * 3600 + minute * 60 + second;
    for (bool has_point = take_char(&text, '.'); has_point;)
        has_point = take_digit(&text, &digit);
    if (take_char(&text, 'Z') || text.length == 0)
        return text.length == 0;
    int sign = take_sign(&text), part;
    for (int unit = 3600; unit > 0 && take_digits(&text, 2, &part); unit /= 60) {
        *seconds -= sign * part * unit;
        (void)take_char(&text, ':');
    }
    return text.length == 0;
}

bool mlc_parse_date(MlcText text, double *seconds)
{
    int year, month, day;
    double time = 0;
    if (!take_digits(&text, 4, &year) || !take_char(&text, '-') || !take_digits(&text, 2, &month) ||
        !take_char(&text, '-') || !take_digits(&text, 2, &day))
        return false;
    if (month < 1 || month > 12 || day < 1 || day > 31)
        return false;
    bool has_time = take_char(&text, 'T') || take_char(&text, ' ');
    if (has_time ? !parse_time(text, &time) : text.length > 0)
        return false;
    *seconds = 86400.0 * days_until(year, month, day) + time;
    return true;
}

bool mlc_take_item(MlcText *list, MlcText *item)
{
    if (list->length == 0)
        return false;
    (void)take_char(list, '[');
    *item = take_until(list, ',');
    while (take_char(item, ' '))
        continue;
    item->length -= item->length > 0 && item->bytes[item->length - 1] == ']';
    return true;
}

size_t mlc_parse_numbers(MlcText list, float *numbers, size_t room)
{
    if (list.length < 2 || list.bytes[0] != '[' || list.bytes[list.length - 1] != ']')
        return 0;
    size_t count = 0;
    for (MlcText item; mlc_take_item(&list, &item); count++) {
        double number;
        if (!mlc_parse_number(item, &number))
            return 0;
        if (count < room)
            numbers[count] = (float)fmax(fmin(number, LARGEST_ITEM), -LARGEST_ITEM);
    }
    return count;
}
