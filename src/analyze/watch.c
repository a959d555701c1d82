/*
 * watch.c
 *		What a table's trigger does for one cache, as the trigger's arguments.
 *
 * A watch is three arguments, such as 'public.spend', 'user_id' and
 * 'user_id, total'.  For a join, the second is like '2: author_id'.  With them
 * a writer needs no view, definition or lock of ours, and a reader checks that
 * they say what it needs (invariant 9).  They are in users' dumps: every later
 * release must read them.
 */
#include "postgres.h"

#include <limits.h>

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "analyze/source.h"
#include "analyze/watch.h"

#define ALL_COLUMNS "*"

static bool
read_key(Watch *watch, char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end == ':' && number > 0 && number <= INT_MAX)
	{
		watch->join_number = (int) number;
		text = end + 1;
	}

	/* Unlike a name, an expression must not be truncated. */
	return SplitGUCList(text, ',', &watch->key_terms) &&
		   list_length(watch->key_terms) <= MAX_KEY_COLUMNS;
}

/*
 * Parse a trigger's arguments.  A malformed watch is left out, and a cache that
 * needs it then bypasses.
 */
List *
watches_from_arguments(char **arguments, int count)
{
	List *watches = NIL;

	for (; count >= WATCH_ARGUMENTS;
		 count -= WATCH_ARGUMENTS, arguments += WATCH_ARGUMENTS)
	{
		Watch *watch = palloc0(sizeof(Watch));

		watch->cache_name = pstrdup(arguments[0]);
		watch->reads_all = strcmp(arguments[2], ALL_COLUMNS) == 0;
		if (read_key(watch, pstrdup(arguments[1])) &&
			(watch->reads_all ||
			 SplitIdentifierString(pstrdup(arguments[2]), ',',
								   &watch->read_names)))
			watches = lappend(watches, watch);
	}
	return watches;
}

static char *
key_text(const Watch *watch)
{
	char *terms = join_names(watch->key_terms);

	return watch->join_number > 0 ?
			   psprintf("%d: %s", watch->join_number, terms) :
			   terms;
}

/* Returns a list of new strings. */
List *
watches_to_arguments(List *watches)
{
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, watches)
	{
		Watch *watch = lfirst(cell);

		arguments = lappend(arguments, pstrdup(watch->cache_name));
		arguments = lappend(arguments, key_text(watch));
		arguments = lappend(arguments, watch->reads_all ?
										   pstrdup(ALL_COLUMNS) :
										   join_names(watch->read_names));
	}
	return arguments;
}

static bool
has_name(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

static bool
covers(const Watch *watch, const Watch *needed)
{
	ListCell *cell;

	if (strcmp(watch->cache_name, needed->cache_name) != 0)
		return false;
	if (strcmp(key_text(watch), key_text(needed)) != 0)
		return false;
	if (watch->reads_all || needed->reads_all)
		return watch->reads_all;
	foreach(cell, needed->read_names)
	{
		if (!has_name(watch->read_names, lfirst(cell)))
			return false;
	}
	return true;
}

/* Does one of the watches have the needed key, and all its columns? */
bool
watches_cover(List *watches, const Watch *needed)
{
	ListCell *cell;

	foreach(cell, watches)
	{
		if (covers(lfirst(cell), needed))
			return true;
	}
	return false;
}
