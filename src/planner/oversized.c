/*
 * oversized.c
 *		The keys that this backend has lately found too large to store.
 *
 * To load many rows and then return them costs twice what the ordinary plan
 * does, and for such a key no hit ever pays that back.  So its next reads skip
 * the cache.  Then it is tried again, since it may have shrunk.
 */
#include "postgres.h"

#include "planner/oversized.h"

#define SLOT_COUNT 64

/* This makes the cost of trying again about 3% of the key's reads. */
#define SKIPS_PER_LOAD 32

typedef struct Slot
{
	uint64 key_hash;
	int skips_left;
} Slot;

static Slot slots[SLOT_COUNT];
static int slots_in_use = 0;

void
oversized_note(uint64 key_hash)
{
	Slot *slot = &slots[key_hash % SLOT_COUNT];

	slots_in_use += slot->skips_left == 0;
	*slot = (Slot){key_hash, SKIPS_PER_LOAD};
	Assert(slots_in_use <= SLOT_COUNT);
}

bool
oversized_any(void)
{
	return slots_in_use > 0;
}

/* Should this read of the key skip the cache? */
bool
oversized_skip(uint64 key_hash)
{
	Slot *slot = &slots[key_hash % SLOT_COUNT];

	if (slot->key_hash != key_hash || slot->skips_left == 0)
		return false;
	Assert(slots_in_use > 0);
	slots_in_use -= --slot->skips_left == 0;
	return true;
}
