/*
 * words.h
 *		Which stamp word stands for what.  Readers and writers meet here.
 */
#ifndef CACHETHRU_WORDS_H
#define CACHETHRU_WORDS_H

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "analyze/watch.h"
#include "shmem/hash.h"
#include "shmem/segment.h"
#include "shmem/stamps.h"

/* Serial keys get neighbouring words: a page of them at a time. */
#define NEIGHBOUR_BITS 9

/*
 * The key columns that a table carries, for one cache.  All the tables that
 * carry the same ones stamp the same words, so a hit reads one for them all.
 * A table that is reached by a join has a lane of its own.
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

/* Where the watch stamps.  It has no parts if that is the whole cache. */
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

	for (; (parts & (parts - 1)) != 0; parts &= parts - 1)
		hash = hash_step(hash, hashes[pg_rightmost_one_pos32(parts)]);
	last = hashes[pg_rightmost_one_pos32(parts)];
	return stamp_key_word(hash_step(hash, last >> NEIGHBOUR_BITS),
						  last % (1 << NEIGHBOUR_BITS));
}

/* Stamped by every write to a joined table, for entries that reach many. */
static inline StampWord *
any_word(const KeyWords *words)
{
	return stamp_claimed_word(words->seed);
}

/* The key's hash for a Bloom filter; the lane has all of its parts. */
static inline uint64
filter_hash(const KeyWords *words, const uint64 *hashes)
{
	uint64 hash = words->seed;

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
