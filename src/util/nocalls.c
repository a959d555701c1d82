/*
 * nocalls.c
 *		Looking at users' objects without running their code.
 *
 * Parsing is not harmless: the literal '{1}'::some_domain[] runs the domain's
 * checks.  We parse on behalf of roles that never asked to run that code, such
 * as a superuser who lists the caches.  Every function that the executor is
 * about to call passes through nocalls_check() first (invariant 14).
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "util/nocalls.h"

static int depth = 0;

/* Call before any function is run. */
void
nocalls_check(Oid function)
{
	if (unlikely(depth > 0))
		ereport(ERROR, (errcode(ERRCODE_CALL_REFUSED),
						errmsg("examining it would run %s()",
							   get_func_name(function))));
}

/* Like subxact_try(), but the step fails rather than run any function. */
ErrorData *
nocalls_try(SubxactStep step, void *argument)
{
	ErrorData *volatile error = NULL;

	depth++;
	PG_TRY();
	{
		error = subxact_try(step, argument);
	}
	PG_FINALLY();
	{
		depth--;
	}
	PG_END_TRY();
	return error;
}
