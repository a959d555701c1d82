/*
 * worker.c
 *		A background worker: one job, in one database.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "define/label.h"
#include "util/unpromised.h"
#include "worker/worker.h"

#define CHECKS_PER_DEADLOCK_TIMEOUT 10

static WorkerSlot slot;
static bool is_done;

static TimeoutId lock_check_timer;
static volatile sig_atomic_t was_blocked;

/*
 * Cancel the step if it is waiting for a relation lock.  A worker that waited
 * for one table while holding another could deadlock with a user, who would be
 * the one to fail.  lock_timeout will not do: it would also end the waits that
 * a source makes on purpose.  This runs as a signal handler.
 */
static void
cancel_if_blocked(void)
{
	if (unpromised_wait_event(MyProc) != (PG_WAIT_LOCK | LOCKTAG_RELATION))
		return;
	was_blocked = true;
	unpromised_request_cancel();
}

/*
 * Run a step in a transaction of its own, for at most "timeout" milliseconds
 * unless that is zero.  Returns its error, which has been logged, or NULL.  If
 * it was cancelled by cancel_if_blocked(), the error is
 * ERRCODE_LOCK_NOT_AVAILABLE, and is not logged.
 */
ErrorData *
worker_transact(void (*step)(void *argument), void *argument, int timeout)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	Assert(MyBgworkerEntry != NULL && !IsTransactionOrTransactionBlock());
	Assert(timeout >= 0);

	was_blocked = false;
	PG_TRY();
	{
		int period = Max(DeadlockTimeout / CHECKS_PER_DEADLOCK_TIMEOUT, 1);

		/* An entry's age counts from this. */
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		PushActiveSnapshot(GetTransactionSnapshot());
		if (timeout > 0)
			enable_timeout_after(STATEMENT_TIMEOUT, timeout);
		enable_timeout_every(
			lock_check_timer,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), period), period);
		step(argument);
		disable_all_timeouts(false);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		disable_all_timeouts(false);
		unpromised_withdraw_cancel();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (was_blocked)
			error->sqlerrcode = ERRCODE_LOCK_NOT_AVAILABLE;
		else
			EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(context);
	pgstat_report_stat(false);
	return error;
}

/* Request the filter builds and refreshes that this database's caches need. */
static void
discover_caches(void *argument)
{
	ListCell *cell;

	foreach(cell, label_read_all())
	{
		Label *label = lfirst(cell);

		if (label->options.bloom)
			jobs_request(registry_claim(source_id_of_relation(label->relid)),
						 JOB_FILTER, 0);
		if (options_keep_loaded(&label->options))
			jobs_request(registry_claim(source_id_of_relation(label->relid)),
						 JOB_REFRESH, 0);
	}
}

/*
 * Undo what the server, the database or the superuser's role has set for
 * sessions, where it would end a worker, fail its loads or keep them from being
 * stored.  Call it before connecting, which runs a transaction.  The statement
 * and idle timeouts apply only to clients.
 */
void
worker_override_settings(void)
{
	static const struct
	{
		const char *name;
		const char *value;
	} overrides[] = {{"cachethru.enabled", "on"},
					 {"default_transaction_isolation", "read committed"},
					 {"exit_on_error", "off"},
					 {"gin_fuzzy_search_limit", "0"},
					 {"lock_timeout", "0"},
					 {"restrict_nonsystem_relation_kind", ""},
					 {"role", "none"},
					 {"row_security", "on"},
					 {"transaction_timeout", "0"}};

	for (Size i = 0; i < lengthof(overrides); i++)
	{
		/* Older releases lack some. */
		if (GetConfigOption(overrides[i].name, true, false))
			SetConfigOption(overrides[i].name, overrides[i].value, PGC_SUSET,
							PGC_S_OVERRIDE);
	}
}

static void
release_slot_at_exit(int code, Datum argument)
{
	/* FATAL leaves the timer running, and MyProc is about to be cleared. */
	disable_all_timeouts(false);
	LWLockReleaseAll();
	jobs_release_slot(slot, is_done);
}

void
cachethru_worker_main(Datum argument)
{
	static const char *const activities[] = {
		[JOB_REFRESH] = "refreshing a cache",
		[JOB_FILTER] = "building a Bloom filter",
		[JOB_RELOAD] = "reloading expired entries",
		[JOB_DISCOVER] = "looking for caches"};
	Job job;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	memcpy(&slot, MyBgworkerEntry->bgw_extra, sizeof(slot));

	/*
	 * Exit callbacks run in reverse order, so the slot is held until we have
	 * left the database.
	 */
	on_shmem_exit(release_slot_at_exit, 0);
	if (!jobs_attach_worker(slot, &job))
		proc_exit(0);

	worker_override_settings();
	BackgroundWorkerInitializeConnectionByOid(source_id_database(job.source),
											  InvalidOid, 0);
	lock_check_timer = RegisterTimeout(USER_TIMEOUT, cancel_if_blocked);
	pgstat_report_activity(STATE_RUNNING, activities[job.kind]);
	MemoryContextSwitchTo(AllocSetContextCreate(
		TopMemoryContext, "cachethru job", ALLOCSET_DEFAULT_SIZES));

	switch (job.kind)
	{
		case JOB_REFRESH:
			is_done = refresh_entries(&job);
			break;
		case JOB_FILTER:
			is_done = build_filter(&job);
			break;
		case JOB_RELOAD:
			reload_entries(&job, slot);
			is_done = true;
			break;
		case JOB_DISCOVER:
			worker_transact(discover_caches, NULL, 0);
			break;
	}
	proc_exit(0);
}
