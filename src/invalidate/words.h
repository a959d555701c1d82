/*
 * words.h
 *		Which stamp word stands for what.  Readers and writers both use these.
 */
#ifndef CACHETHRU_WORDS_H
#define CACHETHRU_WORDS_H

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "analyze/watch.h"
#include "shmem/hash.h"
#include "shmem/segment.h"
#include "shmem/stamps.h"

/* Consecutive integer keys get adjacent words, one memory page at a time. */
#define NEIGHBOUR_BITS 9

/*
 * Maps values of some of a cache's key columns to words.  Tables that determine
 * the same key columns share one mapping, so a hit reads one word for them all.
 * A table that is watched by a join column has a mapping of its own.
 */
typedef struct KeyWords
{
	uint32 parts; /* a mask of key positions, not empty */
	uint64 seed;
} KeyWords;

static inline uint64
database_seed(void)
{
	return hash_step(segment_seed, MyDatabaseId);
}

/* Identifies a cache to writers, whose triggers know only its name. */
static inline uint64
name_hash(const char *cache_name)
{
	return hash_step_string(database_seed(), cache_name);
}

static inline KeyWords
make_key_words(uint64 name_hash, uint32 parts)
{
	return (KeyWords){parts, hash_step(name_hash, parts)};
}

/* The watch's words.  With no parts, its writes stamp the whole word. */
static inline KeyWords
watch_words(const Watch *watch)
{
	uint64 seed = name_hash(watch->cache_name);
	uint32 parts = 0;
	ListCell *cell;

	foreach(cell, watch->key_terms)
	{
		if (*(const char *) lfirst(cell) != '\0')
			parts |= (uint32) 1 << foreach_current_index(cell);
		if (watch->join_number > 0)
			seed = hash_step_string(hash_step(seed, watch->join_number),
									lfirst(cell));
	}
	return make_key_words(seed, parts);
}

/* Stamped when a row with these values is written; see keytype_hash(). */
static inline StampWord *
key_word(const KeyWords *words, const uint64 *hashes)
{
	uint64 hash = words->seed;
	uint32 parts = words->parts;
	uint64 last;

	Assert(words->parts != 0);

	for (; (parts & (parts - 1)) != 0; parts &= parts - 1)
		hash = hash_step(hash, hashes[pg_rightmost_one_pos32(parts)]);
	last = hashes[pg_rightmost_one_pos32(parts)];
	return stamp_key_word(hash_step(hash, last >> NEIGHBOUR_BITS),
						  last % (1 << NEIGHBOUR_BITS));
}

/*
 * Stamped by every write to a joined table.  An entry that depends on too many
 * of the table's join words depends on this one instead.
 */
static inline StampWord *
any_word(const KeyWords *words)
{
	return stamp_claimed_word(words->seed);
}

/* The key's hash for a Bloom filter.  "words" must cover the whole key. */
static inline uint64
filter_hash(const KeyWords *words, const uint64 *hashes)
{
	uint64 hash = words->seed;

	Assert(words->parts != 0);

	for (uint32 parts = words->parts; parts != 0; parts &= parts - 1)
		hash = hash_step(hash, hashes[pg_rightmost_one_pos32(parts)]);
	return hash;
}

/* Stamped by a write that may affect any key of the cache. */
static inline StampWord *
whole_word(uint64 name_hash)
{
	return stamp_claimed_word(name_hash);
}

/* Stamped by DDL on a relation. */
static inline StampWord *
relation_word(Oid relid)
{
	return stamp_relation_word(database_seed(), relid);
}

/* Stamped when a function, operator, enum or the like changes. */
static inline StampWord *
catalog_word(void)
{
	return stamp_claimed_word(database_seed());
}

/* Stamped when a role changes, from any database. */
static inline StampWord *
role_word(void)
{
	return stamp_claimed_word(segment_seed);
}

#endif
