/*
 * functions.h
 *		Analysis of the functions that a source calls.
 */
#ifndef CACHETHRU_FUNCTIONS_H
#define CACHETHRU_FUNCTIONS_H

#include "catalog/analysis.h"

extern void functions_visit(Analysis *analysis, Oid function, Node *node,
							Actor actor);
extern void functions_note_side_effect(Analysis *analysis);
extern void functions_note_database_name(Analysis *analysis);

#endif
