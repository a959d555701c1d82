/*
 * xactstate.c
 *		What this transaction has done that matters to the cache.
 */
#include "postgres.h"

#include "access/xact.h"

#include "util/xactstate.h"

static XactState state = {.number = 1, .epoch = 1};
const XactState *const xact_state = &state;

/* A statement that writes has started. */
void
xactstate_note_write(void)
{
	state.epoch++;
	state.has_written = true;
}

/* cache_invalidate() was called, so that cache is now bypassed. */
void
xactstate_note_invalidation(void)
{
	state.epoch++;
}

/*
 * A definition or a privilege may have changed.  An invalidation message does
 * not say whose change it is, but our own would come with an xid.
 */
void
xactstate_note_catalog_change(bool may_be_own)
{
	state.epoch++;
	if (may_be_own && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		state.may_have_own_ddl = true;
}

void
xactstate_note_imported_snapshot(void)
{
	state.snapshot_is_imported = true;
}

/* Call for each command, query and change to the catalogs, nested ones too. */
void
xactstate_note_command(bool only_analyzes)
{
	state.only_analyzed = only_analyzes;
}

/* The rollback releases locks that verdicts count on. */
void
xactstate_abort_subtransaction(void)
{
	state.epoch++;
}

void
xactstate_end_transaction(void)
{
	/* One VACUUM or ANALYZE takes many transactions. */
	state = (XactState){.number = state.number + 1,
						.epoch = state.epoch + 1,
						.only_analyzed = state.only_analyzed};
}
