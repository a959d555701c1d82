/*
 * pendingcounts.h
 *		A backend's own counts, added to the registry as a transaction ends.
 */
#ifndef CACHETHRU_PENDINGCOUNTS_H
#define CACHETHRU_PENDINGCOUNTS_H

#include "shmem/registry.h"

typedef struct PendingCounts
{
	int64 counts[COUNTER_ENTRIES];
	CacheSlot cache;
	struct PendingCounts *next;
} PendingCounts;

extern PendingCounts *pendingcounts_open(CacheSlot cache);
extern void pendingcounts_flush(void);
extern void pendingcounts_end_transaction(void);

#endif
