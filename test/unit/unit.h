/*
 * unit.h
 *		Seeded rounds of random steps, outside the server.
 *
 * Round n is seeded with SEED + n, so a failure's seed repeats it in the first.
 */
#ifndef CACHETHRU_UNIT_H
#define CACHETHRU_UNIT_H

/*
 * The server's printf is not linked in.  The tested file's assertions are
 * always on, even if PostgreSQL was built without them.
 */
#undef printf
#undef Assert
#undef AssertPointerAlignment
#define Assert(condition) CHECK(condition)
#define AssertPointerAlignment(pointer, alignment) \
	CHECK((uintptr_t) (pointer) % (alignment) == 0)

#define CHECK(condition) \
	((condition) ? (void) 0 : fail(__FILE__, __LINE__, #condition))

static unsigned long seed;
static uint64 draws;

static void
fail(const char *file, int line, const char *condition)
{
	printf("%s:%d: with SEED=%lu, not true: %s\n", file, line, seed, condition);
	exit(EXIT_FAILURE);
}

/* For the assertions in PostgreSQL's own headers. */
#ifdef USE_ASSERT_CHECKING
void
ExceptionalCondition(const char *condition,
#if PG_VERSION_NUM < 160000
					 const char *error_type,
#endif
					 const char *file, int line)
{
	fail(file, line, condition);
	abort();
}
#endif

#include "shmem/hash.h"

static uint32
random_below(uint32 limit)
{
	return hash_step(hash_step(0, seed), draws++) % limit;
}

static void
run_rounds(void (*round)(void), int count)
{
	const char *first = getenv("SEED");

	seed = first ? strtoul(first, NULL, 10) : 1;
	for (int i = 0; i < count; i++, seed++)
	{
		draws = 0;
		round();
	}
}

#endif
