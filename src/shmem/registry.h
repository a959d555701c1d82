/*
 * registry.h
 *		A number and a set of counters for each cache that is in use.
 */
#ifndef CACHETHRU_REGISTRY_H
#define CACHETHRU_REGISTRY_H

#include "datatype/timestamp.h"

#include "util/reasons.h"
#include "util/sourceid.h"

typedef enum Counter
{
	/* In the order of the columns of cache_stats. */
	COUNTER_HITS,
	COUNTER_NEGATIVE_HITS,
	COUNTER_BLOOM_REJECTS,
	COUNTER_STALE_HITS,
	COUNTER_MISSES,
	COUNTER_BYPASSES,
	COUNTER_LOADS,
	COUNTER_LOAD_ERRORS,
	COUNTER_LOAD_TIME, /* microseconds */
	COUNTER_WAITS,
	COUNTER_EVICTIONS,
	COUNTER_OVERSIZED,
	COUNTER_LOADED_KEYS,

	/* Bypasses by their reason: add the BypassReason to the first of these. */
	COUNTER_REASONS,
	COUNTER_LAST_REASON = COUNTER_REASONS + BYPASS_REASON_COUNT - 1,

	/* For time_saved.  Times are in microseconds. */
	COUNTER_OVERHEAD,		 /* time that plain queries would not have taken */
	COUNTER_MISSES_RELOADED, /* misses that a worker's load answered */
	COUNTER_FOUND_KEYS,		 /* loaded keys that had rows */
	COUNTER_FOUND_ROWS,
	COUNTER_FOUND_TIME,
	COUNTER_ABSENT_KEYS, /* loaded keys that had none */
	COUNTER_ABSENT_TIME,

	/* Current totals, which are never reset. */
	COUNTER_ENTRIES,
	COUNTER_BYTES
} Counter;

#define COUNTER_COUNT (COUNTER_BYTES + 1)

/*
 * Where a cache's record is, as registry_find() gives it for the source.
 * Numbers are reused; the generation tells their holders apart.
 */
typedef struct CacheSlot
{
	uint16 number;
	uint32 generation; /* zero if this is no cache */
} CacheSlot;

extern void registry_attach(bool create);
extern int registry_capacity(void);

extern CacheSlot registry_find(SourceId source);
extern int registry_numbers_used(void);
extern CacheSlot registry_holder(int number, SourceId *source);
extern CacheSlot registry_claim(SourceId source);
extern bool registry_is_current(CacheSlot cache);
extern bool registry_retire(CacheSlot cache);
extern void registry_free(CacheSlot cache);

extern void registry_add(uint16 number, Counter counter, int64 amount);
extern int64 registry_read(uint16 number, Counter counter);
extern void registry_reset(uint16 number);
extern TimestampTz registry_reset_time(uint16 number);

extern void registry_note_invalidation(uint16 number);
extern TimestampTz registry_invalidation_time(uint16 number);

#endif
