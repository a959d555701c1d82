/*
 * triggerrows.h
 *		Our triggers, as rows of pg_trigger.
 */
#ifndef CACHETHRU_TRIGGERROWS_H
#define CACHETHRU_TRIGGERROWS_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

/* A trigger that calls our function for every written row. */
typedef struct TriggerRow
{
	Oid oid; /* invalid if it is yet to be created */
	Oid relid;
	char *name;
	char enabled;
	bool is_clone;	 /* of the trigger on a partitioned table above */
	List *arguments; /* strings; see watch.c */
} TriggerRow;

extern List *triggerrows_find(AttrNumber column, Oid value);
extern List *triggerrows_on(Oid relid);
extern List *triggerrows_for_cache(Oid relid, const char *cache_name);
extern List *triggerrows_watches(const TriggerRow *trigger);
extern TriggerRow *triggerrows_own(Oid relid);
extern char *triggerrows_choose_name(Oid relid);
extern void triggerrows_write(const TriggerRow *trigger);

#endif
