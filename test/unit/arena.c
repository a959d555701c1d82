/*
 * arena.c
 *		Random allocations, writes, reads and frees, against private copies.
 */
#include "postgres.h"

#include "unit.h"

#include "shmem/arena.c"

#define ROUNDS 200
#define STEPS 4000
#define SLOTS 300
#define MAX_SIZE 20000

typedef struct Allocation
{
	Chunk chunk; /* kept after it is freed, as a late reader would */
	bool is_live;
	Size size;
	Size footprint;
	char bytes[MAX_SIZE];
} Allocation;

static Arena arena;
static Allocation slots[SLOTS];
static Size used;
static char buffer[2 * MAX_SIZE];
static long allocations, chained, refused;

/* Checks the totals against the chunks, and returns the largest free one. */
static Size
walk_chunks(void)
{
	Size taken = 0, usable = 0, largest = 0;
	bool follows_free = false;
	Chunk chunk = 1;

	while (chunk < arena.units - 1)
	{
		ChunkHeader header = arena.base[chunk];
		Size bytes = (Size) header.units * ARENA_UNIT;

		CHECK(header.units >= MIN_CHUNK_UNITS);
		CHECK(header.follows_free == follows_free);
		CHECK(!(header.is_free && follows_free));
		if (!header.is_free)
			taken += bytes;
		else if (bytes >= sizeof(ChunkHeader) + ARENA_CONTIGUOUS_PREFIX)
			usable += bytes - sizeof(ChunkHeader);
		if (header.is_free)
			largest = Max(largest, bytes);
		follows_free = header.is_free;
		chunk += header.units;
	}
	CHECK(chunk == arena.units - 1);
	CHECK(taken == used && arena_used(&arena) == used);
	CHECK(arena_usable(&arena) == usable);
	return largest;
}

static void
write_part(Allocation *slot, Size offset, Size size)
{
	uint32 value = random_below(PG_UINT32_MAX);

	for (Size i = 0; i < size; i++)
	{
		value = value * 1664525 + 1013904223;
		slot->bytes[offset + i] = (char) (value >> 24);
	}
	arena_write(&arena, slot->chunk, offset, slot->bytes + offset, size);
}

static void
read_part(const Allocation *slot, Size offset, Size size)
{
	const void *peeked = arena_peek(&arena, slot->chunk, offset, size);

	CHECK(arena_read(&arena, slot->chunk, offset, buffer, size));
	CHECK(memcmp(buffer, slot->bytes + offset, size) == 0);
	if (peeked)
		CHECK(memcmp(peeked, slot->bytes + offset, size) == 0);
	else
		CHECK(arena.base[slot->chunk].next &&
			  offset + size > ARENA_CONTIGUOUS_PREFIX);
}

static void
allocate(Allocation *slot, Size size, bool in_pieces)
{
	Size largest = walk_chunks();
	Size usable = arena_usable(&arena);
	Chunk chunk = arena_allocate(&arena, size, in_pieces);
	Size pieces = 0;

	if (!chunk)
	{
		/* A bin's sizes differ by an eighth, so a close fit may be missed. */
		CHECK(largest < (size + 2 * ARENA_UNIT) * 9 / 8);
		CHECK(!in_pieces || size > usable);
		refused++;
		return;
	}
	slot->chunk = chunk;
	slot->is_live = true;
	slot->size = size;
	slot->footprint = arena_footprint(&arena, chunk);
	used += slot->footprint;
	write_part(slot, 0, size);

	for (; chunk; chunk = arena.base[chunk].next)
		pieces++;
	CHECK(in_pieces || pieces == 1);
	CHECK(slot->footprint - pieces * ARENA_UNIT - size < 2 * ARENA_UNIT);
	CHECK(!arena_read(&arena, slot->chunk, 0, buffer, slot->footprint));
	allocations++;
	chained += pieces > 1;
}

static void
release(Allocation *slot)
{
	read_part(slot, 0, slot->size);
	CHECK(arena_footprint(&arena, slot->chunk) == slot->footprint);
	arena_free(&arena, slot->chunk);
	used -= slot->footprint;
	slot->is_live = false;
}

/* It may get garbage, but from within the arena. */
static void
read_freed(const Allocation *slot)
{
	const char *peeked = arena_peek(&arena, slot->chunk, 0, slot->size);

	CHECK(!peeked ||
		  peeked + slot->size <= (const char *) &arena.base[arena.units]);
	arena_read(&arena, slot->chunk, 0, buffer, slot->size);
}

static void
step(uint32 most_bytes)
{
	Allocation *slot = &slots[random_below(SLOTS)];

	if (!slot->is_live)
	{
		if (slot->chunk)
			read_freed(slot);
		allocate(slot, 1 + random_below(most_bytes), random_below(4) > 0);
	}
	else if (random_below(2))
		release(slot);
	else
	{
		Size offset = random_below(slot->size);
		Size size = random_below(slot->size - offset + 1);

		if (random_below(2))
			write_part(slot, offset, size);
		else
			read_part(slot, offset, size);
	}
}

static void
run_round(void)
{
	static const uint32 size_limits[] = {16, 120, 600, 3000, MAX_SIZE};
	Size size = 4096 + random_below(1 << (12 + random_below(8)));
	void *space = memset(malloc(size), 0xFF, size);
	uint32 most_bytes = 0;
	Size whole;

	arena_attach(&arena, space, size, true);
	whole = arena_usable(&arena);
	CHECK(whole + 3 * ARENA_UNIT == arena_size(&arena));

	/* Sizes come in waves, so that large ones meet the holes of small ones. */
	for (int i = 0; i < STEPS; i++)
	{
		if (i % 400 == 0)
			most_bytes = size_limits[random_below(lengthof(size_limits))];
		step(most_bytes);
	}

	for (int i = 0; i < SLOTS; i++)
	{
		if (slots[i].is_live)
			release(&slots[i]);
		slots[i].chunk = 0;
	}
	CHECK(walk_chunks() == whole + sizeof(ChunkHeader));
	CHECK(!arena_allocate(&arena, whole + 1, true));
	CHECK(arena_allocate(&arena, whole, false));
	free(space);
}

int
main(void)
{
	run_rounds(run_round, ROUNDS);
	printf("arena: %ld allocations, %ld in pieces, %ld refused\n", allocations,
		   chained, refused);
	CHECK(chained > 0 && refused > 0);
	return 0;
}
