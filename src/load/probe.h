/*
 * probe.h
 *		Loading keys straight from a table's index.
 */
#ifndef CACHETHRU_PROBE_H
#define CACHETHRU_PROBE_H

#include "lookup/lookup.h"

extern bool probe_exists(Reader *reader);
extern bool probe_load(const Request *request, List *lookups);

#endif
