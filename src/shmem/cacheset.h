/*
 * cacheset.h
 *		A set of cache numbers that needs no allocation, for use after a commit.
 */
#ifndef CACHETHRU_CACHESET_H
#define CACHETHRU_CACHESET_H

#include "shmem/registry.h"

typedef struct CacheSet
{
	int limit; /* all members are below it */
	uint8 bits[(PG_UINT16_MAX + 1) / BITS_PER_BYTE];
} CacheSet;

static inline void
cacheset_add(CacheSet *set, CacheSlot cache)
{
	if (cache.generation == 0)
		return;
	set->bits[cache.number / BITS_PER_BYTE] |= 1
											   << cache.number % BITS_PER_BYTE;
	set->limit = Max(set->limit, cache.number + 1);
}

static inline bool
cacheset_has(const CacheSet *set, int number)
{
	return set->bits[number / BITS_PER_BYTE] & 1 << number % BITS_PER_BYTE;
}

#endif
