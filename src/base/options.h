/* Options are declared once, in tables that drive parsing, error messages and docs/options.md. */
#ifndef MLC_BASE_OPTIONS_H
#define MLC_BASE_OPTIONS_H

#include "base/arena.h"

/* Each names the C type of the field that it fills. */
typedef enum MlcOptionType {
    MLC_OPTION_INTEGER,  /* int64_t */
    MLC_OPTION_NUMBER,   /* double */
    MLC_OPTION_BOOLEAN,  /* bool */
    MLC_OPTION_OBJECT,   /* bool: whether it was given; the host reads its contents */
    MLC_OPTION_CHOICE,   /* an enum: the index into choices */
    MLC_OPTION_STRING,   /* const char *: not empty, NULL by default */
    MLC_OPTION_STRINGS,  /* MlcStringList: labels, so a number or a boolean stands for its text */
    MLC_OPTION_OBJECTS,  /* MlcStringList: each object as JSON, with a zero byte after it */
    MLC_OPTION_INTEGERS, /* MlcIntegerList */
} MlcOptionType;

/* A single value stands for a list of one. items is NULL where the option was not given. */
typedef struct MlcStringList {
    MlcText *items;
    size_t count;
} MlcStringList;

typedef struct MlcIntegerList {
    int64_t *items;
    size_t count;
} MlcIntegerList;

/* A table of these ends with one that has no name. */
typedef struct MlcOption {
    const char *name;
    MlcOptionType type;
    size_t offset;
    double initial; /* the default of a number, a boolean or a choice */
    double min, max;
    const char *const *choices; /* ends with NULL */
    const char *help;
} MlcOption;

/* The first three members, for an option that has its field's name. */
#define MLC_OPTION(holder, field, kind)                                                            \
    .name = #field, .type = MLC_OPTION_##kind, .offset = offsetof(holder, field)

typedef struct MlcOptionGroup {
    const MlcOption *table;
    void *values; /* the struct that the table's offsets describe */
} MlcOptionGroup;

void mlc_default_options(MlcOptionGroup group);

/*
 * Lays a JSON object over the groups' values. NULL, and a key whose value is null, change nothing.
 * Strings and lists are copied into arena.
 */
bool mlc_parse_options(MlcArena *arena, const char *json, const MlcOptionGroup *groups,
                       size_t group_count);

/* The same, with a function that may write a better hint for an unknown key. */
typedef void (*MlcAdvisor)(const char *key, char *hint, size_t size);
bool mlc_parse_options_advised(MlcArena *arena, const char *json, const MlcOptionGroup *groups,
                               size_t group_count, MlcAdvisor advise);

/* The same for a first look at some keys: any other key is passed over. */
bool mlc_peek_options(MlcArena *arena, const char *json, MlcOptionGroup group);

/* Writes what an option accepts, such as "an integer from 1 to 10". */
void mlc_describe_option(const MlcOption *option, char *buffer, size_t size);

/* Finds the known name nearest to a misspelt one. Start it as (MlcNearest){.given = ...}. */
typedef struct MlcNearest {
    MlcText given;
    const char *name;
    size_t distance;
} MlcNearest;

void mlc_consider_name(MlcNearest *nearest, const char *name);

#endif
