/* Turns JSON into the core's objects (text/object.h), and those back into JSON. */
#ifndef MLC_PG_SUPPORT_OBJECT_H
#define MLC_PG_SUPPORT_OBJECT_H

#include "lib/stringinfo.h"

#include "base/slice.h"

/* It lives in the current memory context. */
typedef struct ObjectBuilder {
    StringInfoData bytes, path;
    size_t max_chars; /* strings are cut to a length that holds this many visible characters */
} ObjectBuilder;

void object_start(ObjectBuilder *builder, size_t max_chars);

/* Keys and strings are UTF-8. A value of NULL is JSON's null. */
void object_add_string(ObjectBuilder *builder, MlcText key, MlcText string);
void object_add_json(ObjectBuilder *builder, MlcText key, Jsonb *value);

/* Adds the keys of a JSON object as the builder's own. */
void object_add_members(ObjectBuilder *builder, Jsonb *object);

static inline MlcText object_text(const ObjectBuilder *builder)
{
    return (MlcText){builder->bytes.data, (size_t)builder->bytes.len};
}

/* From a value of type text or json. */
Jsonb *jsonb_from_text(Datum json);

/* These look through domains. */
bool is_json_type(Oid type);
Jsonb *jsonb_of(Oid json_type, Datum value);

/* A JSON object as an object, a JSON string as a plain text, and JSON's null with no bytes. */
MlcText text_from_json(Jsonb *json, size_t max_chars);

/* Whether it starts as a JSON object does, as a literal or a driver's parameter may. */
bool spells_object(MlcText text);

/* Raises the server's error if it is not valid JSON. */
MlcText parse_object(MlcText text, size_t max_chars);

/* A row's or an example's text as the user gave it: of an object or fields, the JSON. */
Datum server_body(MlcText text);

#endif
