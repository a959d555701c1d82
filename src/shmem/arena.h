/*
 * arena.h
 *		An allocator for byte strings of any size in a fixed space.
 *
 * An arena has no lock of its own.  The store partition's lock guards its state
 * and chunk headers; only arena_read() and arena_peek() may run without it.
 */
#ifndef CACHETHRU_ARENA_H
#define CACHETHRU_ARENA_H

/* An offset into an arena, in units of 8 bytes.  Zero is no chunk. */
typedef uint32 Chunk;

#define ARENA_UNIT 8
#define ARENA_CHUNK_BITS 27
#define ARENA_MAX_SIZE ((Size) ARENA_UNIT << ARENA_CHUNK_BITS)
#define ARENA_BINS 256

/* The first piece of an allocation holds at least this much of it. */
#define ARENA_CONTIGUOUS_PREFIX 56

/* Starts every chunk.  An allocation is one chunk, or a chain of "pieces". */
typedef struct ChunkHeader
{
	uint32 units : 30; /* this header included */
	uint32 is_free : 1;
	uint32 follows_free : 1;
	Chunk next; /* the next piece, or the next in a bin */
} ChunkHeader;

/*
 * A backend's pointers into an arena.  They never change, so they are kept in
 * local memory, away from the often written ArenaState.
 */
typedef struct Arena
{
	ChunkHeader *base;
	uint32 units;
	struct ArenaState *state;
} Arena;

extern void arena_attach(Arena *arena, void *space, Size size, bool create);
extern Chunk arena_allocate(const Arena *arena, Size size, bool in_pieces);
extern void arena_free(const Arena *arena, Chunk chunk);
extern void arena_write(const Arena *arena, Chunk chunk, Size offset,
						const void *source, Size size);
extern bool arena_read(const Arena *arena, Chunk chunk, Size offset,
					   void *target, Size size);
extern Size arena_footprint(const Arena *arena, Chunk chunk);
extern Size arena_used(const Arena *arena);
extern Size arena_usable(const Arena *arena);

static inline Size
arena_size(const Arena *arena)
{
	return (Size) arena->units * ARENA_UNIT;
}

/*
 * Point at part of an allocation, or return NULL if it is not all in the first
 * piece.  If the chunk has been freed the bytes are garbage, but in the arena.
 */
static inline const void *
arena_peek(const Arena *arena, Chunk chunk, Size offset, Size size)
{
	Size units = ((volatile ChunkHeader *) arena->base)[chunk].units;

	if (sizeof(ChunkHeader) + offset + size > units * ARENA_UNIT ||
		chunk + units > arena->units)
		return NULL;
	return (const char *) &arena->base[chunk + 1] + offset;
}

#endif
