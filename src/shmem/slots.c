/*
 * slots.c
 *		The index of a store partition: linear probing, with no tombstones.
 *
 * Only as much of the reserved space is used as the entries need.  That keeps
 * a small working set in the processor's caches, and keeps neighbouring slots
 * filled for eviction to sample.
 */
#include "postgres.h"

#include "shmem/segment.h"
#include "shmem/slots.h"

#define MIN_SIZE 64

static void
write_slot(Slot *slot, uint64 link, uint64 history)
{
	pg_atomic_write_u64(&slot->history, history);
	pg_atomic_write_u64(&slot->link, link);
}

static inline uint32
following(uint32 position, uint32 size)
{
	return position + 1 == size ? 0 : position + 1;
}

static inline uint32
distance(uint32 from, uint32 to, uint32 size)
{
	return to >= from ? to - from : to + size - from;
}

static void
clear_to_size(const SlotTable *table, uint32 size)
{
	Assert(size >= MIN_SIZE && size <= table->max_size);

	for (uint32 i = 0; i < size; i++)
		write_slot(&table->slots[i], 0, 0);
	pg_write_barrier();
	pg_atomic_write_u32(table->size, size);
}

void
slots_attach(SlotTable *table, uint32 max_entries, bool create)
{
	/* Beyond four fifths full, probes for absent keys get long. */
	table->max_size = Max(max_entries + max_entries / 4 + 1, MIN_SIZE);
	table->size = segment_take(sizeof(pg_atomic_uint32));
	table->slots = segment_take(slots_memory(table));
	if (create)
		clear_to_size(table, MIN_SIZE);
}

Size
slots_memory(const SlotTable *table)
{
	return sizeof(Slot) * table->max_size;
}

/* The entry must be written already: readers can follow the link at once. */
void
slots_insert(const SlotTable *table, Link link, uint64 history)
{
	uint32 size = pg_atomic_read_u32(table->size);
	uint32 position = hash_to_range(link.hash, size);

	Assert(link.chunk != 0);

	while (slot_link(&table->slots[position]).word != 0)
		position = following(position, size);
	pg_write_barrier();
	write_slot(&table->slots[position], link.word, history);
}

/* Other slots move up to close the gap, so pointers to slots go stale. */
void
slots_remove(const SlotTable *table, Slot *slot)
{
	uint32 size = pg_atomic_read_u32(table->size);
	uint32 gap = slot - table->slots;

	Assert(gap < size && slot_link(slot).chunk != 0);

	for (uint32 i = following(gap, size);; i = following(i, size))
	{
		Link link = slot_link(&table->slots[i]);

		if (link.word == 0)
			break;
		if (distance(hash_to_range(link.hash, size), i, size) >=
			distance(gap, i, size))
		{
			write_slot(&table->slots[gap], link.word,
					   pg_atomic_read_u64(&table->slots[i].history));
			gap = i;
		}
	}
	write_slot(&table->slots[gap], 0, 0);
}

/*
 * Resize the table to be between an eighth and two thirds full with this many
 * entries, which is at least as many as it has.
 * If memory for the move is lacking, the error leaves the table as it was.
 */
void
slots_fit(const SlotTable *table, uint32 entries)
{
	uint32 size = pg_atomic_read_u32(table->size);
	uint32 new_size;
	uint32 count = 0;
	Slot *saved;

	if (entries >= size / 8 && entries <= size / 3 * 2)
		return;
	new_size = Min(Max(entries * 5 / 2, MIN_SIZE), table->max_size);
	if (new_size == size)
		return;

	saved = palloc_extended(sizeof(Slot) * (entries + 1), MCXT_ALLOC_HUGE);
	for (uint32 i = 0; i < size; i++)
	{
		if (slot_link(&table->slots[i]).word == 0)
			continue;
		Assert(count < entries);
		saved[count++] = table->slots[i];
	}
	Assert(count < new_size);
	clear_to_size(table, new_size);
	for (uint32 i = 0; i < count; i++)
		slots_insert(table, slot_link(&saved[i]),
					 pg_atomic_read_u64(&saved[i].history));
	pfree(saved);
}
