/*
 * launcher.c
 *		The process that starts a short-lived worker for each job.
 *
 * It is connected to no database, so it holds up no DROP DATABASE.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "shmem/filter.h"
#include "shmem/jobs.h"
#include "shmem/release.h"
#include "shmem/segment.h"
#include "util/compat.h"
#include "worker/launcher.h"
#include "worker/worker.h"

#define NAP_MS 1000
#define NO_PROCESS_PAUSE_MS 50
#define RESTART_SECONDS 1

typedef struct Launched
{
	WorkerSlot slot;
	BackgroundWorkerHandle *handle;
} Launched;

/* Each is a subset of the one before. */
typedef enum DatabaseSet
{
	DATABASES_ALL,
	DATABASES_OPEN,	 /* they take connections */
	DATABASES_IN_USE /* and are not templates */
} DatabaseSet;

static Launched launched[MAX_WORKERS];

static BackgroundWorker
describe_process(const char *name, const char *function)
{
	BackgroundWorker process = {.bgw_flags =
									BGWORKER_SHMEM_ACCESS |
									BGWORKER_BACKEND_DATABASE_CONNECTION,
								.bgw_start_time = BgWorkerStart_ConsistentState,
								.bgw_restart_time = BGW_NEVER_RESTART};

	strlcpy(process.bgw_name, name, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, name, sizeof(process.bgw_type));
	strlcpy(process.bgw_library_name, "cachethru",
			sizeof(process.bgw_library_name));
	strlcpy(process.bgw_function_name, function,
			sizeof(process.bgw_function_name));
	return process;
}

void
launcher_register(void)
{
	BackgroundWorker process =
		describe_process("cachethru launcher", "cachethru_launcher_main");

	process.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&process);
}

/* The OIDs of the databases in a set. */
static List *
list_databases(DatabaseSet set)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	Assert(!IsTransactionOrTransactionBlock());

	StartTransactionCommand();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	MemoryContextSwitchTo(caller);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!database_is_invalid_form(database) &&
			(set < DATABASES_OPEN || database->datallowconn) &&
			(set < DATABASES_IN_USE || !database->datistemplate))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static bool
is_database_in(DatabaseSet set, Oid database)
{
	List *databases = list_databases(set);
	bool is_member = list_member_oid(databases, database);

	list_free(databases);
	return is_member;
}

/* Returns false if the server has no worker process to spare. */
static bool
launch(WorkerSlot slot)
{
	BackgroundWorker process =
		describe_process("cachethru worker", "cachethru_worker_main");
	Launched *entry = &launched[slot.number];

	Assert(slot.number >= 0 && slot.number < MAX_WORKERS);

	if (entry->handle)
		pfree(entry->handle);
	*entry = (Launched){slot, NULL};
	memcpy(process.bgw_extra, &slot, sizeof(slot));
	process.bgw_notify_pid = MyProcPid;
	if (RegisterDynamicBackgroundWorker(&process, &entry->handle))
		return true;
	jobs_release_slot(slot, false);
	jobs_note_failed_start();
	pg_usleep(NO_PROCESS_PAUSE_MS * 1000L);
	return false;
}

/* Release the slots of workers that exited too early to do so themselves. */
static void
reap_workers(void)
{
	for (int i = 0; i < MAX_WORKERS; i++)
	{
		pid_t pid;

		if (!launched[i].handle ||
			GetBackgroundWorkerPid(launched[i].handle, &pid) != BGWH_STOPPED)
			continue;
		jobs_release_slot(launched[i].slot, false);
		pfree(launched[i].handle);
		launched[i].handle = NULL;
	}
}

static void
launch_due_jobs(TimestampTz *next_due)
{
	Job job;
	WorkerSlot slot;

	while (jobs_take_due(&job, &slot, next_due))
	{
		if (is_database_in(DATABASES_OPEN, source_id_database(job.source)))
		{
			if (!launch(slot))
				break;
		}
		else if (is_database_in(DATABASES_ALL, source_id_database(job.source)))
		{
			/* Sessions that are still connected go on using its caches. */
			jobs_release_slot(slot, false);
		}
		else
		{
			/* A standby learns only here that a database was dropped. */
			jobs_release_slot(slot, true);
			release_caches(
				source_id_of_database(source_id_database(job.source)));
		}
	}
}

/* Start a JOB_DISCOVER in each database.  Returns those that have to wait. */
static List *
launch_discovery(List *databases)
{
	while (databases != NIL)
	{
		Job job = {.kind = JOB_DISCOVER,
				   .source = source_id_of_database(linitial_oid(databases))};
		WorkerSlot slot;

		if (!jobs_take_slot(&job, &slot) || !launch(slot))
			break;
		databases = list_delete_first(databases);
	}
	return databases;
}

static void
unregister_at_exit(int code, Datum argument)
{
	jobs_set_launcher(false);
}

void
cachethru_launcher_main(Datum argument)
{
	bool was_in_recovery = RecoveryInProgress();
	List *to_discover;

	if (IsBinaryUpgrade)
		proc_exit(0);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	worker_override_settings();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	before_shmem_exit(unregister_at_exit, 0);
	jobs_set_launcher(true);

	MemoryContextSwitchTo(TopMemoryContext);
	to_discover = list_databases(DATABASES_IN_USE);
	for (;;)
	{
		TimestampTz next_due =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), NAP_MS);

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		/* Exact caches start to work at promotion, and need their filters. */
		if (was_in_recovery && !RecoveryInProgress())
		{
			was_in_recovery = false;
			to_discover = list_databases(DATABASES_IN_USE);
		}

		reap_workers();
		filter_request_outdated();
		launch_due_jobs(&next_due);
		to_discover = launch_discovery(to_discover);

		(void) WaitLatch(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next_due),
			compat_wait_event("CachethruIdle"));
		ResetLatch(MyLatch);
	}
}
