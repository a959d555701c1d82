/*
 * tally.c
 *		A backend's own counts, added to the registry as a transaction ends.
 *
 * This is what lets a hit write no shared cache line.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "shmem/tally.h"

static Tally *open_tallies;
static Tally *spare_tallies;

/* Valid until the transaction ends.  With no cache, the counts go nowhere. */
Tally *
tally_open(CacheId cache)
{
	Tally *tally = spare_tallies;

	if (tally)
		spare_tallies = tally->next;
	else
		tally = MemoryContextAllocZero(TopMemoryContext, sizeof(Tally));
	tally->cache = cache;
	tally->next = open_tallies;
	open_tallies = tally;
	return tally;
}

void
tally_flush(void)
{
	for (Tally *tally = open_tallies; tally; tally = tally->next)
	{
		bool is_current = registry_is_current(tally->cache);

		for (Counter counter = 0; counter < COUNTER_ENTRIES; counter++)
		{
			if (is_current && tally->counts[counter] != 0)
				registry_add(tally->cache.number, counter,
							 tally->counts[counter]);
			tally->counts[counter] = 0;
		}
	}
}

void
tally_end_transaction(void)
{
	tally_flush();
	while (open_tallies)
	{
		Tally *tally = open_tallies;

		open_tallies = tally->next;
		tally->next = spare_tallies;
		spare_tallies = tally;
	}
}
