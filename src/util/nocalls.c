/*
 * nocalls.c
 *		Looking at users' objects without running their code.
 *
 * Parsing is not harmless: the literal '{1}'::some_domain[] runs the domain's
 * checks.  We parse on behalf of roles that never asked to run that code, such
 * as a superuser who lists the caches.  Every function that the executor is
 * about to call passes through this hook first.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "utils/lsyscache.h"

#include "util/nocalls.h"

static object_access_hook_type next_access_hook;
static int depth = 0;

static void
refuse_execution(ObjectAccessType access, Oid class, Oid object, int column,
				 void *arg)
{
	if (unlikely(depth > 0) && access == OAT_FUNCTION_EXECUTE)
		ereport(ERROR,
				(errcode(ERRCODE_CALL_REFUSED),
				 errmsg("examining it would run %s()", get_func_name(object))));
	if (next_access_hook)
		next_access_hook(access, class, object, column, arg);
}

void
nocalls_init(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = refuse_execution;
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
