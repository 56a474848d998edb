/* How SQL names a model: "topics" for its active version, "topics@3" for another. */
#ifndef MLC_PG_SUPPORT_NAME_H
#define MLC_PG_SUPPORT_NAME_H

/* As long as an identifier. It also leaves room on a page for a chunk beside its key. */
#define MAX_MODEL_NAME_BYTES 63

/* A name, "@" and a version of up to ten digits. */
#define MAX_MODEL_REFERENCE_BYTES (MAX_MODEL_NAME_BYTES + 11)

#define ACTIVE_VERSION 0

typedef struct ModelReference {
    char name[MAX_MODEL_NAME_BYTES + 1];
    int32 version; /* or ACTIVE_VERSION */
} ModelReference;

/* Raises an error for NULL or for anything malformed. */
ModelReference parse_model_reference(const char *string);

/* The same, for a call that is about a whole model and so takes no version. */
ModelReference parse_model_name(const char *string);

#endif
