/*
 * walker.h
 *		The state of the recursive walk over all that a source reads or calls.
 *
 * Private to the walk, which analyze.c starts.  It consists of relations.c,
 * queries.c, functions.c, sqlbody.c, operators.c, literals.c and typeio.c.
 * These call each other in a circle, because views, functions and types can
 * contain one another.
 */
#ifndef CACHETHRU_WALKER_H
#define CACHETHRU_WALKER_H

#include "analyze/analysis.h"

typedef struct Walker
{
	Analysis *result;

	/* The input of keymap_solve(). */
	List *levels;	   /* a QueryLevel for each query visited */
	List *table_items; /* the FromItem of each of result->tables */

	/* OIDs of the views and functions that we are inside, outermost first. */
	List *open_views;
	List *open_functions;

	/*
	 * Grows with each read of a table, a setting, the role or the clock.  If
	 * visiting an expression leaves it unchanged, the expression reads none.
	 */
	int input_count;

	/*
	 * The type "record" does not say what its fields are.  So if the source
	 * prints or compares one, each type that might be a field is checked once
	 * the walk is over.
	 */
	List *field_types;
	bool prints_records;
	bool compares_records;
} Walker;

/* Whose privileges apply at a place in a query.  InvalidOid is the caller. */
typedef struct EffectiveRoles
{
	Oid relation_role; /* for relations: inside a view, its owner */
	Oid current_role;  /* current_user: inside SECURITY DEFINER, the owner */
} EffectiveRoles;

extern void walker_refuse(Walker *walker, int sqlstate, const char *hint,
						  const char *format, ...) pg_attribute_printf(4, 5);
extern void walker_needs_ttl(Walker *walker, const char *what,
							 const char *object);
extern void walker_note_folded(Walker *walker, Folded folded);
extern void walker_fingerprint(Walker *walker, uint64 value);
extern void walker_add_setting(Walker *walker, const char *name);
extern List *walker_type_parts(Walker *walker, Oid type);
extern int walker_type_traits(Walker *walker, Oid type);

#endif
