/*
 * cleanups.h
 *		What happens as a transaction ends, and in what order.
 */
#ifndef CACHETHRU_CLEANUPS_H
#define CACHETHRU_CLEANUPS_H

#include "define/label.h"

typedef enum Cleanup
{
	CLEANUP_EMPTY_ON_COMMIT,
	CLEANUP_RELEASE_ON_COMMIT,
	CLEANUP_RELEASE_ON_ABORT,
	CLEANUP_TIME_INVALIDATION,
	CLEANUP_KEEP_RECORD,
	CLEANUP_START_FILTER,
	CLEANUP_START_REFRESH
} Cleanup;

/* Has a statement that writes started?  A foreign write takes no xid. */
extern bool transaction_has_written;

/* Was the snapshot imported, so that its age is unknown? */
extern bool transaction_snapshot_is_imported;

extern void transaction_init(void);
extern void cleanups_schedule(Cleanup cleanup, Oid database, Oid relid);
extern void cleanups_start_jobs(const Label *label);
extern void cleanups_finish_prepared(List *marked);
extern void transaction_note_write(void);
extern bool cleanups_has_invalidated(Oid relid);

#endif
