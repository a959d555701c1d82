/*
 * stamps.h
 *		Words that record which transactions last wrote something.
 */
#ifndef CACHETHRU_STAMPS_H
#define CACHETHRU_STAMPS_H

#include "port/atomics.h"
#include "utils/snapshot.h"

typedef pg_atomic_uint64 StampWord;

/* A word is {newest member : 44, distance to the oldest : 19, wide : 1}. */
#define STAMP_NEWEST_SHIFT 20

/* A snapshot's bounds as 64-bit transaction ids. */
typedef struct SnapshotBounds
{
	uint64 xmin;
	uint64 xmax;
} SnapshotBounds;

extern void stamps_attach(bool create);
extern Size stamps_memory(void);

extern StampWord *stamp_key_word(uint64 hash, uint32 neighbour);
extern StampWord *stamp_claimed_word(uint64 hash);
extern StampWord *stamp_relation_word(uint64 database_hash, Oid relid);

extern SnapshotBounds stamp_bounds(Snapshot snapshot);
extern bool stamp_members_finished(uint64 word, const SnapshotBounds *bounds,
								   Snapshot snapshot);
extern void stamp_words(StampWord *const *words, int count);

extern void stamps_set_floor(void);
extern bool stamps_cover(const SnapshotBounds *bounds);

extern pg_atomic_uint64 *stamps_ddl_activity;
extern void stamps_note_ddl_activity(void);
extern void stamps_begin_ddl(StampWord *const *words, int count);
extern void stamps_end_ddl(StampWord *const *words, int count);
extern bool stamps_ddl_is_committing(const StampWord *word);
extern void stamps_note_prepared_ddl(void);
extern bool stamps_begin_prepared_ddl(void);
extern void stamps_end_prepared_ddl(void);

/* An entry refers to a word by its index in this array. */
extern StampWord *stamps_all_words;

static inline uint32
stamp_word_number(const StampWord *word)
{
	return word - stamps_all_words;
}

static inline StampWord *
stamp_word_at(uint32 number)
{
	return &stamps_all_words[number];
}

/* Is every member of this word older than the snapshot's xmin? */
static inline bool
stamp_is_before(uint64 word, const SnapshotBounds *bounds)
{
	return word >> STAMP_NEWEST_SHIFT < bounds->xmin;
}

/*
 * Does the snapshot see every writer of this word as finished?  Checking the
 * members is enough (invariant 2).
 */
static inline bool
stamp_is_settled(uint64 word, const SnapshotBounds *bounds, Snapshot snapshot)
{
	return likely(stamp_is_before(word, bounds)) ||
		   stamp_members_finished(word, bounds, snapshot);
}

#endif
