/*
 * installed.h
 *		Our triggers, as rows of pg_trigger.
 */
#ifndef CACHETHRU_INSTALLED_H
#define CACHETHRU_INSTALLED_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

#define TRIGGER_FUNCTION "note_write"

/* A trigger that calls our function for every written row. */
typedef struct Installed
{
	Oid oid; /* invalid if it is yet to be created */
	Oid relid;
	char *name;
	char enabled;
	bool is_clone;	 /* of the trigger on a partitioned table above */
	List *arguments; /* strings; see watch.c */
} Installed;

extern Oid installed_function(void);
extern List *installed_find(AttrNumber column, Oid value);
extern List *installed_on(Oid relid);
extern List *installed_for_cache(Oid relid, const char *cache_name);
extern List *installed_watches(const Installed *trigger);
extern Installed *installed_own(Oid relid);
extern char *installed_choose_name(Oid relid);
extern void installed_write(const Installed *trigger);

#endif
