/*
 * release.h
 *		Giving back all that a dropped cache holds in shared memory.
 */
#ifndef CACHETHRU_RELEASE_H
#define CACHETHRU_RELEASE_H

#include "shmem/cacheset.h"

extern void release_begin(SourceId source, CacheSet *retired);
extern void release_finish(const CacheSet *retired);
extern void release_caches(SourceId source);

#endif
