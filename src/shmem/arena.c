/*
 * arena.c
 *		An allocator for byte strings of any size in a fixed space.
 *
 * Free chunks merge with their neighbours and wait in bins by size.  When no
 * chunk is large enough, an allocation can be a chain of smaller ones.  So
 * memory freed by entries of one size serves any other size at once, and the
 * eviction policy alone decides what goes.  Neither DSA nor a slab allocator
 * can do that: they give a page back only when all of it is free.
 *
 * No two free chunks are adjacent.  A free chunk keeps its predecessor in the
 * bin in its second unit and its size in its last, where the following chunk
 * finds it.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "shmem/arena.h"

/* The least that can hold a free chunk's bookkeeping. */
#define MIN_CHUNK_UNITS 2

/* Smaller chunks are not chained: their headers would cost over an eighth. */
#define MIN_PIECE_UNITS (1 + ARENA_CONTIGUOUS_PREFIX / ARENA_UNIT)

/* Each size up to 512 bytes has a bin; above that, eight share a doubling. */
#define EXACT_BINS_LOG2 6
#define SUBBINS_LOG2 3

/* Guarded by the store partition's lock. */
typedef struct ArenaState
{
	uint32 used_units;
	uint32 usable_units; /* room in the free chunks that can be chained */
	uint64 filled_bins[ARENA_BINS / 64]; /* bitmap of the nonempty bins */
	Chunk bins[ARENA_BINS];
} ArenaState;

static inline Chunk *
previous_in_bin(const Arena *arena, Chunk chunk)
{
	return (Chunk *) &arena->base[chunk + 1];
}

/* Meaningful only if the chunk before this one is free. */
static inline uint32 *
units_of_preceding(const Arena *arena, Chunk chunk)
{
	return (uint32 *) &arena->base[chunk] - 1;
}

static inline uint32
units_for(Size size)
{
	return (uint32) ((size + ARENA_UNIT - 1) / ARENA_UNIT);
}

/* How many units of a chained allocation a free chunk could hold. */
static inline uint32
room_as_piece(uint32 units)
{
	return units >= MIN_PIECE_UNITS ? units - 1 : 0;
}

static int
bin_of(uint32 units)
{
	int log2 = pg_leftmost_one_pos32(units);

	if (log2 < EXACT_BINS_LOG2)
		return (int) units;
	return (1 << EXACT_BINS_LOG2) + ((log2 - EXACT_BINS_LOG2) << SUBBINS_LOG2) +
		   (int) ((units >> (log2 - SUBBINS_LOG2)) % (1 << SUBBINS_LOG2));
}

static void
add_to_bin(const Arena *arena, Chunk chunk, uint32 units)
{
	ArenaState *state = arena->state;
	int bin = bin_of(units);
	Chunk first = state->bins[bin];

	Assert(units >= MIN_CHUNK_UNITS && bin < ARENA_BINS);
	Assert(chunk > 0 && chunk + units < arena->units);
	Assert(!arena->base[chunk + units].is_free);

	arena->base[chunk] =
		(ChunkHeader){.units = units, .is_free = true, .next = first};
	*previous_in_bin(arena, chunk) = 0;
	if (first)
		*previous_in_bin(arena, first) = chunk;
	state->bins[bin] = chunk;
	state->filled_bins[bin / 64] |= UINT64CONST(1) << (bin % 64);
	state->usable_units += room_as_piece(units);

	*units_of_preceding(arena, chunk + units) = units;
	arena->base[chunk + units].follows_free = true;
}

/* Returns the chunk's size in units. */
static uint32
remove_from_bin(const Arena *arena, Chunk chunk)
{
	ArenaState *state = arena->state;
	ChunkHeader header = arena->base[chunk];
	Chunk previous = *previous_in_bin(arena, chunk);
	int bin = bin_of(header.units);

	Assert(header.is_free && !header.follows_free);
	Assert(*units_of_preceding(arena, chunk + header.units) == header.units);
	Assert(chunk == (previous ? arena->base[previous].next : state->bins[bin]));

	if (header.next)
		*previous_in_bin(arena, header.next) = previous;
	if (previous)
		arena->base[previous].next = header.next;
	else
		state->bins[bin] = header.next;
	if (!state->bins[bin])
		state->filled_bins[bin / 64] &= ~(UINT64CONST(1) << (bin % 64));
	state->usable_units -= room_as_piece(header.units);
	return header.units;
}

/* A free chunk of at least this many units, or zero. */
static Chunk
find_fitting(const Arena *arena, uint32 units)
{
	ArenaState *state = arena->state;
	int bin = bin_of(units);

	/* A size's own bin may also hold smaller chunks; later bins do not. */
	if (state->bins[bin] && arena->base[state->bins[bin]].units >= units)
		return state->bins[bin];
	for (bin++; bin < ARENA_BINS; bin = (bin / 64 + 1) * 64)
	{
		uint64 filled = state->filled_bins[bin / 64] >> (bin % 64);

		if (filled)
			return state->bins[bin + pg_rightmost_one_pos64(filled)];
	}
	return 0;
}

/* A chunk from the highest nonempty bin. */
static Chunk
find_largest(const Arena *arena)
{
	ArenaState *state = arena->state;
	int word = ARENA_BINS / 64 - 1;

	Assert(state->usable_units > 0);

	while (!state->filled_bins[word])
		word--;
	return state
		->bins[word * 64 + pg_leftmost_one_pos64(state->filled_bins[word])];
}

/* Take up to "wanted" units of a free chunk, and return how many it gave. */
static uint32
carve(const Arena *arena, Chunk chunk, uint32 wanted)
{
	uint32 units = remove_from_bin(arena, chunk);

	if (units >= wanted + MIN_CHUNK_UNITS)
	{
		add_to_bin(arena, chunk + wanted, units - wanted);
		units = wanted;
	}
	else
		arena->base[chunk + units].follows_free = false;
	arena->base[chunk] = (ChunkHeader){.units = units};
	arena->state->used_units += units;
	return units;
}

void
arena_attach(Arena *arena, void *space, Size size, bool create)
{
	Size state_size = CACHELINEALIGN(sizeof(ArenaState));

	Assert(size >= state_size + (2 + MIN_CHUNK_UNITS) * ARENA_UNIT);

	arena->state = space;
	arena->base = (ChunkHeader *) ((char *) space + state_size);
	arena->units = (Min(size, ARENA_MAX_SIZE) - state_size) / ARENA_UNIT;
	if (!create)
		return;

	/* The first unit stands for no chunk, and the last stops merging. */
	memset(arena->state, 0, sizeof(ArenaState));
	arena->base[arena->units - 1] = (ChunkHeader){.units = 1};
	add_to_bin(arena, 1, arena->units - 2);
}

/*
 * Returns zero if there is no room.  With in_pieces the result may be a chain
 * of chunks, and any size up to arena_usable() succeeds.
 */
Chunk
arena_allocate(const Arena *arena, Size size, bool in_pieces)
{
	uint32 missing = units_for(size);
	Chunk first = find_fitting(arena, missing + 1);
	Chunk *link = &first;

	Assert(size > 0);

	if (first)
	{
		carve(arena, first, missing + 1);
		return first;
	}
	if (!in_pieces || arena->state->usable_units < missing)
		return 0;

	while (missing > 0)
	{
		Chunk piece = find_fitting(arena, missing + 1);
		uint32 room;

		if (!piece)
			piece = find_largest(arena);
		room = carve(arena, piece, missing + 1) - 1;
		Assert(room >= Min(missing, MIN_PIECE_UNITS - 1));
		missing -= Min(missing, room);
		*link = piece;
		link = &arena->base[piece].next;
	}
	return first;
}

void
arena_free(const Arena *arena, Chunk chunk)
{
	while (chunk)
	{
		ChunkHeader header = arena->base[chunk];
		uint32 units = header.units;

		Assert(!header.is_free && units >= MIN_CHUNK_UNITS);
		Assert(units <= arena->state->used_units);
		arena->state->used_units -= units;
		if (arena->base[chunk + units].is_free)
			units += remove_from_bin(arena, chunk + units);
		if (header.follows_free)
		{
			chunk -= *units_of_preceding(arena, chunk);
			units += remove_from_bin(arena, chunk);
		}
		add_to_bin(arena, chunk, units);
		chunk = header.next;
	}
}

/*
 * Copy to or from an allocation.  A reader with no lock may be following a
 * chain that was freed, so every chunk header is checked against the bounds,
 * and none may be asserted on (invariant 11).
 */
static inline bool
copy_bytes(const Arena *arena, Chunk chunk, Size offset, char *local, Size size,
		   bool to_arena)
{
	while (size > 0)
	{
		ChunkHeader header;
		Size room;

		if (chunk == 0 || chunk >= arena->units)
			return false;
		header = ((volatile ChunkHeader *) arena->base)[chunk];
		if (header.units < MIN_CHUNK_UNITS ||
			(Size) chunk + header.units > arena->units)
			return false;

		room = (Size) (header.units - 1) * ARENA_UNIT;
		if (offset < room)
		{
			char *shared = (char *) &arena->base[chunk + 1] + offset;
			Size part = Min(size, room - offset);

			memcpy(to_arena ? shared : local, to_arena ? local : shared, part);
			local += part;
			size -= part;
		}
		offset -= Min(offset, room);
		chunk = header.next;
	}
	return true;
}

void
arena_write(const Arena *arena, Chunk chunk, Size offset, const void *source,
			Size size)
{
	bool fits PG_USED_FOR_ASSERTS_ONLY;

	fits = copy_bytes(arena, chunk, offset, (char *) source, size, true);
	Assert(fits);
}

/* Needs no lock; if the chunk has been freed it fails or copies garbage. */
pg_noinline bool
arena_read(const Arena *arena, Chunk chunk, Size offset, void *target,
		   Size size)
{
	return copy_bytes(arena, chunk, offset, target, size, false);
}

/* The bytes that an allocation occupies, headers and padding included. */
Size
arena_footprint(const Arena *arena, Chunk chunk)
{
	Size units = 0;

	for (; chunk; chunk = arena->base[chunk].next)
	{
		Assert(!arena->base[chunk].is_free);
		units += arena->base[chunk].units;
	}
	return units * ARENA_UNIT;
}

Size
arena_used(const Arena *arena)
{
	return (Size) arena->state->used_units * ARENA_UNIT;
}

/* An allocation in pieces of up to this many bytes succeeds. */
Size
arena_usable(const Arena *arena)
{
	return (Size) arena->state->usable_units * ARENA_UNIT;
}
