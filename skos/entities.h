/* Checks the entities that an XML file declares, before any is expanded. */
#ifndef MLC_SKOS_ENTITIES_H
#define MLC_SKOS_ENTITIES_H

#include "base/arena.h"

/*
 * RDF/XML often abbreviates namespaces with entities, so those pass. It refuses external and
 * parameter entities, and any that could make the file far larger. From then on, libxml2 opens no
 * file or URL in this process.
 */
bool check_entities(MlcContext *ctx, MlcText file);

#endif
