/*
 * triggerfuncs.c
 *		The functions that triggers call.
 */
#include "postgres.h"

#include "invalidate/rowtrigger.h"
#include "shmem/segment.h"
#include "util/compat.h"

COMPAT_SQL_FUNCTION(cachethru_note_write);
COMPAT_SQL_FUNCTION(cachethru_load_library);

static void
note_event(const TriggerData *event, FmgrInfo *caller)
{
	TriggerCall call = {event->tg_trigger, event->tg_relation,
						caller->fn_extra};

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		rowtrigger_note(&call, NULL, event->tg_trigslot);
	else
		rowtrigger_note(&call, event->tg_trigslot,
						TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
							event->tg_newslot :
							NULL);
	caller->fn_extra = call.resolved;
}

Datum
cachethru_note_write(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (const TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(event->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("note_write() must be fired after each row"),
						errhint("Let cache_create() install its triggers.")));

	/* Without shared memory there is nothing to invalidate. */
	if (segment_attached)
		note_event(event, fcinfo->flinfo);
	PG_RETURN_POINTER(NULL);
}

/*
 * Does nothing itself.  Calling it loads the library, and so installs the hooks
 * in a server that does not preload it.
 */
Datum
cachethru_load_library(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}
