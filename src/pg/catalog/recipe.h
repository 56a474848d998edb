/* How a version was trained, and so how to train it again. */
#ifndef MLC_PG_CATALOG_RECIPE_H
#define MLC_PG_CATALOG_RECIPE_H

#include "model/predict/model.h"
#include "pg/support/name.h"

typedef struct Recipe {
    const char *query;
    const char *method;      /* or NULL for the default */
    const char *taxonomy;    /* or NULL */
    struct varlena *options; /* jsonb, or NULL */
    const char *search_path;

    /* See recipe_settings.h. Release 1.0.0 kept neither. */
    struct varlena *session_settings; /* a jsonb object, or NULL */
    const char *session_user;         /* or NULL */
} Recipe;

Datum recipe_to_jsonb(const Recipe *recipe);

/* JSON null counts as no value. */
bool recipe_has_option(const Recipe *recipe, const char *key);

/* A copy, as jsonb, or NULL. */
struct varlena *recipe_object_option(const Recipe *recipe, const char *key);

/* A copy, or NULL. */
char *recipe_string_option(const Recipe *recipe, const char *key);

/* The result does not point into the argument. */
Recipe recipe_from_jsonb(Datum jsonb);

/* An empty one for an imported version. It checks no privilege. */
Recipe recipe_of_version(const ModelReference *version, Snapshot snapshot);

/* That option of the version, in UTF-8, or NULL. A model from 1.0.0 has it only in its recipe. */
const char *label_separator_of(const MlcModel *model, const ModelReference *version,
                               Snapshot snapshot);

/* A version's recipe, with what is given laid over it. It checks no privilege. */
Recipe recipe_inherit(const ModelReference *version, const Recipe *given);

#endif
