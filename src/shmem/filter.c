/*
 * filter.c
 *		Bloom filters of the keys that tables hold.
 *
 * A key sets one bit in each word of one cache line.  A filter holds the key of
 * every row version that any snapshot can see, so "absent" needs no snapshot:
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
 * space, which rules out FreePageManager.  The lock guards all but the bits.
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

/* A run of blocks, as one atomic word.  Zero is none. */
typedef union Span
{
	uint64 word;
	struct
	{
		uint32 first;
		uint32 count;
	};
} Span;

struct Filter
{
	pg_atomic_uint32 version; /* advances before the active span is replaced */
	pg_atomic_uint64 tag;	  /* of the active span; zero if there is none */
	pg_atomic_uint64 active;
	pg_atomic_uint64 building;

	FilterBasis basis; /* of the latest build that was tried */
	CacheSlot cache;
	pg_atomic_uint64 retry_at;
	int64 refused_keys; /* if there was no room for them */
	int shrink_delay;	/* ms */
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
	return &filters[cache.number];
}

static inline Span
read_span(pg_atomic_uint64 *span)
{
	return (Span){.word = pg_atomic_read_u64(span)};
}

static inline Block *
block_for(Span span, uint64 hash)
{
	return &blocks[span.first + hash_to_range(hash >> 32, span.count)];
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

/* Is the key certainly absent?  False unless the filter has this tag. */
bool
filter_rejects(Filter *filter, uint64 tag, uint64 hash)
{
	uint32 version = pg_atomic_read_u32(&filter->version);
	uint64 positions = bit_positions(hash);
	uint64 missing = 0;
	Block *block;
	Span span;

	pg_read_barrier();
	if (pg_atomic_read_u64(&filter->tag) != tag)
		return false;
	pg_read_barrier();
	span = read_span(&filter->active);
	block = block_for(span, hash);
	for (int i = 0; i < BLOCK_WORDS; i++)
		missing |=
			bit_in_word(positions, i) & ~pg_atomic_read_u64(&block->words[i]);
	pg_read_barrier();
	return missing != 0 && pg_atomic_read_u32(&filter->version) == version;
}

/* Returns whether the key is new to the span. */
static bool
set_bits(Span span, uint64 hash)
{
	uint64 positions = bit_positions(hash);
	bool is_new = false;
	Block *block;

	if (span.count == 0)
		return false;
	block = block_for(span, hash);
	for (int i = 0; i < BLOCK_WORDS; i++)
	{
		if (pg_atomic_read_u64(&block->words[i]) & bit_in_word(positions, i))
			continue;
		pg_atomic_fetch_or_u64(&block->words[i], bit_in_word(positions, i));
		is_new = true;
	}
	return is_new;
}

/* Returns whether the key takes up room that it did not before. */
bool
filter_add(Filter *filter, uint64 hash)
{
	bool is_new = set_bits(read_span(&filter->building), hash);

	pg_read_barrier();
	return set_bits(read_span(&filter->active), hash) || is_new;
}

void
filter_add_scanned(Filter *filter, uint64 hash)
{
	set_bits(read_span(&filter->building), hash);
}

/* Needs the lock. */
static Filter *
find_by_name(uint64 seed)
{
	for (int i = 0; i < registry_numbers_used(); i++)
	{
		if (filters[i].cache.generation != 0 && filters[i].basis.seed == seed)
			return &filters[i];
	}
	return NULL;
}

/* Read filter_directory_version first, and ask again when it changes. */
Filter *
filter_find(uint64 seed)
{
	Filter *filter;

	LWLockAcquire(lock, LW_SHARED);
	filter = find_by_name(seed);
	LWLockRelease(lock);
	return filter;
}

/* Needs the lock exclusively. */
static void
deactivate(Filter *filter)
{
	pg_atomic_write_u64(&filter->tag, 0);
	pg_atomic_fetch_add_u32(&filter->version, 1);
	pg_atomic_write_u64(&filter->active, 0);
}

/* A writer could not add its key.  A build under way comes to nothing too. */
void
filter_disable(Filter *filter)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	deactivate(filter);
	pg_atomic_write_u64(&filter->building, 0);
	LWLockRelease(lock);
}

static inline bool
is_overfull(Span span, uint64 keys)
{
	return keys > (uint64) span.count * KEYS_PER_BLOCK;
}

/* Have so many rows been deleted that a new filter would reject far more? */
static bool
has_shrunk(Filter *filter)
{
	return read_span(&filter->active).count > 0 &&
		   pg_atomic_read_u64(&filter->removed_keys) >
			   pg_atomic_read_u64(&filter->keys) / 2 + MIN_REMOVED_KEYS;
}

static void
request_build(Filter *filter)
{
	jobs_request(filter->cache, JOB_FILTER,
				 (TimestampTz) pg_atomic_read_u64(&filter->retry_at));
}

/* Is there no need to build one with this tag? */
bool
filter_is_good(CacheSlot cache, uint64 tag)
{
	Filter *filter = filter_of(cache);

	return tag != 0 && pg_atomic_read_u64(&filter->tag) == tag &&
		   !has_shrunk(filter);
}

/* Cannot fail, so it is safe as a transaction ends. */
void
filter_count_changes(Filter *filter, int64 added, int64 removed)
{
	uint64 keys = pg_atomic_add_fetch_u64(&filter->keys, added);
	Span active = read_span(&filter->active);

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
		read_span(&filter->building).count > 0)
		return;
	jobs_request(cache, JOB_FILTER,
				 filter->basis.tag == tag || filter->refused_keys == 0 ?
					 (TimestampTz) pg_atomic_read_u64(&filter->retry_at) :
					 0);
}

/* Needs the lock. */
static bool
is_outdated(const Filter *filter)
{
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
			   read_span(&filter->active).count > 0 && !is_outdated(filter);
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
		if (read_span(&filters[i].active).count > 0 && is_outdated(&filters[i]))
		{
			deactivate(&filters[i]);
			jobs_request(filters[i].cache, JOB_FILTER, 0);
		}
	}
	LWLockRelease(lock);
}

static int
compare_spans(const void *a, const void *b)
{
	uint32 left = ((const Span *) a)->first;
	uint32 right = ((const Span *) b)->first;

	return (left > right) - (left < right);
}

/* All spans in use, in order, and an empty one at the end.  Needs the lock. */
static Span *
list_spans(int *count)
{
	Span *spans = palloc(sizeof(Span) * (2 * registry_capacity() + 1));

	*count = 0;
	for (int i = 0; i < registry_numbers_used(); i++)
	{
		spans[*count] = read_span(&filters[i].active);
		*count += spans[*count].count > 0;
		spans[*count] = read_span(&filters[i].building);
		*count += spans[*count].count > 0;
	}
	qsort(spans, *count, sizeof(Span), compare_spans);
	spans[(*count)++] = (Span){.first = filter_memory() / sizeof(Block)};
	return spans;
}

Size
filter_memory_used(void)
{
	Size used = 0;
	Span *spans;
	int count;

	LWLockAcquire(lock, LW_SHARED);
	spans = list_spans(&count);
	LWLockRelease(lock);
	for (int i = 0; i < count; i++)
		used += sizeof(Block) * spans[i].count;
	return used;
}

/* Needs the lock. */
static Span
find_space(int64 keys)
{
	int count;
	Span *spans = list_spans(&count);

	for (Size i = 0; i < lengthof(headrooms); i++)
	{
		double wanted =
			Max((double) keys * headrooms[i] / KEYS_PER_BLOCK + 1, MIN_BLOCKS);
		uint32 gap = 0;

		for (int j = 0; j < count; gap = spans[j].first + spans[j].count, j++)
		{
			if (spans[j].first - gap >= wanted)
				return (Span){.first = gap, .count = (uint32) wanted};
		}
	}
	return (Span){0};
}

static void
retry_in(Filter *filter, int milliseconds)
{
	pg_atomic_write_u64(
		&filter->retry_at,
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds));
}

static Span
reserve(Filter *filter, CacheSlot cache, const FilterBasis *basis, int64 keys)
{
	Filter *namesake = find_by_name(basis->seed);
	Span span = {0};

	if (pg_atomic_read_u64(&filter->tag) != basis->tag)
		deactivate(filter);
	pg_atomic_write_u64(&filter->building, 0);
	retry_in(filter, RETRY_AFTER_REFUSAL_MS);

	/* Writers would find only one of two caches with the same name. */
	if (namesake && namesake != filter)
		return span;
	filter->basis = *basis;
	filter->cache = cache;
	pg_atomic_fetch_add_u32(filter_directory_version, 1);

	span = find_space(keys);
	if (span.count == 0)
	{
		deactivate(filter);
		span = find_space(keys);
	}
	filter->refused_keys = span.count == 0 ? Max(keys, 1) : 0;
	return span;
}

/*
 * Publish an empty filter for about this many keys.  False if there is no room.
 */
bool
filter_begin(CacheSlot cache, const FilterBasis *basis, int64 keys)
{
	Filter *filter = filter_of(cache);
	Span span = {0};

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (registry_is_current(cache))
		span = reserve(filter, cache, basis, keys);
	if (span.count > 0)
	{
		memset(&blocks[span.first], 0, sizeof(Block) * span.count);
		pg_atomic_write_u64(&filter->keys, 0);
		pg_atomic_write_u64(&filter->removed_keys, 0);
		pg_atomic_exchange_u64(&filter->building, span.word);
	}
	LWLockRelease(lock);
	return span.count > 0;
}

/* Deleted rows stay while a snapshot can see them, so try again, ever later. */
static void
plan_next_build(Filter *filter)
{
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
	Span span;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	span = read_span(&filter->building);
	if (registry_is_current(cache) && span.count > 0)
		fits = !is_overfull(span, keys) &&
			   (span.count == MIN_BLOCKS || is_overfull(span, keys * 8));
	if (registry_is_current(cache) && span.count > 0 && fits)
	{
		pg_atomic_fetch_add_u64(&filter->keys, keys);
		pg_atomic_fetch_add_u64(&filter->removed_keys, unseen_keys);
		deactivate(filter);
		pg_atomic_exchange_u64(&filter->active, span.word);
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
	if (registry_is_current(cache) && read_span(&filter->building).count > 0)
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
