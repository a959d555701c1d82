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
	FiringSite site = {event->tg_trigger, event->tg_relation, caller->fn_extra};

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		rowtrigger_note(&site, NULL, event->tg_trigslot);
	else
		rowtrigger_note(&site, event->tg_trigslot,
						TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
							event->tg_newslot :
							NULL);
	caller->fn_extra = site.watchers;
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

/* Being called has run _PG_init(), in a server that does not preload us. */
Datum
cachethru_load_library(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}
