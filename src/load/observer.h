/*
 * observer.h
 *		Watching a load run code that analysis could not look into.
 */
#ifndef CACHETHRU_OBSERVER_H
#define CACHETHRU_OBSERVER_H

#include "analyze/analysis.h"
#include "util/reasons.h"

typedef struct Observer
{
	const Analysis *analysis;
	List *flights; /* their waiters leave once the result is unfit */
	BypassReason unfit_reason; /* why the result must not be stored, if so */

	/* As they were when the load began. */
	Oid role;
	bool in_security_definer;
	TransactionId xid;
	uint32 parallel_unfit_reports;
	uint32 parallel_role_uses;

	struct Observer *outer;
} Observer;

/* A source may look things up itself, so observers nest. */
extern Observer *innermost_observer;

/* For the hooks.  They need shared memory. */
extern void observer_note_query(List *permissions);
extern void observer_note_call(Oid function);
extern void observer_note_command(const Node *statement);

extern bool observer_is_needed(const Analysis *analysis);
extern BypassReason observer_why_unobservable(const Analysis *analysis);
extern void observer_begin(Observer *observer, const Analysis *analysis,
						   List *flights);
extern void observer_end(Observer *observer);
extern void observer_note_lookup(const Analysis *inner);

#endif
