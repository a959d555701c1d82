/*
 * loader.h
 *		Reading keys from a source, in the quickest way that it allows.
 */
#ifndef CACHETHRU_LOADER_H
#define CACHETHRU_LOADER_H

#include "load/load.h"

extern void loader_load(const Load *load, List *keys);
extern bool loader_is_running(void);
extern bool loader_is_cheap(Loader *loader);
extern double loader_expected_bytes(Loader *loader);
extern void loader_forget_plans(Loader *loader);

#endif
