/*
 * progress.c
 *		How far each running warm-up or filter build has come.
 *
 * Core's progress reporting has a fixed list of commands.  Here each backend
 * writes its own record with no lock; a torn read is off by one report.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"

#include "shmem/progress.h"
#include "shmem/segment.h"

static Progress *records;
static bool is_reporting;

void
progress_attach(bool create)
{
	records = segment_take(sizeof(Progress) * MaxBackends);
	if (create)
		memset(records, 0, sizeof(Progress) * MaxBackends);
}

void
progress_report(Phase phase, SourceId source, int64 done, int64 total)
{
	Assert(MyProc - ProcGlobal->allProcs < MaxBackends);

	records[MyProc - ProcGlobal->allProcs] =
		(Progress){phase, MyProcPid, source, done, Max(done, total)};
	is_reporting = phase != PHASE_NONE;
}

/* Also called when a transaction or a subtransaction aborts. */
void
progress_end(void)
{
	if (is_reporting)
		progress_report(PHASE_NONE, InvalidSourceId, 0, 0);
}

/* Copies of the records for this database. */
List *
progress_list(void)
{
	List *running = NIL;

	for (int i = 0; i < MaxBackends; i++)
	{
		Progress copy = *(volatile Progress *) &records[i];

		if (copy.phase != PHASE_NONE &&
			source_id_database(copy.source) == MyDatabaseId)
			running = lappend(
				running, memcpy(palloc(sizeof(copy)), &copy, sizeof(copy)));
	}
	return running;
}
