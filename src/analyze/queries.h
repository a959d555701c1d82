/*
 * queries.h
 *		Analysis of the queries and expressions beneath a source.
 */
#ifndef CACHETHRU_QUERIES_H
#define CACHETHRU_QUERIES_H

#include "analyze/keymap.h"

extern QueryLevel *queries_visit(Analysis *analysis, Query *query, Actor actor,
								 List *literals);
extern void queries_visit_expression(Analysis *analysis, Node *expression,
									 Actor actor);
extern void queries_visit_domain(Analysis *analysis, Oid domain, Actor actor);

#endif
