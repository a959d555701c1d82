/*
 * lruk.c
 *		The eviction policy of a store partition.
 *
 * Textbook LRU-K evicts a new entry before it can get a second reference, and
 * loses to plain LRU on real traces.  Here new entries first pass through a
 * FIFO whose length adapts (the first level), and only then are ranked by LRU-K
 * (the second level).  Evicted keys keep their history for a while.
 *
 * The clock ticks with misses, and skips zero.  A history is the 16-bit ticks
 * of a key's last four references, the latest in the low bits and zero for
 * none.  The FIFOs hold hashes, since slots move; a hash whose entry has been
 * removed is skipped when it reaches the head.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "settings.h"
#include "shmem/lruk.h"
#include "shmem/segment.h"

#define TICKS_PER_CAPACITY 64

/* Second-level entries compared for one eviction. */
#define SAMPLE_SIZE 16

/* How far to look for a full sample, once there is any candidate. */
#define MAX_SAMPLE_STEPS (SAMPLE_SIZE * 16)

/* The FIFO's share of the capacity, and the entries it changes by at a time. */
#define FIFO_SHARE_INITIAL 0.10
#define FIFO_SHARE_MIN 0.01
#define FIFO_SHARE_MAX 0.50
#define FIFO_STEP 2.0

/* A key counts as just evicted for about capacity / 20 further evictions. */
#define JUST_EVICTED_DIVISOR 20

/* Negative entries may be a tenth of all. */
#define NEGATIVES_DIVISOR 10

/*
 * An evicted key is remembered in 64 bits: a fingerprint, and its last three
 * ticks.  The reference that brings it back would push out the fourth anyway.
 */
#define EVICTED_PER_ENTRY 4
#define BUCKET_WAYS 8
#define FINGERPRINT_SHIFT (3 * TICK_BITS)
#define TICKS_MASK ((UINT64CONST(1) << FINGERPRINT_SHIFT) - 1)

typedef struct RingState
{
	uint32 head;
	uint32 length;
} RingState;

typedef struct PolicyState
{
	uint32 capacity; /* entries that fit, at their present sizes */
	uint32 misses_this_tick;
	double fifo_share;
	uint32 runner_up; /* hash of the second choice of the last eviction */
	RingState newcomers;
	RingState negatives;
} PolicyState;

/* The two best choices for eviction so far. */
typedef struct Candidates
{
	Slot *slots[2];
	uint32 ranks[2];
} Candidates;

static void
ring_attach(Ring *ring, RingState *state, uint32 size)
{
	ring->hashes = segment_take(sizeof(uint32) * size);
	ring->size = size;
	ring->state = state;
}

static void
ring_drop_head(const Ring *ring)
{
	Assert(ring->state->length > 0);

	ring->state->head = (ring->state->head + 1) % ring->size;
	ring->state->length--;
}

static Slot *
find_slot(const Policy *policy, uint32 hash, Level level)
{
	SlotProbe probe = slots_probe(policy->table, hash);
	Slot *slot;
	Link link;

	while ((slot = slots_next(policy->table, &probe, &link)) != NULL)
	{
		if (link.level == level)
			break;
	}
	return slot;
}

/* The oldest entry that is still in a FIFO; it stays at the head. */
static Slot *
ring_oldest(const Policy *policy, const Ring *ring, Level level)
{
	for (; ring->state->length > 0; ring_drop_head(ring))
	{
		Slot *slot = find_slot(policy, ring->hashes[ring->state->head], level);

		if (slot)
			return slot;
	}
	return NULL;
}

static Slot *
pop_newcomer(const Policy *policy)
{
	Slot *slot = ring_oldest(policy, &policy->newcomers, LEVEL_FIRST);

	if (slot)
		ring_drop_head(&policy->newcomers);
	return slot;
}

static void
promote(Slot *slot)
{
	Link link = slot_link(slot);

	Assert(link.level == LEVEL_FIRST);

	link.level = LEVEL_SECOND;
	pg_atomic_write_u64(&slot->link, link.word);
}

static bool
newcomers_full(const Policy *policy)
{
	PolicyState *state = policy->state;

	return state->newcomers.length >= state->capacity * state->fifo_share;
}

static inline uint16
current_tick(const Policy *policy)
{
	return (uint16) pg_atomic_read_u32(policy->clock);
}

/* The slot table uses a hash's high bits; spread them all before reuse. */
static inline uint64
rehash(uint32 hash)
{
	return hash_step(0, hash);
}

static inline uint16
fingerprint(uint64 rehashed)
{
	return Max((uint16) rehashed, 1);
}

static uint64 *
evicted_bucket(const Policy *policy, uint64 rehashed)
{
	return &policy->evicted[(Size) BUCKET_WAYS *
							hash_to_range(rehashed >> 32,
										  policy->evicted_buckets)];
}

static uint16 *
just_evicted_cell(const Policy *policy, Level level, uint64 rehashed)
{
	uint32 cells = policy->state->capacity / JUST_EVICTED_DIVISOR + 1;

	Assert(level <= LEVEL_SECOND && cells <= policy->just_evicted_size);

	return &policy->just_evicted[level][hash_to_range(rehashed >> 32, cells)];
}

/* Remove a key from the table of evicted keys; returns its history or zero. */
static uint64
take_history(const Policy *policy, uint32 hash)
{
	uint64 rehashed = rehash(hash);
	uint64 *bucket = evicted_bucket(policy, rehashed);

	for (int way = 0; way < BUCKET_WAYS; way++)
	{
		uint64 word = bucket[way];

		if (word >> FINGERPRINT_SHIFT == fingerprint(rehashed))
		{
			memmove(&bucket[way], &bucket[way + 1],
					sizeof(uint64) * (BUCKET_WAYS - 1 - way));
			bucket[BUCKET_WAYS - 1] = 0;
			return word & TICKS_MASK;
		}
	}
	return 0;
}

/* A bucket is in order of arrival, and its oldest key falls off the end. */
static void
put_history(const Policy *policy, uint32 hash, uint64 history)
{
	uint64 rehashed = rehash(hash);
	uint64 *bucket = evicted_bucket(policy, rehashed);

	memmove(&bucket[1], &bucket[0], sizeof(uint64) * (BUCKET_WAYS - 1));
	bucket[0] = (uint64) fingerprint(rehashed) << FINGERPRINT_SHIFT |
				(history & TICKS_MASK);
}

static inline int
count_references(uint64 history, int limit)
{
	int count = 0;

	while (count < limit && (uint16) (history >> (count * TICK_BITS)) != 0)
		count++;
	return count;
}

/*
 * Rank an entry for eviction, and keep it if it is among the best two.  The
 * highest rank is evicted: the fewest references, then the oldest K-th one.
 *
 * While every lookup hits, the clock stands still and all reads of an entry
 * count as one reference.  So an entry that was read K times counts half a
 * reference more, or a scan would evict it.
 */
static inline void
consider_victim(Candidates *best, Slot *slot, uint16 now, uint32 age_factor)
{
	uint64 history = pg_atomic_read_u64(&slot->history);
	int count = Max(count_references(history, cachethru_k), 1);
	uint16 age = now - (uint16) (history >> ((count - 1) * TICK_BITS));
	bool has_k_reads =
		count < cachethru_k && slot_link(slot).reads >= cachethru_k;
	uint32 rank = ((uint32) (2 * (MAX_K + 1 - count) - has_k_reads) << 24) +
				  age * age_factor;

	Assert(slot_link(slot).chunk != 0 && slot_link(slot).level <= LEVEL_SECOND);
	Assert(now != 0);

	if (rank > best->ranks[0])
		*best = (Candidates){{slot, best->slots[0]}, {rank, best->ranks[0]}};
	else if (rank > best->ranks[1] && slot != best->slots[0])
	{
		best->slots[1] = slot;
		best->ranks[1] = rank;
	}
}

/* Consider the last eviction's second choice, and a random run of slots. */
static void
sample_second_level(const Policy *policy, Candidates *best)
{
	const SlotTable *table = policy->table;
	uint32 size = pg_atomic_read_u32(table->size);
	uint32 position =
		hash_to_range(pg_prng_uint32(&pg_global_prng_state), size);
	uint16 now = current_tick(policy);
	Slot *runner_up = find_slot(policy, policy->state->runner_up, LEVEL_SECOND);
	int sampled = 0;

	if (runner_up)
		consider_victim(best, runner_up, now, 1);
	for (uint32 step = 0; step < size && sampled < SAMPLE_SIZE; step++)
	{
		Slot *slot = &table->slots[position];

		if (slot_link(slot).level == LEVEL_SECOND)
		{
			consider_victim(best, slot, now, 1);
			sampled++;
		}
		if (step >= MAX_SAMPLE_STEPS && sampled > 0)
			break;
		if (++position == size)
			position = 0;
	}
}

void
lruk_attach(Policy *policy, const SlotTable *table, uint32 max_entries,
			Size history_budget, bool create)
{
	Size evicted = Min((Size) max_entries * EVICTED_PER_ENTRY,
					   history_budget / sizeof(uint64));
	Size evicted_size;
	Size just_evicted_size;

	policy->table = table;
	policy->evicted_buckets = Max(evicted / BUCKET_WAYS, 1);
	policy->just_evicted_size = max_entries / JUST_EVICTED_DIVISOR + 1;
	evicted_size = sizeof(uint64) * BUCKET_WAYS * policy->evicted_buckets;
	just_evicted_size = sizeof(uint16) * policy->just_evicted_size;

	policy->clock = segment_take(sizeof(pg_atomic_uint32));
	policy->state = segment_take(sizeof(PolicyState));
	policy->evicted = segment_take(evicted_size);
	policy->just_evicted[LEVEL_FIRST] = segment_take(just_evicted_size);
	policy->just_evicted[LEVEL_SECOND] = segment_take(just_evicted_size);
	ring_attach(&policy->newcomers, &policy->state->newcomers,
				(uint32) (max_entries * FIFO_SHARE_MAX) + 2);
	ring_attach(&policy->negatives, &policy->state->negatives,
				max_entries / NEGATIVES_DIVISOR);
	if (!create)
		return;

	pg_atomic_init_u32(policy->clock, 1);
	*policy->state = (PolicyState){.capacity = max_entries,
								   .fifo_share = FIFO_SHARE_INITIAL};
	memset(policy->evicted, 0, evicted_size);
	memset(policy->just_evicted[LEVEL_FIRST], 0, just_evicted_size);
	memset(policy->just_evicted[LEVEL_SECOND], 0, just_evicted_size);
}

Size
lruk_memory(const Policy *policy)
{
	return sizeof(uint64) * BUCKET_WAYS * policy->evicted_buckets +
		   sizeof(uint16) * 2 * policy->just_evicted_size +
		   sizeof(uint32) * (policy->newcomers.size + policy->negatives.size);
}

/* At most the max_entries given to lruk_attach(). */
void
lruk_set_capacity(const Policy *policy, uint32 capacity)
{
	PolicyState *state = policy->state;

	Assert(capacity / JUST_EVICTED_DIVISOR < policy->just_evicted_size);

	/* Following every small drift would keep scrambling just_evicted. */
	if (Max(capacity, state->capacity) - Min(capacity, state->capacity) >
		state->capacity / 8)
		state->capacity = Max(capacity, 1);
}

/*
 * Has the key been requested admit_after times, this request included?  If not,
 * the request is added to its history.
 */
bool
lruk_admits(const Policy *policy, uint32 hash, int admit_after)
{
	uint64 history = take_history(policy, hash);
	bool admitted = count_references(history, MAX_K) + 1 >= admit_after;

	if (!admitted)
		history = history << TICK_BITS | current_tick(policy);
	put_history(policy, hash, history);
	return admitted;
}

/* A key is about to be stored: returns the history that it starts with. */
uint64
lruk_note_miss(const Policy *policy, uint32 hash)
{
	PolicyState *state = policy->state;
	uint64 rehashed = rehash(hash);

	if (++state->misses_this_tick >= state->capacity / TICKS_PER_CAPACITY)
	{
		state->misses_this_tick = 0;
		pg_atomic_write_u32(policy->clock,
							current_tick(policy) % PG_UINT16_MAX + 1);
	}

	/* If this key was only just evicted, enlarge the level that evicted it. */
	for (Level level = LEVEL_FIRST; level <= LEVEL_SECOND; level++)
	{
		uint16 *cell = just_evicted_cell(policy, level, rehashed);
		double step = level == LEVEL_FIRST ? FIFO_STEP : -FIFO_STEP;

		if (*cell != fingerprint(rehashed))
			continue;
		*cell = 0;
		state->fifo_share += step / state->capacity;
		state->fifo_share =
			Min(Max(state->fifo_share, FIFO_SHARE_MIN), FIFO_SHARE_MAX);
	}

	return take_history(policy, hash) << TICK_BITS | current_tick(policy);
}

/*
 * Queue a new entry.  For a negative one, lruk_negatives_full() must be false.
 */
void
lruk_enqueue(const Policy *policy, uint32 hash, Level level)
{
	const Ring *ring =
		level == LEVEL_NEGATIVE ? &policy->negatives : &policy->newcomers;
	RingState *state = ring->state;

	Assert(level == LEVEL_FIRST || level == LEVEL_NEGATIVE);

	/* While nothing needs evicting, the oldest are promoted unconditionally. */
	while (level == LEVEL_FIRST && newcomers_full(policy))
	{
		Slot *slot = pop_newcomer(policy);

		if (slot)
			promote(slot);
	}
	Assert(state->length < ring->size);
	ring->hashes[(state->head + state->length++) % ring->size] = hash;
}

bool
lruk_negatives_full(const Policy *policy)
{
	return policy->state->negatives.length == policy->negatives.size;
}

Slot *
lruk_oldest_negative(const Policy *policy)
{
	return ring_oldest(policy, &policy->negatives, LEVEL_NEGATIVE);
}

/*
 * The caller must remove the victim.  Returns NULL if only negative and pinned
 * entries remain.
 */
Slot *
lruk_choose_victim(const Policy *policy)
{
	Candidates best = {0};
	Slot *newcomer = NULL;

	sample_second_level(policy, &best);
	if (newcomers_full(policy) || !best.slots[0])
		newcomer = pop_newcomer(policy);

	if (newcomer)
	{
		/* Count its age double, or a cyclic scan would flush the cache. */
		consider_victim(&best, newcomer, current_tick(policy), 2);
		if (best.slots[0] != newcomer)
			promote(newcomer);
	}
	if (best.slots[1])
		policy->state->runner_up = slot_link(best.slots[1]).hash;
	return best.slots[0];
}

/* Keep the history of an entry that is about to be removed. */
void
lruk_remember(const Policy *policy, Slot *slot)
{
	Link link = slot_link(slot);
	uint64 rehashed = rehash(link.hash);

	Assert(link.chunk != 0);

	/* A flood of absent keys must not push real ones out of the history. */
	if (link.level > LEVEL_SECOND)
		return;
	*just_evicted_cell(policy, link.level, rehashed) = fingerprint(rehashed);
	put_history(policy, link.hash, pg_atomic_read_u64(&slot->history));
}
