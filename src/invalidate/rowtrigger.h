/*
 * rowtrigger.h
 *		The row trigger: from a written row to the words that it affects.
 */
#ifndef CACHETHRU_ROWTRIGGER_H
#define CACHETHRU_ROWTRIGGER_H

#include "commands/trigger.h"

/* One of our triggers, as a statement fires it for row after row. */
typedef struct FiringSite
{
	const Trigger *trigger;
	Relation table;
	struct TriggerWatchers *watchers; /* a memo, which may be left NULL */
} FiringSite;

extern void rowtrigger_note(FiringSite *site, TupleTableSlot *old,
							TupleTableSlot *new);

#endif
