/*
 * queries.h
 *		Analysis of the queries and expressions beneath a source.
 */
#ifndef CACHETHRU_QUERIES_H
#define CACHETHRU_QUERIES_H

#include "analyze/walker.h"

#include "analyze/keymap.h"

extern QueryLevel *queries_visit(Walker *walker, Query *query,
								 EffectiveRoles roles, List *literals);
extern void queries_visit_expression(Walker *walker, Node *expression,
									 EffectiveRoles roles);
extern void queries_visit_domain(Walker *walker, Oid domain,
								 EffectiveRoles roles);

#endif
