/*
 * registry.c
 *		A number and a set of counters for each cache that is in use.
 *
 * A cache claims its record at first use after a start, and gives it up when
 * it is dropped.  The lock guards who holds each record; the rest is atomic.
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

/* Read by every statement, so kept apart from the counters. */
typedef struct Holder
{
	/* Invalid if it is free; only the database while its entries are removed.
	 */
	SourceId source;
	pg_atomic_uint32 generation;
} Holder;

typedef struct Record
{
	pg_atomic_uint64 counters[COUNTER_COUNT];
	pg_atomic_uint64 reset_time;
	pg_atomic_uint64 invalidation_time;
} Record;

typedef struct Registry
{
	LWLock lock;
	int ever_used; /* records from here on have never been held */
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
id_of(int number)
{
	return (CacheSlot){number, pg_atomic_read_u32(&holders[number].generation)};
}

/* Needs the lock. */
static CacheSlot
find_holder(SourceId source)
{
	for (int i = 0; i < registry->ever_used; i++)
	{
		SourceId held = holders[i].source;

		if (!source_id_is_database(held) &&
			(held == source ||
			 source_id_of_database(source_id_database(held)) == source))
			return id_of(i);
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
		cache = id_of(number);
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

/* Needs the lock exclusively. */
static CacheSlot
take_free_record(SourceId source)
{
	for (int i = 0; i < registry_capacity(); i++)
	{
		if (holders[i].source != InvalidSourceId)
			continue;
		holders[i].source = source;
		pg_atomic_fetch_add_u32(&holders[i].generation, 1);
		registry->ever_used = Max(registry->ever_used, i + 1);
		clear_counters(i, COUNTER_ENTRIES);
		return id_of(i);
	}
	return (CacheSlot){0};
}

/* Find or make a cache's record.  Returns no cache if all are held. */
CacheSlot
registry_claim(SourceId source)
{
	CacheSlot cache;

	LWLockAcquire(&registry->lock, LW_EXCLUSIVE);
	cache = find_holder(source);
	if (cache.generation == 0)
		cache = take_free_record(source);
	LWLockRelease(&registry->lock);
	return cache;
}

bool
registry_is_current(CacheSlot cache)
{
	return cache.generation != 0 &&
		   cache.generation == id_of(cache.number).generation;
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

void
registry_free(CacheSlot cache)
{
	LWLockAcquire(&registry->lock, LW_EXCLUSIVE);
	holders[cache.number].source = InvalidSourceId;
	LWLockRelease(&registry->lock);
}

void
registry_add(uint16 number, Counter counter, int64 amount)
{
	pg_atomic_fetch_add_u64(&records[number].counters[counter], amount);
}

int64
registry_read(uint16 number, Counter counter)
{
	return (int64) pg_atomic_read_u64(&records[number].counters[counter]);
}

/* Replace a count of keys, and the sums that follow it, with one mean key. */
static void
reduce_to_mean(uint16 number, Counter keys, Counter last)
{
	int64 count = registry_read(number, keys);

	for (Counter counter = keys; count > 0 && counter <= last; counter++)
		pg_atomic_write_u64(&records[number].counters[counter],
							(registry_read(number, counter) + count - 1) /
								count);
}

/* The entries stay, so later hits still need to know what a load costs. */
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
