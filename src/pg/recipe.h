/* How a version was trained, and the role and settings under which its queries run again. */
#ifndef MLC_PG_RECIPE_H
#define MLC_PG_RECIPE_H

#include "pg/name.h"
#include "pg/statement.h"

#pragma GCC visibility push(hidden)

typedef struct Recipe {
    const char *query;
    const char *method;      /* or NULL for the default */
    const char *taxonomy;    /* or NULL */
    struct varlena *options; /* jsonb, or NULL */
    const char *search_path;
} Recipe;

Datum recipe_to_jsonb(const Recipe *recipe);

/* JSON null counts as no value. */
bool recipe_has_option(const Recipe *recipe, const char *key);

/* The result does not point into the argument. */
Recipe recipe_from_jsonb(Datum jsonb);

/* A version's recipe, with what is given laid over it. It checks no privilege. */
Recipe recipe_inherit(const ModelReference *version, const Recipe *given);

/* Both last until restore_caller, and expect become_restricted to have been called. */
void recipe_replace_session_settings(const Recipe *recipe);
void recipe_apply_settings_option(const Recipe *recipe);

/* Fails unless each value of the option "settings" is a scalar. */
void recipe_check_settings_option(const Recipe *recipe);

#pragma GCC visibility pop

#endif
