/*
 * watch.h
 *		What a table's trigger does for one cache, as the trigger's arguments.
 */
#ifndef CACHETHRU_WATCH_H
#define CACHETHRU_WATCH_H

#include "nodes/pg_list.h"

/* Trigger arguments per watch.  The first is the name of its cache. */
#define WATCH_ARGUMENTS 3

typedef struct Watch
{
	char *cache_name;

	/*
	 * For each part of the key, the table's column or expression that equals
	 * it, as a term; see rowkey.c.  If this is NIL, a write drops the whole
	 * cache.
	 */
	List *key_terms;

	/*
	 * For scope "join", the Dependency's number, and key_terms is what the
	 * table is joined by.  Otherwise zero.
	 */
	int join_number;

	/* An UPDATE that changes none of these drops nothing. */
	List *read_names;
	bool reads_all;
} Watch;

extern List *watches_from_arguments(char **arguments, int count);
extern List *watches_to_arguments(List *watches);
extern bool watches_cover(List *watches, const Watch *needed);

#endif
