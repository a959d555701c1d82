/*
 * pendingcounts.c
 *		A backend's own counts, added to the registry as a transaction ends.
 *
 * This is what lets a hit write no shared cache line.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "shmem/pendingcounts.h"

static PendingCounts *open_counts;
static PendingCounts *spare_counts;

/* Valid until the transaction ends.  With no cache, the counts go nowhere. */
PendingCounts *
pendingcounts_open(CacheSlot cache)
{
	PendingCounts *pending = spare_counts;

	if (pending)
		spare_counts = pending->next;
	else
		pending =
			MemoryContextAllocZero(TopMemoryContext, sizeof(PendingCounts));
	pending->cache = cache;
	pending->next = open_counts;
	open_counts = pending;
	return pending;
}

static void
flush_range(PendingCounts *pending, bool is_current, Counter first, Counter end)
{
	for (Counter counter = first; counter < end; counter++)
	{
		if (is_current && pending->counts[counter] != 0)
			registry_add(pending->cache.number, counter,
						 pending->counts[counter]);
		pending->counts[counter] = 0;
	}
}

void
pendingcounts_flush(void)
{
	for (PendingCounts *pending = open_counts; pending; pending = pending->next)
	{
		bool is_current = registry_is_current(pending->cache);

		/* Most transactions can skip these, which are most of the counters. */
		if (pending->counts[COUNTER_BYPASSES] != 0)
			flush_range(pending, is_current, COUNTER_REASONS,
						COUNTER_LAST_REASON + 1);
		flush_range(pending, is_current, 0, COUNTER_REASONS);
		flush_range(pending, is_current, COUNTER_LAST_REASON + 1,
					COUNTER_ENTRIES);
	}
}

void
pendingcounts_end_transaction(void)
{
	pendingcounts_flush();
	while (open_counts)
	{
		PendingCounts *pending = open_counts;

		open_counts = pending->next;
		pending->next = spare_counts;
		spare_counts = pending;
	}
}
