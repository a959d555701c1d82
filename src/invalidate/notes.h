/*
 * notes.h
 *		The words that this transaction will stamp when it commits.
 */
#ifndef CACHETHRU_NOTES_H
#define CACHETHRU_NOTES_H

#include "shmem/filter.h"
#include "shmem/stamps.h"

/* One cache's notes.  Only the first group of fields is for callers. */
typedef struct Notes
{
	bool is_whole;	/* all keys are dropped, so noting more is pointless */
	Filter *filter; /* if set, gets these counts at transaction end */
	int64 keys_added;
	int64 keys_removed;

	/* Private. */
	uint64 name_hash;
	struct word_set_hash *words;
	struct Notes *next;
} Notes;

extern Notes *notes_for(uint64 name_hash);
extern void notes_add(Notes *notes, StampWord *word);
extern void notes_add_whole(Notes *notes);
extern void notes_stamp(void);
extern void notes_end_transaction(void);

#endif
