/*
 * segment.c
 *		The one block of shared memory, and how it is divided.
 *
 * The postmaster reserves cachethru.memory.  Each module takes its share, and
 * the store takes what is left, so nothing is ever allocated beyond it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "settings.h"
#include "shmem/filter.h"
#include "shmem/flight.h"
#include "shmem/jobs.h"
#include "shmem/progress.h"
#include "shmem/registry.h"
#include "shmem/segment.h"
#include "shmem/stamps.h"
#include "shmem/store.h"

typedef struct SegmentHeader
{
	uint64 seed;
	int tranche;
} SegmentHeader;

bool segment_attached = false;
uint64 segment_seed = 0;

static SegmentHeader *header;
static char *untaken;
static char *segment_end;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

Size
segment_size(void)
{
	return (Size) cachethru_memory * 1024;
}

Size
segment_remaining(void)
{
	return segment_end - untaken;
}

/* The memory is not zeroed, and starts on a cache line. */
void *
segment_take(Size size)
{
	void *taken = untaken;

	if (CACHELINEALIGN(size) > segment_remaining())
		elog(FATAL, "cachethru.memory was divided wrongly");
	untaken += CACHELINEALIGN(size);
	return taken;
}

void
segment_init_lock(LWLock *lock)
{
	LWLockInitialize(lock, header->tranche);
}

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(segment_size());
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	untaken = ShmemInitStruct("cachethru", segment_size(), &found);
	segment_end = untaken + segment_size();

	header = segment_take(sizeof(SegmentHeader));
	if (!found)
	{
		header->tranche = LWLockNewTrancheId();
		if (!pg_strong_random(&header->seed, sizeof(header->seed)))
			ereport(FATAL,
					(errcode(ERRCODE_INTERNAL_ERROR),
					 errmsg("could not generate a hash seed for cachethru")));
	}
	LWLockRegisterTranche(header->tranche, "cachethru");
	segment_seed = header->seed;

	registry_attach(!found);
	stamps_attach(!found);
	flight_attach(!found);
	filter_attach(!found);
	jobs_attach(!found);
	progress_attach(!found);
	store_attach(!found);
	LWLockRelease(AddinShmemInitLock);

	segment_attached = true;
}

void
segment_reserve(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/*
 * Begin to forget one cache, or with an invalid relid all those of a database.
 * segment_free_caches() must follow.
 */
void
segment_retire_caches(Oid database, Oid relid, CacheSet *retired)
{
	CacheSlot cache;

	while ((cache = registry_find(database, relid)).generation != 0)
	{
		if (!registry_retire(cache))
			continue;
		filter_release(cache);
		jobs_forget(cache);
		cacheset_add(retired, cache);
	}
}

void
segment_free_caches(const CacheSet *retired)
{
	store_empty_caches(retired);
	for (int number = 0; number < retired->limit; number++)
	{
		if (cacheset_has(retired, number))
			registry_free((CacheSlot){.number = number});
	}
}

/* Both steps at once. */
void
segment_release_caches(Oid database, Oid relid)
{
	CacheSet retired = {0};

	segment_retire_caches(database, relid, &retired);
	segment_free_caches(&retired);
}
