/*
 * functions.h
 *		Analysis of the functions that a source calls.
 */
#ifndef CACHETHRU_FUNCTIONS_H
#define CACHETHRU_FUNCTIONS_H

#include "access/htup.h"
#include "catalog/pg_proc.h"

#include "analyze/walker.h"

/* A function that is being visited, and where it is called. */
typedef struct Call
{
	Walker *walker;
	HeapTuple tuple;
	Form_pg_proc function;
	Node *node; /* NULL for one that the query does not name */
	EffectiveRoles roles;
} Call;

extern void functions_visit(Walker *walker, Oid function, Node *node,
							EffectiveRoles roles);
extern void functions_add_use(Walker *walker, Oid function, Oid role);
extern void functions_print_arguments(Walker *walker, Node *call);
extern void functions_note_side_effect(Walker *walker);
extern void functions_note_database_name(Walker *walker);

/* For sqlbody.c. */
extern Datum functions_attribute(const Call *call, AttrNumber attno);
extern void functions_note_opaque(const Call *call);
extern void functions_note_name_lookups(const Call *call);

#endif
