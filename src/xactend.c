/*
 * xactend.c
 *		What happens as a transaction ends, and in what order.
 */
#include "postgres.h"

#include "access/xact.h"

#include "define/cleanups.h"
#include "define/definition.h"
#include "define/repair.h"
#include "hooks.h"
#include "invalidate/ddlstamps.h"
#include "invalidate/notes.h"
#include "shmem/pendingcounts.h"
#include "shmem/progress.h"
#include "util/xactstate.h"

static void
before_commit(bool is_prepare)
{
	repair_before_commit();
	if (!segment_attached)
		return;
	stamps_set_floor(); /* invariant 8 */
	cleanups_before_commit(is_prepare);

	/* Stamp while the commit is still invisible (invariant 1). */
	notes_stamp();
	ddlstamps_stamp(is_prepare);
}

static void
after_end(bool is_commit)
{
	if (segment_attached)
		pendingcounts_end_transaction();
	progress_end();
	cleanups_run(InvalidSubTransactionId, is_commit);
	notes_end_transaction();
	repair_end_subtransaction(InvalidSubTransactionId);
	definitions_end_transaction();
	xactstate_end_transaction();
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			before_commit(event == XACT_EVENT_PRE_PREPARE);
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
		case XACT_EVENT_PREPARE:
			after_end(true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			after_end(false);
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	xactstate_abort_subtransaction();
	progress_end();
	cleanups_run(subtransaction, false);
	repair_end_subtransaction(subtransaction);
}

void
xactend_register(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
