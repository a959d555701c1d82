/*
 * tally.h
 *		A backend's own counts, added to the registry as a transaction ends.
 */
#ifndef CACHETHRU_TALLY_H
#define CACHETHRU_TALLY_H

#include "shmem/registry.h"

typedef struct Tally
{
	int64 counts[COUNTER_ENTRIES];
	CacheId cache;
	struct Tally *next;
} Tally;

extern Tally *tally_open(CacheId cache);
extern void tally_flush(void);
extern void tally_end_transaction(void);

#endif
