/*
 * hash.h
 *		64-bit mixing.
 *
 * Core's hashint8extended() folds the two halves of an integer together
 * before it applies the seed, so it has collisions that no seed removes.
 */
#ifndef CACHETHRU_HASH_H
#define CACHETHRU_HASH_H

#include "common/hashfn.h"

/* Fold a value into a running hash; one-to-one in either argument. */
static inline uint64
hash_step(uint64 hash, uint64 value)
{
	/* The constants of SplitMix64. */
	uint64 x = (hash ^ value) + UINT64CONST(0x9E3779B97F4A7C15);

	x = (x ^ (x >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	x = (x ^ (x >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return x ^ (x >> 31);
}

static inline uint64
hash_step_bytes(uint64 hash, const void *bytes, Size size)
{
	return hash_step(hash, hash_bytes_extended(bytes, (int) size, hash));
}

static inline uint64
hash_step_string(uint64 hash, const char *string)
{
	return hash_step_bytes(hash, string, strlen(string));
}

/* Map a hash evenly onto 0 .. size - 1 by its high bits, with no division. */
static inline uint32
hash_to_range(uint32 hash, uint32 size)
{
	return (uint32) (((uint64) hash * size) >> 32);
}

#endif
