/*
 * rowtrigger.h
 *		The row trigger: from a written row to the words that it affects.
 */
#ifndef CACHETHRU_ROWTRIGGER_H
#define CACHETHRU_ROWTRIGGER_H

#include "commands/trigger.h"

/* One of our triggers, as a statement fires it for row after row. */
typedef struct TriggerCall
{
	const Trigger *trigger;
	Relation table;
	struct ResolvedTrigger *resolved; /* saves a search; start with NULL */
} TriggerCall;

extern void rowtrigger_note(TriggerCall *call, TupleTableSlot *old,
							TupleTableSlot *new);

#endif
