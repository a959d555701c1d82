/*
 * probe.h
 *		Loading keys straight from a table's index.
 */
#ifndef CACHETHRU_PROBE_H
#define CACHETHRU_PROBE_H

#include "load/load.h"

extern bool probe_exists(Loader *loader);
extern bool probe_load(const Load *load, List *keys);

#endif
