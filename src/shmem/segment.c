/*
 * segment.c
 *		The one block of shared memory, and how it is divided.
 *
 * The postmaster reserves cachethru.memory.  Each module takes its share, and
 * the store takes what is left, so nothing is ever allocated beyond it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/shmem.h"

#include "settings.h"
#include "shmem/segment.h"

/* Written once, under AddinShmemInitLock. */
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

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));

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

/* Needs AddinShmemInitLock.  Returns whether the segment is new. */
bool
segment_open(void)
{
	bool found;

	Assert(LWLockHeldByMe(AddinShmemInitLock));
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
	return !found;
}
