/*
 * keymap.h
 *		Which columns beneath a view carry its key.
 */
#ifndef CACHETHRU_KEYMAP_H
#define CACHETHRU_KEYMAP_H

#include "nodes/parsenodes.h"

#include "catalog/analysis.h"

/*
 * A pin says that for one key's result, only those rows of a range table entry
 * matter whose column equals one part of that key.
 */
typedef struct Pin
{
	int varno;
	AttrNumber attno;
	int part;
} Pin;

/* One query, within those that its Vars can refer to. */
typedef struct QueryLevel
{
	Query *query;
	struct QueryLevel *outer;
	const KeyColumn *keys;
	List *pins;
	List *conditions;
	Bitmapset *joined; /* the range table entries in FROM */
} QueryLevel;

extern List *keymap_add_pin(List *pins, int varno, AttrNumber attno, int part);
extern AttrNumber keymap_pinned_column(List *pins, int part);
extern void keymap_derive(QueryLevel *level, List *output_pins);
extern List *keymap_entry_pins(const QueryLevel *level, int varno);
extern List *keymap_sublink_pins(QueryLevel *level, SubLink *sublink);

#endif
