/*
 * tablelocks.c
 *		Locking tables to change their triggers, without stalling their writers.
 *
 * A strong lock that waits behind one long transaction blocks every writer that
 * comes after it, and holding one table while waiting for the next can
 * deadlock with a writer.  So each try gets a short time for all its tables.
 * When that runs out it releases them all, and sleeps before the next.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "define/tablelocks.h"
#include "util/compat.h"
#include "util/subxact.h"
#include "util/unpromised.h"

/* Tries double from this up to half of deadlock_timeout. */
#define FIRST_TRY_MS 50

/* Check for deadlock this soon, so that we get the error and not a writer. */
#define DEADLOCK_CHECK_MS 10

#define NOTICE_AFTER_MS 10000

typedef struct LockRequest
{
	Oid relid;
	LOCKMODE mode;
} LockRequest;

typedef struct LockAttempt
{
	List *requests;
	int milliseconds;
	int granted; /* how many of the requests, so far */
} LockAttempt;

/* Ask for a table and its partitions. */
List *
tablelocks_add_table(List *requests, Oid relid, LOCKMODE mode)
{
	List *tables = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ?
					   find_all_inheritors(relid, NoLock, NULL) :
					   list_make1_oid(relid);
	ListCell *cell;

	foreach(cell, tables)
	{
		LockRequest *request = palloc(sizeof(LockRequest));

		*request = (LockRequest){lfirst_oid(cell), mode};
		requests = lappend(requests, request);
	}
	return requests;
}

static bool
try_locks(void *argument)
{
	LockAttempt *attempt = argument;
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   attempt->milliseconds);
	int lock_timeout = LockTimeout;
	int deadlock_timeout = DeadlockTimeout;

	Assert(attempt->granted == 0);

	PG_TRY();
	{
		for (; attempt->granted < list_length(attempt->requests);
			 attempt->granted++)
		{
			LockRequest *request =
				list_nth(attempt->requests, attempt->granted);

			unpromised_set_lock_timeouts(
				1 + (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
														  deadline),
				DEADLOCK_CHECK_MS);
			LockRelationOid(request->relid, request->mode);
		}
	}
	PG_FINALLY();
	{
		unpromised_set_lock_timeouts(lock_timeout, deadlock_timeout);
	}
	PG_END_TRY();
	return true;
}

static bool
is_worth_retrying(const ErrorData *error, const LockAttempt *attempt)
{
	/* A deadlock on the first table is over locks that we cannot give up. */
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED &&
			attempt->granted > 0);
}

/* Returns false only if the first try failed and keep_trying is not set. */
bool
tablelocks_acquire(List *requests, bool keep_trying)
{
	TimestampTz started = GetCurrentTimestamp();
	LockAttempt attempt = {.requests = requests, .milliseconds = FIRST_TRY_MS};
	bool has_noticed = false;
	ErrorData *error;

	Assert(IsTransactionState());

	while (requests != NIL &&
		   (error = subxact_try(try_locks, &attempt)) != NULL)
	{
		TimestampTz now = GetCurrentTimestamp();
		LockRequest *busy;

		if (!keep_trying)
			return false;
		if (!is_worth_retrying(error, &attempt) ||
			(LockTimeout > 0 &&
			 TimestampDifferenceExceeds(started, now, LockTimeout)))
			ReThrowError(error);
		FreeErrorData(error);

		/* Next time, wait for the busy table while holding no other. */
		busy = list_nth(attempt.requests, attempt.granted);
		attempt.requests = lcons(busy, list_delete_ptr(attempt.requests, busy));
		attempt.granted = 0;

		if (!has_noticed &&
			TimestampDifferenceExceeds(started, now, NOTICE_AFTER_MS))
		{
			ereport(NOTICE,
					(errmsg("waiting for transactions that use \"%s\"",
							get_rel_name(busy->relid)),
					 errhint("If they never pause, take the lock first with "
							 "LOCK TABLE.")));
			has_noticed = true;
		}

		(void) WaitLatch(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			attempt.milliseconds, compat_wait_event("CachethruDefine"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		attempt.milliseconds = Max(
			Min(attempt.milliseconds * 2, DeadlockTimeout / 2), FIRST_TRY_MS);
	}
	return true;
}
