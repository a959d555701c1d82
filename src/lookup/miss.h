/*
 * miss.h
 *		Answering keys from the source: once for everyone, if it can be.
 */
#ifndef CACHETHRU_MISS_H
#define CACHETHRU_MISS_H

#include "lookup/lookup.h"

extern bool miss_is_loading(void);
extern bool miss_is_own_cancel(MemoryContext context);
extern void miss_resolve(const Request *request, List *lookups);
extern void miss_read_source(const Request *request, List *lookups);

#endif
