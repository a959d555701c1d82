/*
 * cleanups.h
 *		Work on shared memory that waits for the end of a transaction.
 */
#ifndef CACHETHRU_CLEANUPS_H
#define CACHETHRU_CLEANUPS_H

#include "define/label.h"
#include "util/sourceid.h"

typedef enum Cleanup
{
	CLEANUP_EMPTY_ON_COMMIT,   /* remove the cache's entries */
	CLEANUP_RELEASE_ON_COMMIT, /* those, and its slot in the registry */
	CLEANUP_RELEASE_ON_ABORT,
	CLEANUP_TIME_INVALIDATION, /* record when cache_invalidate() commits */
	CLEANUP_KEEP_SLOT,	  /* have a slot in the registry after the commit */
	CLEANUP_START_FILTER, /* that, and request the background job */
	CLEANUP_START_REFRESH
} Cleanup;

extern void cleanups_schedule(Cleanup cleanup, SourceId source);
extern void cleanups_start_jobs(const Label *label);
extern void cleanups_finish_prepared(List *marked);
extern bool cleanups_has_invalidated(SourceId source);
extern void cleanups_before_commit(bool is_prepare);
extern void cleanups_run(SubTransactionId since, bool is_commit);

#endif
