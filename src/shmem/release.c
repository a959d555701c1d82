/*
 * release.c
 *		Giving back all that a dropped cache holds in shared memory.
 */
#include "postgres.h"

#include "shmem/filter.h"
#include "shmem/jobs.h"
#include "shmem/release.h"
#include "shmem/store.h"

/*
 * Retire one cache, or all those of a database, and add them to the set.
 * release_finish() must follow.
 */
void
release_begin(SourceId source, CacheSet *retired)
{
	CacheSlot cache;

	while ((cache = registry_find(source)).generation != 0)
	{
		if (!registry_retire(cache))
			continue;
		filter_release(cache);
		jobs_forget(cache);
		cacheset_add(retired, cache);
	}
}

/* Remove the retired caches' entries in one pass, and free their numbers. */
void
release_finish(const CacheSet *retired)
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
release_caches(SourceId source)
{
	CacheSet retired = {0};

	release_begin(source, &retired);
	release_finish(&retired);
}
