/*
 * A JSON object as a text, so that it can be stored, hashed and passed wherever a text can. It
 * starts with a zero byte, which no text of the server has. Each entry is then a kind, a key, a
 * zero byte, a value and a zero byte. A nested key is its whole path, as in "size.width", and the
 * items of a list have the list's key.
 *
 * Examples are stored in this form, so it is part of the format. Any bytes can be read as one.
 */
#ifndef MLC_TEXT_OBJECT_H
#define MLC_TEXT_OBJECT_H

#include "base/arena.h"

#define MLC_OBJECT_MARK "\0{"
#define MLC_MARK_BYTES 2

#define MLC_MAX_OBJECT_BYTES ((size_t)64 << 20)
#define MLC_MAX_EMBEDDING_WIDTH 16000

typedef enum MlcEntryKind {
    MLC_ENTRY_STRING = 's',
    MLC_ENTRY_NUMBER = 'n',
    MLC_ENTRY_BOOLEAN = 'b',
    MLC_ENTRY_ITEM = 'i',    /* a string in a list */
    MLC_ENTRY_NUMBERS = 'v', /* a whole list of numbers, as in "[1, 2.5]" */

    /* These have no value. The last has no key either, and ends an object or a list. */
    MLC_ENTRY_NULL = '0',
    MLC_ENTRY_OBJECT = '{',
    MLC_ENTRY_LIST = '[',
    MLC_ENTRY_END = '.',
} MlcEntryKind;

typedef struct MlcObjectEntry {
    MlcEntryKind kind;
    MlcText key, value;
} MlcObjectEntry;

static inline bool mlc_is_object(MlcText text)
{
    return text.length >= MLC_MARK_BYTES &&
           memcmp(text.bytes, MLC_OBJECT_MARK, MLC_MARK_BYTES) == 0;
}

static inline MlcText mlc_entries_of(MlcText object)
{
    return (MlcText){object.bytes + MLC_MARK_BYTES, object.length - MLC_MARK_BYTES};
}

/* Takes the first entry off what mlc_entries_of gave. False if none is left. */
bool mlc_take_entry(MlcText *entries, MlcObjectEntry *entry);

/* The same for the entries that have a key, with their values trimmed. */
bool mlc_take_value(MlcText *entries, MlcObjectEntry *entry);

/* What a message quotes of a text: of an object, its longest value. */
MlcText mlc_quotable(MlcText text);

/* Equal for "shop_name", "Shop Name" and "shopName". */
uint64_t mlc_field_id(MlcText key);

/* A decimal number, or an ISO 8601 date with any time and zone as seconds. It is finite. */
bool mlc_parse_number(MlcText text, double *number);
bool mlc_parse_date(MlcText text, double *seconds);

/* Takes the first item off a list such as "[1, 2.5]". False if none is left. */
bool mlc_take_item(MlcText *list, MlcText *item);

/*
 * The length of a list of numbers, which is also how pgvector writes a vector, or 0 for any other
 * text. The first numbers are written to numbers [room].
 */
size_t mlc_parse_numbers(MlcText list, float *numbers, size_t room);

#endif
