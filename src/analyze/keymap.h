/*
 * keymap.h
 *		Which rows beneath a view can affect one key's result.
 */
#ifndef CACHETHRU_KEYMAP_H
#define CACHETHRU_KEYMAP_H

#include "nodes/parsenodes.h"

#include "analyze/analysis.h"

/* A relation or a subquery in FROM, or the subquery of a SubLink. */
typedef struct FromItem
{
	struct QueryLevel *query; /* NULL unless it is a view or a subquery */
	TableRef *table;		  /* NULL unless it is a table */
	SubLink *sublink;
	List *restrictions; /* the Restrictions on its output */
} FromItem;

/* One use of a query.  Each reference to a view or a CTE is a use. */
typedef struct QueryLevel
{
	Query *query;
	struct QueryLevel *outer; /* the enclosing query, for outer references */
	FromItem *items;		  /* by range table index */
	List *sublinks;			  /* FromItems */
	List *conditions;
	Bitmapset *joined; /* the range table entries in FROM */
} QueryLevel;

extern QueryLevel *keymap_make_level(Query *query, QueryLevel *outer);
extern List *keymap_deciding_clauses(Query *query, int varno);
extern void keymap_solve(Analysis *analysis, FromItem *source, List *levels,
						 List *table_items);

#endif
