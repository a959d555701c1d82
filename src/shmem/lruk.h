/*
 * lruk.h
 *		The eviction policy of a store partition.
 *
 * The partition's lock, held exclusively, guards all shared state here.  Only
 * lruk_touch() runs without it: it reads the clock, and writes one slot.
 */
#ifndef CACHETHRU_LRUK_H
#define CACHETHRU_LRUK_H

#include "settings.h"
#include "shmem/slots.h"

#define TICK_BITS 16

/* References closer than this are one burst, and count once. */
#define CORRELATED_TICKS 2

/* A FIFO of key hashes, in a circular buffer. */
typedef struct Ring
{
	uint32 *hashes;
	uint32 size;
	struct RingState *state;
} Ring;

/* A backend's pointers to one partition's policy. */
typedef struct Policy
{
	const SlotTable *table;
	pg_atomic_uint32 *clock; /* on a cache line of its own */
	struct PolicyState *state;
	uint64 *evicted; /* hash table of evicted keys' histories */
	uint32 evicted_buckets;
	uint16 *just_evicted[2]; /* by level: fingerprints of the latest victims */
	uint32 just_evicted_size;
	Ring newcomers;
	Ring negatives;
} Policy;

extern void lruk_attach(Policy *policy, const SlotTable *table,
						uint32 max_entries, Size history_budget, bool create);
extern Size lruk_memory(const Policy *policy);
extern void lruk_set_capacity(const Policy *policy, uint32 capacity);
extern bool lruk_admits(const Policy *policy, uint32 hash, int admit_after);
extern uint64 lruk_note_miss(const Policy *policy, uint32 hash);
extern void lruk_enqueue(const Policy *policy, uint32 hash, Level level);
extern bool lruk_negatives_full(const Policy *policy);
extern Slot *lruk_oldest_negative(const Policy *policy);
extern Slot *lruk_choose_victim(const Policy *policy);
extern void lruk_remember(const Policy *policy, Slot *slot);

/*
 * A history with a reference now added, unless the last was in the same burst.
 */
static inline uint64
lruk_with_reference(const Policy *policy, uint64 history)
{
	uint16 now = (uint16) pg_atomic_read_u32(policy->clock);

	if ((uint16) (now - (uint16) history) < CORRELATED_TICKS)
		return history;
	return history << TICK_BITS | now;
}

/*
 * Record a hit.  Most write nothing, so a hot key's cache line stays shared.
 * If the slot has been reused meanwhile, another entry gets this history, which
 * affects only the order of eviction.
 */
static inline void
lruk_touch(const Policy *policy, Slot *slot, Link link)
{
	uint64 history = pg_atomic_read_u64(&slot->history);
	uint64 updated = lruk_with_reference(policy, history);

	if (updated != history)
		pg_atomic_write_u64(&slot->history, updated);

	/* This fails, as it must, if the slot now holds something else. */
	if (unlikely(link.reads < cachethru_k))
	{
		Link counted = link;

		counted.reads++;
		pg_atomic_compare_exchange_u64(&slot->link, &link.word, counted.word);
	}
}

#endif
