/*
 * filter.c
 *		Bloom filters of the keys that tables hold.
 *
 * A key sets one bit in each word of one cache line.  A filter holds the key of
 * every row version that any snapshot can see (invariant 12), so "absent" needs
 * no snapshot.  Three rules keep that true:
 *
 * 1. A writer adds a key after its row is in the table and before it commits.
 * 2. A builder publishes an empty filter, and then scans.  So each row is
 *	  either in the table for the scan to find, or its writer finds the new
 *	  filter.
 * 3. A writer adds to the filter being built and then to the active one.  The
 *	  other order would lose a key when the two are swapped in between.
 *
 * Writers take no lock, and may set bits in space that has just been given to
 * another filter.  That is harmless, as long as no bookkeeping lives in that
 * space, which rules out FreePageManager.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "shmem/filter.h"
#include "shmem/hash.h"
#include "shmem/jobs.h"
#include "shmem/segment.h"

#define FILTER_MEMORY_DIVISOR 16

#define BLOCK_WORDS 8
#define BITS_PER_WORD_LOG2 6

/* 10.7 bits a key, for just under 1% false positives when full. */
#define KEYS_PER_BLOCK 48

/* So that a small table is not scanned again for every few rows. */
#define MIN_BLOCKS 16
#define MIN_REMOVED_KEYS 100

/* Room to grow: the first of these multiples of the keys that fits. */
static const double headrooms[] = {2.0, 1.25, 1.02};

#define RETRY_AFTER_FAILURE_MS 1000
#define RETRY_AFTER_REFUSAL_MS 60000
#define MAX_SHRINK_DELAY_MS (10 * 60 * 1000)

typedef struct Block
{
	pg_atomic_uint64 words[BLOCK_WORDS];
} Block;

/* A run of consecutive blocks, as one atomic word.  Zero is none. */
typedef union Extent
{
	uint64 word;
	struct
	{
		uint32 first;
		uint32 count;
	};
} Extent;

/*
 * One cache's filter.  Changing a field needs the lock exclusively, except that
 * writers add to keys and removed_keys without it.  The atomic fields are read
 * with no lock, and so are basis.tag and refused_keys where a stale value does
 * no harm.  The blocks' bits are set and read with no lock.
 */
struct Filter
{
	pg_atomic_uint32
		version;			 /* advances before the active extent is replaced */
	pg_atomic_uint64 tag;	 /* of the active extent; zero if there is none */
	pg_atomic_uint64 active; /* the Extent that readers use */
	pg_atomic_uint64 building; /* the Extent that a worker is filling */

	FilterBasis basis; /* of the latest build that was tried */
	CacheSlot cache;
	pg_atomic_uint64 retry_at; /* earliest time for the next build */
	int64 refused_keys;		   /* if there was no room for them */
	int shrink_delay;		   /* ms; see plan_next_build() */
	pg_atomic_uint64 keys;
	pg_atomic_uint64 removed_keys;
};

/* Advances when filter_find() may answer differently. */
pg_atomic_uint32 *filter_directory_version;

static LWLock *lock;
static Filter *filters; /* by cache number */
static Block *blocks;

Size
filter_memory(void)
{
	return TYPEALIGN_DOWN(sizeof(Block),
						  segment_size() / FILTER_MEMORY_DIVISOR);
}

void
filter_attach(bool create)
{
	lock = segment_take(sizeof(LWLock));
	filter_directory_version = segment_take(sizeof(pg_atomic_uint32));
	filters = segment_take(sizeof(Filter) * registry_capacity());
	blocks = segment_take(filter_memory());
	if (!create)
		return;
	segment_init_lock(lock);
	pg_atomic_init_u32(filter_directory_version, 1);
	memset(filters, 0, sizeof(Filter) * registry_capacity());
}

Filter *
filter_of(CacheSlot cache)
{
	Assert(cache.number < registry_capacity());

	return &filters[cache.number];
}

static inline Extent
read_extent(pg_atomic_uint64 *extent)
{
	return (Extent){.word = pg_atomic_read_u64(extent)};
}

static inline Block *
block_for(Extent extent, uint64 hash)
{
	return &blocks[extent.first + hash_to_range(hash >> 32, extent.count)];
}

/* The block was chosen by the high half of the hash; these use all of it. */
static inline uint64
bit_positions(uint64 hash)
{
	return hash_step(hash, 0);
}

static inline uint64
bit_in_word(uint64 positions, int word)
{
	return UINT64CONST(1) << (positions >> (word * BITS_PER_WORD_LOG2)) % 64;
}

/*
 * Is the key certainly absent?  False unless the filter has this tag.  Takes no
 * lock: the bits count only if the version is unchanged after they are read
 * (invariant 11).
 */
bool
filter_rejects(Filter *filter, uint64 tag, uint64 hash)
{
	uint32 version = pg_atomic_read_u32(&filter->version);
	uint64 positions = bit_positions(hash);
	uint64 missing = 0;
	Block *block;
	Extent extent;

	Assert(tag != 0);

	pg_read_barrier();
	if (pg_atomic_read_u64(&filter->tag) != tag)
		return false;
	pg_read_barrier();
	extent = read_extent(&filter->active);
	block = block_for(extent, hash);
	for (int i = 0; i < BLOCK_WORDS; i++)
		missing |=
			bit_in_word(positions, i) & ~pg_atomic_read_u64(&block->words[i]);
	pg_read_barrier();
	return missing != 0 && pg_atomic_read_u32(&filter->version) == version;
}

/* Returns whether the key is new to the extent. */
static bool
set_bits(Extent extent, uint64 hash)
{
	uint64 positions = bit_positions(hash);
	bool is_new = false;
	Block *block;

	if (extent.count == 0)
		return false;
	block = block_for(extent, hash);
	for (int i = 0; i < BLOCK_WORDS; i++)
	{
		if (pg_atomic_read_u64(&block->words[i]) & bit_in_word(positions, i))
			continue;
		pg_atomic_fetch_or_u64(&block->words[i], bit_in_word(positions, i));
		is_new = true;
	}
	return is_new;
}

/*
 * Add a writer's key, in the order of rule 3 (invariant 12).  Returns whether
 * it was new to the filter.
 */
bool
filter_add(Filter *filter, uint64 hash)
{
	bool is_new = set_bits(read_extent(&filter->building), hash);

	pg_read_barrier();
	return set_bits(read_extent(&filter->active), hash) || is_new;
}

/* Add a key that the build's scan found. */
void
filter_add_scanned(Filter *filter, uint64 hash)
{
	set_bits(read_extent(&filter->building), hash);
}

static Filter *
find_by_name(uint64 name_hash)
{
	Assert(LWLockHeldByMe(lock));

	for (int i = 0; i < registry_numbers_used(); i++)
	{
		if (filters[i].cache.generation != 0 &&
			filters[i].basis.name_hash == name_hash)
			return &filters[i];
	}
	return NULL;
}

/* Read filter_directory_version first, and ask again when it changes. */
Filter *
filter_find(uint64 name_hash)
{
	Filter *filter;

	LWLockAcquire(lock, LW_SHARED);
	filter = find_by_name(name_hash);
	LWLockRelease(lock);
	return filter;
}

/* Stop readers from using the active extent, and free it. */
static void
deactivate(Filter *filter)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));

	pg_atomic_write_u64(&filter->tag, 0);
	pg_atomic_fetch_add_u32(&filter->version, 1);
	pg_atomic_write_u64(&filter->active, 0);
}

/*
 * A writer could not add its key, so neither the active filter nor one being
 * built may be used (invariant 12).
 */
void
filter_disable(Filter *filter)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	deactivate(filter);
	pg_atomic_write_u64(&filter->building, 0);
	LWLockRelease(lock);
}

static inline bool
is_overfull(Extent extent, uint64 keys)
{
	return keys > (uint64) extent.count * KEYS_PER_BLOCK;
}

/* Have so many rows been deleted that a new filter would reject far more? */
static bool
has_shrunk(Filter *filter)
{
	return read_extent(&filter->active).count > 0 &&
		   pg_atomic_read_u64(&filter->removed_keys) >
			   pg_atomic_read_u64(&filter->keys) / 2 + MIN_REMOVED_KEYS;
}

static void
request_build(Filter *filter)
{
	jobs_request(filter->cache, JOB_FILTER,
				 (TimestampTz) pg_atomic_read_u64(&filter->retry_at));
}

/* Is there a filter with this tag that needs no rebuilding? */
bool
filter_is_good(CacheSlot cache, uint64 tag)
{
	Filter *filter = filter_of(cache);

	return tag != 0 && pg_atomic_read_u64(&filter->tag) == tag &&
		   !has_shrunk(filter);
}

/*
 * Count a transaction's added and removed keys, and ask for a new build if the
 * filter no longer fits.  Cannot fail, so it is safe as a transaction ends.
 */
void
filter_count_changes(Filter *filter, int64 added, int64 removed)
{
	uint64 keys = pg_atomic_add_fetch_u64(&filter->keys, added);
	Extent active = read_extent(&filter->active);

	if (removed > 0)
		pg_atomic_fetch_add_u64(&filter->removed_keys, removed);
	if (active.count > 0 && is_overfull(active, keys))
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		deactivate(filter);
		LWLockRelease(lock);
		jobs_request(filter->cache, JOB_FILTER, 0);
	}
	else if (has_shrunk(filter))
		request_build(filter);
}

/* A reader wants a filter with this tag: have one built if there is none. */
void
filter_demand(CacheSlot cache, uint64 tag)
{
	Filter *filter = filter_of(cache);

	if (likely(pg_atomic_read_u64(&filter->tag) == tag) ||
		read_extent(&filter->building).count > 0)
		return;
	jobs_request(cache, JOB_FILTER,
				 filter->basis.tag == tag || filter->refused_keys == 0 ?
					 (TimestampTz) pg_atomic_read_u64(&filter->retry_at) :
					 0);
}

/* Has the source had DDL since the build began? */
static bool
is_outdated(const Filter *filter)
{
	Assert(LWLockHeldByMe(lock));

	return filter->cache.generation != 0 &&
		   pg_atomic_read_u64(filter->basis.source_word) !=
			   filter->basis.source_stamp;
}

bool
filter_is_ready(CacheSlot cache)
{
	Filter *filter = filter_of(cache);
	bool is_ready;

	LWLockAcquire(lock, LW_SHARED);
	is_ready = pg_atomic_read_u64(&filter->tag) == filter->basis.tag &&
			   read_extent(&filter->active).count > 0 && !is_outdated(filter);
	LWLockRelease(lock);
	return is_ready;
}

/* The size of a table that there was no room for, or zero. */
int64
filter_refused_keys(CacheSlot cache)
{
	return filter_of(cache)->refused_keys;
}

/* Free the filters that DDL has made useless, and have them built again. */
void
filter_request_outdated(void)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	for (int i = 0; i < registry_numbers_used(); i++)
	{
		if (read_extent(&filters[i].active).count > 0 &&
			is_outdated(&filters[i]))
		{
			deactivate(&filters[i]);
			jobs_request(filters[i].cache, JOB_FILTER, 0);
		}
	}
	LWLockRelease(lock);
}

static int
compare_extents(const void *a, const void *b)
{
	uint32 left = ((const Extent *) a)->first;
	uint32 right = ((const Extent *) b)->first;

	return (left > right) - (left < right);
}

/* All extents in use, in order, and an empty one at the end. */
static Extent *
list_extents(int *count)
{
	Extent *extents = palloc(sizeof(Extent) * (2 * registry_capacity() + 1));

	Assert(LWLockHeldByMe(lock));

	*count = 0;
	for (int i = 0; i < registry_numbers_used(); i++)
	{
		extents[*count] = read_extent(&filters[i].active);
		*count += extents[*count].count > 0;
		extents[*count] = read_extent(&filters[i].building);
		*count += extents[*count].count > 0;
	}
	qsort(extents, *count, sizeof(Extent), compare_extents);
	extents[(*count)++] = (Extent){.first = filter_memory() / sizeof(Block)};
	return extents;
}

Size
filter_memory_used(void)
{
	Size used = 0;
	Extent *extents;
	int count;

	LWLockAcquire(lock, LW_SHARED);
	extents = list_extents(&count);
	LWLockRelease(lock);
	for (int i = 0; i < count; i++)
		used += sizeof(Block) * extents[i].count;
	return used;
}

/* The first gap that is large enough, or an empty extent. */
static Extent
find_space(int64 keys)
{
	int count;
	Extent *extents = list_extents(&count);

	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));

	for (Size i = 0; i < lengthof(headrooms); i++)
	{
		double wanted =
			Max((double) keys * headrooms[i] / KEYS_PER_BLOCK + 1, MIN_BLOCKS);
		uint32 gap = 0;

		for (int j = 0; j < count;
			 gap = extents[j].first + extents[j].count, j++)
		{
			if (extents[j].first - gap >= wanted)
				return (Extent){.first = gap, .count = (uint32) wanted};
		}
	}
	return (Extent){0};
}

static void
retry_in(Filter *filter, int milliseconds)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));

	pg_atomic_write_u64(
		&filter->retry_at,
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds));
}

/* Find space for a build, giving up the active filter if need be. */
static Extent
reserve(Filter *filter, CacheSlot cache, const FilterBasis *basis, int64 keys)
{
	Filter *same_name = find_by_name(basis->name_hash);
	Extent extent = {0};

	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));

	if (pg_atomic_read_u64(&filter->tag) != basis->tag)
		deactivate(filter);
	pg_atomic_write_u64(&filter->building, 0);
	retry_in(filter, RETRY_AFTER_REFUSAL_MS);

	/* Writers would find only one of two caches with the same name. */
	if (same_name && same_name != filter)
		return extent;
	filter->basis = *basis;
	filter->cache = cache;
	pg_atomic_fetch_add_u32(filter_directory_version, 1);

	extent = find_space(keys);
	if (extent.count == 0)
	{
		deactivate(filter);
		extent = find_space(keys);
	}
	filter->refused_keys = extent.count == 0 ? Max(keys, 1) : 0;
	return extent;
}

/*
 * Publish an empty filter for about this many keys, before the scan (rule 2).
 * Returns false if there is no room.
 */
bool
filter_begin(CacheSlot cache, const FilterBasis *basis, int64 keys)
{
	Filter *filter = filter_of(cache);
	Extent extent = {0};

	Assert(basis->tag != 0);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (registry_is_current(cache))
		extent = reserve(filter, cache, basis, keys);
	if (extent.count > 0)
	{
		Assert(sizeof(Block) * ((Size) extent.first + extent.count) <=
			   filter_memory());
		memset(&blocks[extent.first], 0, sizeof(Block) * extent.count);
		pg_atomic_write_u64(&filter->keys, 0);
		pg_atomic_write_u64(&filter->removed_keys, 0);
		pg_atomic_exchange_u64(&filter->building, extent.word);
	}
	LWLockRelease(lock);
	return extent.count > 0;
}

/*
 * A build includes deleted rows that some snapshot can still see.  If it found
 * many, schedule another, with exponential backoff.
 */
static void
plan_next_build(Filter *filter)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));

	if (!has_shrunk(filter))
		filter->shrink_delay = 0;
	else
		filter->shrink_delay =
			Min(Max(filter->shrink_delay * 2, RETRY_AFTER_FAILURE_MS),
				MAX_SHRINK_DELAY_MS);
	retry_in(filter, filter->shrink_delay);
	if (filter->shrink_delay > 0)
		request_build(filter);
}

/*
 * Put the new filter to use, given how many keys the scan found, and how many
 * of those only other snapshots can see.  Returns false if it came out much too
 * small or too large for them.
 */
bool
filter_finish(CacheSlot cache, int64 keys, int64 unseen_keys)
{
	Filter *filter = filter_of(cache);
	bool fits = true;
	Extent extent;

	Assert(unseen_keys >= 0 && unseen_keys <= keys);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	extent = read_extent(&filter->building);
	if (registry_is_current(cache) && extent.count > 0)
		fits = !is_overfull(extent, keys) &&
			   (extent.count == MIN_BLOCKS || is_overfull(extent, keys * 8));
	if (registry_is_current(cache) && extent.count > 0 && fits)
	{
		pg_atomic_fetch_add_u64(&filter->keys, keys);
		pg_atomic_fetch_add_u64(&filter->removed_keys, unseen_keys);
		deactivate(filter);
		pg_atomic_exchange_u64(&filter->active, extent.word);
		pg_atomic_exchange_u64(&filter->building, 0);
		pg_atomic_write_u64(&filter->tag, filter->basis.tag);
		plan_next_build(filter);
	}
	LWLockRelease(lock);
	return fits;
}

/* Call when a build ends, in whatever way. */
void
filter_abandon(CacheSlot cache)
{
	Filter *filter = filter_of(cache);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (registry_is_current(cache) && read_extent(&filter->building).count > 0)
	{
		pg_atomic_write_u64(&filter->building, 0);
		retry_in(filter, RETRY_AFTER_FAILURE_MS);
	}
	LWLockRelease(lock);
}

/* The cache has been retired, or no longer wants a filter. */
void
filter_release(CacheSlot cache)
{
	Filter *filter = filter_of(cache);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	deactivate(filter);
	pg_atomic_write_u64(&filter->building, 0);
	pg_atomic_write_u64(&filter->retry_at, 0);
	filter->cache = (CacheSlot){0};
	filter->refused_keys = 0;
	pg_atomic_fetch_add_u32(filter_directory_version, 1);
	LWLockRelease(lock);
}
