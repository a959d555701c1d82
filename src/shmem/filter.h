/*
 * filter.h
 *		Bloom filters of the keys that tables hold.
 */
#ifndef CACHETHRU_FILTER_H
#define CACHETHRU_FILTER_H

#include "shmem/registry.h"
#include "shmem/stamps.h"

typedef struct Filter Filter;

/*
 * What a filter was built for.  Its tag is a hash of the definition and of its
 * relations' DDL words; a reader who computes another tag cannot use it.
 */
typedef struct FilterBasis
{
	uint64 name_hash;		/* of the cache; writers find the filter by it */
	uint64 tag;				/* never zero */
	StampWord *source_word; /* the source's DDL word */
	uint64 source_stamp;	/* its value when the build began */
} FilterBasis;

extern void filter_attach(bool create);
extern Size filter_memory(void);
extern Size filter_memory_used(void);
extern Filter *filter_of(CacheSlot cache);

/* For readers. */
extern bool filter_rejects(Filter *filter, uint64 tag, uint64 hash);
extern void filter_demand(CacheSlot cache, uint64 tag);
extern bool filter_is_ready(CacheSlot cache);
extern int64 filter_refused_keys(CacheSlot cache);

/* For writers. */
extern pg_atomic_uint32 *filter_directory_version;
extern Filter *filter_find(uint64 name_hash);
extern bool filter_add(Filter *filter, uint64 hash);
extern void filter_disable(Filter *filter);
extern void filter_count_changes(Filter *filter, int64 added, int64 removed);

/* For the worker that builds one. */
extern bool filter_is_good(CacheSlot cache, uint64 tag);
extern bool filter_begin(CacheSlot cache, const FilterBasis *basis, int64 keys);
extern void filter_add_scanned(Filter *filter, uint64 hash);
extern bool filter_finish(CacheSlot cache, int64 keys, int64 unseen_keys);
extern void filter_abandon(CacheSlot cache);
extern void filter_request_outdated(void);

extern void filter_release(CacheSlot cache);

#endif
