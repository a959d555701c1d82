/*
 * subxact.c
 *		Running a step in a subtransaction, so that it may fail or be undone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "util/subxact.h"
#include "util/unpromised.h"

/*
 * Returns the step's error, or NULL.  A cancel is not caught.  The step runs in
 * the caller's memory context, so what it allocates survives either way.
 */
ErrorData *
subxact_try(SubxactStep step, void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile bool keep = false;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		keep = step(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (keep)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

/*
 * Is the error being handled a cancel or statement_timeout of this backend?  A
 * remote server's has the same SQLSTATE, but is a failure of the source.
 */
bool
error_is_own_cancel(MemoryContext context)
{
	MemoryContext caller;
	ErrorData *error;
	bool is_own;

	if (geterrcode() != ERRCODE_QUERY_CANCELED)
		return false;
	caller = MemoryContextSwitchTo(context);
	error = CopyErrorData();
	is_own = unpromised_is_from_interrupt(error);
	FreeErrorData(error);
	MemoryContextSwitchTo(caller);
	return is_own;
}
