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
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "catalog/label.h"
#include "worker/worker.h"

static Seat seat;
static bool is_done;

/*
 * Run a step in a transaction of its own, for at most "timeout" milliseconds
 * unless that is zero.  Returns its error, which has been logged, or NULL.
 */
ErrorData *
worker_transact(void (*step)(void *argument), void *argument, int timeout)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		/* An entry's age counts from this. */
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		PushActiveSnapshot(GetTransactionSnapshot());
		if (timeout > 0)
			enable_timeout_after(STATEMENT_TIMEOUT, timeout);
		step(argument);
		disable_timeout(STATEMENT_TIMEOUT, false);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		disable_all_timeouts(false);
		QueryCancelPending = false;
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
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

static void
survey(void *argument)
{
	ListCell *cell;

	foreach(cell, label_read_all())
	{
		Label *label = lfirst(cell);

		if (label->options.bloom)
			jobs_request(registry_claim(label->relid), JOB_FILTER, 0);
		if (options_keep_loaded(&label->options))
			jobs_request(registry_claim(label->relid), JOB_REFRESH, 0);
	}
}

static void
leave(int code, Datum argument)
{
	LWLockReleaseAll();
	jobs_vacate(seat, is_done);
}

void
cachethru_worker_main(Datum argument)
{
	static const char *const activities[] = {
		[JOB_REFRESH] = "refreshing a cache",
		[JOB_FILTER] = "building a Bloom filter",
		[JOB_RELOAD] = "reloading expired entries",
		[JOB_SURVEY] = "looking for caches"};
	Job job;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	memcpy(&seat, MyBgworkerEntry->bgw_extra, sizeof(seat));
	before_shmem_exit(leave, 0);
	if (!jobs_sit(seat, &job))
		proc_exit(0);

	BackgroundWorkerInitializeConnectionByOid(job.database, InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("cachethru.enabled", "on", PGC_SUSET, PGC_S_OVERRIDE);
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
			reload_entries(&job, seat);
			is_done = true;
			break;
		case JOB_SURVEY:
			worker_transact(survey, NULL, 0);
			break;
	}
	proc_exit(0);
}
