/*
 * slots.h
 *		The index of a store partition: a hash table that readers probe with
 *		no lock.
 *
 * Changes need the partition's lock exclusively; the inline functions here need
 * none.  A reader may miss a slot that is being moved, and then has to probe
 * again; it never finds a slot that was removed before it started.
 */
#ifndef CACHETHRU_SLOTS_H
#define CACHETHRU_SLOTS_H

#include "port/atomics.h"

#include "shmem/arena.h"
#include "shmem/hash.h"

/* Which part of the eviction policy an entry is in; see lruk.c. */
typedef enum Level
{
	LEVEL_FIRST,	/* new, and waiting in the FIFO */
	LEVEL_SECOND,	/* ranked by LRU-K */
	LEVEL_NEGATIVE, /* "no such key", in a FIFO of its own */
	LEVEL_PINNED	/* never evicted */
} Level;

/*
 * Where a slot's entry is and how it stands for eviction, as one atomic word.
 * An empty slot is zero.
 */
typedef union Link
{
	uint64 word;
	struct
	{
		uint64 chunk : ARENA_CHUNK_BITS;
		uint64 level : 2;
		uint64 reads : 3; /* since it was loaded, up to K */
		uint64 hash : 32;
	};
} Link;

/* Readers update link.reads and the history with no lock; see lruk_touch(). */
typedef struct Slot
{
	pg_atomic_uint64 link;

	/*
	 * The times of the entry's last references.  They are here and not in the
	 * entry so that eviction samples only a few cache lines, and so that a
	 * reader's late write cannot damage a value.
	 */
	pg_atomic_uint64 history;
} Slot;

typedef struct SlotTable
{
	Slot *slots;
	uint32 max_size;
	pg_atomic_uint32 *size; /* slots in use, on a cache line of its own */
} SlotTable;

extern void slots_attach(SlotTable *table, uint32 max_entries, bool create);
extern Size slots_memory(const SlotTable *table);
extern void slots_insert(const SlotTable *table, Link link, uint64 history);
extern void slots_remove(const SlotTable *table, Slot *slot);
extern void slots_fit(const SlotTable *table, uint32 entries);

static inline Link
slot_link(Slot *slot)
{
	return (Link){.word = pg_atomic_read_u64(&slot->link)};
}

/* A walk over the slots that carry one hash. */
typedef struct SlotProbe
{
	uint32 hash;
	uint32 position;
	uint32 size;
	uint32 steps_left; /* a reader with an outdated size may see no gap */
} SlotProbe;

static inline SlotProbe
slots_probe(const SlotTable *table, uint32 hash)
{
	uint32 size = pg_atomic_read_u32(table->size);

	pg_read_barrier();
	return (SlotProbe){hash, hash_to_range(hash, size), size, size};
}

static inline Slot *
slots_next(const SlotTable *table, SlotProbe *probe, Link *link)
{
	while (probe->steps_left-- > 0)
	{
		Slot *slot = &table->slots[probe->position];

		*link = slot_link(slot);
		if (link->word == 0)
			break;
		if (++probe->position == probe->size)
			probe->position = 0;
		if (link->hash == probe->hash)
			return slot;
	}
	return NULL;
}

#endif
