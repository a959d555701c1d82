/*
 * functions.h
 *		Analysis of the functions that a source calls.
 */
#ifndef CACHETHRU_FUNCTIONS_H
#define CACHETHRU_FUNCTIONS_H

#include "access/htup.h"
#include "catalog/pg_proc.h"

#include "analyze/analysis.h"

typedef struct Call
{
	Analysis *analysis;
	HeapTuple tuple;
	Form_pg_proc function;
	Node *node; /* NULL for one that the query does not name */
	Actor actor;
} Call;

extern void functions_visit(Analysis *analysis, Oid function, Node *node,
							Actor actor);
extern void functions_add_use(Analysis *analysis, Oid function, Oid role);
extern bool functions_is_in_c(Oid function);
extern void functions_print_arguments(Analysis *analysis, Node *call);
extern void functions_note_side_effect(Analysis *analysis);
extern void functions_note_database_name(Analysis *analysis);

/* For sqlbody.c. */
extern Datum functions_attribute(const Call *call, AttrNumber attno);
extern void functions_note_opaque(const Call *call);
extern void functions_note_name_lookups(const Call *call);

#endif
