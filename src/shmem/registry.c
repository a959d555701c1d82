/*
 * registry.c
 *		A number and a set of counters for each cache that is in use.
 *
 * A cache claims its record at first use after a start, and gives it up when
 * it is dropped.  That has two steps: it is retired, so that it gains no
 * entries, and once they have all been removed its number is freed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/timestamp.h"

#include "shmem/registry.h"
#include "shmem/segment.h"

/* One cache for this much of cachethru.memory, within the two bounds. */
#define MEMORY_PER_CACHE (32 * 1024)
#define MIN_CACHES 64
#define MAX_CACHES PG_UINT16_MAX

/*
 * Which cache has a number.  Changes need the lock exclusively; the generation
 * is also read without it.  Every statement reads this, so it is kept apart
 * from the often written counters.
 */
typedef struct Holder
{
	SourceId source; /* invalid if free; only the database if retired */
	pg_atomic_uint32 generation;
} Holder;

/* A cache's statistics.  No lock guards them. */
typedef struct Record
{
	pg_atomic_uint64 counters[COUNTER_COUNT];
	pg_atomic_uint64 reset_time;
	pg_atomic_uint64 invalidation_time;
} Record;

typedef struct Registry
{
	LWLock lock;

	/* No number from here on has been held.  Changed only under the lock. */
	int ever_used;
} Registry;

static Registry *registry;
static Holder *holders;
static Record *records;

int
registry_capacity(void)
{
	return (int) Min(Max(segment_size() / MEMORY_PER_CACHE, MIN_CACHES),
					 MAX_CACHES);
}

void
registry_attach(bool create)
{
	registry = segment_take(sizeof(Registry));
	holders = segment_take(sizeof(Holder) * registry_capacity());
	records = segment_take(sizeof(Record) * registry_capacity());
	if (!create)
		return;

	segment_init_lock(&registry->lock);
	registry->ever_used = 0;
	memset(holders, 0, sizeof(Holder) * registry_capacity());
	memset(records, 0, sizeof(Record) * registry_capacity());
}

static CacheSlot
slot_at(int number)
{
	return (CacheSlot){number, pg_atomic_read_u32(&holders[number].generation)};
}

static CacheSlot
find_holder(SourceId source)
{
	Assert(LWLockHeldByMe(&registry->lock));

	for (int i = 0; i < registry->ever_used; i++)
	{
		SourceId held = holders[i].source;

		if (!source_id_is_database(held) &&
			(held == source ||
			 source_id_of_database(source_id_database(held)) == source))
			return slot_at(i);
	}
	return (CacheSlot){0};
}

/* Given a database, finds any of its caches. */
CacheSlot
registry_find(SourceId source)
{
	CacheSlot cache;

	LWLockAcquire(&registry->lock, LW_SHARED);
	cache = find_holder(source);
	LWLockRelease(&registry->lock);
	return cache;
}

/* No cache has ever had a number this high. */
int
registry_numbers_used(void)
{
	return *(volatile int *) &registry->ever_used;
}

/* Returns no cache if the number is not held. */
CacheSlot
registry_holder(int number, SourceId *source)
{
	CacheSlot cache = {0};

	LWLockAcquire(&registry->lock, LW_SHARED);
	*source = holders[number].source;
	if (!source_id_is_database(*source))
		cache = slot_at(number);
	LWLockRelease(&registry->lock);
	return cache;
}

static void
clear_counters(uint16 number, Counter end)
{
	for (Counter counter = 0; counter < end; counter++)
		pg_atomic_write_u64(&records[number].counters[counter], 0);
	pg_atomic_write_u64(&records[number].reset_time, GetCurrentTimestamp());
}

static CacheSlot
take_free_record(SourceId source)
{
	Assert(LWLockHeldByMeInMode(&registry->lock, LW_EXCLUSIVE));

	for (int i = 0; i < registry_capacity(); i++)
	{
		if (holders[i].source != InvalidSourceId)
			continue;
		holders[i].source = source;
		pg_atomic_fetch_add_u32(&holders[i].generation, 1);
		registry->ever_used = Max(registry->ever_used, i + 1);
		clear_counters(i, COUNTER_ENTRIES);
		return slot_at(i);
	}
	return (CacheSlot){0};
}

/* Find or make a cache's record.  Returns no cache if all are held. */
CacheSlot
registry_claim(SourceId source)
{
	CacheSlot cache;

	Assert(!source_id_is_database(source));

	LWLockAcquire(&registry->lock, LW_EXCLUSIVE);
	cache = find_holder(source);
	if (cache.generation == 0)
		cache = take_free_record(source);
	LWLockRelease(&registry->lock);
	return cache;
}

/* Is it a cache, and not retired?  Takes no lock. */
bool
registry_is_current(CacheSlot cache)
{
	return cache.generation != 0 &&
		   cache.generation == slot_at(cache.number).generation;
}

/*
 * Stop a cache from gaining entries.  The one caller that gets true removes
 * those that it has, and then calls registry_free().
 */
bool
registry_retire(CacheSlot cache)
{
	bool is_current;

	LWLockAcquire(&registry->lock, LW_EXCLUSIVE);
	is_current = registry_is_current(cache);
	if (is_current)
	{
		holders[cache.number].source = source_id_of_database(
			source_id_database(holders[cache.number].source));
		pg_atomic_fetch_add_u32(&holders[cache.number].generation, 1);
	}
	LWLockRelease(&registry->lock);
	return is_current;
}

/* Let a retired cache's number be used again. */
void
registry_free(CacheSlot cache)
{
	LWLockAcquire(&registry->lock, LW_EXCLUSIVE);
	Assert(holders[cache.number].source != InvalidSourceId &&
		   source_id_is_database(holders[cache.number].source));
	holders[cache.number].source = InvalidSourceId;
	LWLockRelease(&registry->lock);
}

void
registry_add(uint16 number, Counter counter, int64 amount)
{
	Assert(number < registry_capacity() && counter < COUNTER_COUNT);

	pg_atomic_fetch_add_u64(&records[number].counters[counter], amount);
}

int64
registry_read(uint16 number, Counter counter)
{
	Assert(number < registry_capacity() && counter < COUNTER_COUNT);

	return (int64) pg_atomic_read_u64(&records[number].counters[counter]);
}

/* Divide a count of keys, and the sums that follow it, by that count. */
static void
reduce_to_mean(uint16 number, Counter keys, Counter last)
{
	int64 count = registry_read(number, keys);

	for (Counter counter = keys; count > 0 && counter <= last; counter++)
		pg_atomic_write_u64(&records[number].counters[counter],
							(registry_read(number, counter) + count - 1) /
								count);
}

/*
 * Reset the statistics.  The mean cost of a load is kept: the entries stay, and
 * time_saved needs it for their later hits.
 */
void
registry_reset(uint16 number)
{
	clear_counters(number, COUNTER_FOUND_KEYS);
	reduce_to_mean(number, COUNTER_FOUND_KEYS, COUNTER_FOUND_TIME);
	reduce_to_mean(number, COUNTER_ABSENT_KEYS, COUNTER_ABSENT_TIME);
}

TimestampTz
registry_reset_time(uint16 number)
{
	return (TimestampTz) pg_atomic_read_u64(&records[number].reset_time);
}

void
registry_note_invalidation(uint16 number)
{
	pg_atomic_uint64 *time = &records[number].invalidation_time;
	uint64 now = GetCurrentTimestamp();
	uint64 old = pg_atomic_read_u64(time);

	while (old < now && !pg_atomic_compare_exchange_u64(time, &old, now))
		continue;
}

/* When a transaction that called cache_invalidate() last committed. */
TimestampTz
registry_invalidation_time(uint16 number)
{
	return (TimestampTz) pg_atomic_read_u64(&records[number].invalidation_time);
}
