/*
 * queries.h
 *		Analysis of the queries and expressions beneath a source.
 */
#ifndef CACHETHRU_QUERIES_H
#define CACHETHRU_QUERIES_H

#include "nodes/parsenodes.h"

#include "catalog/analysis.h"

extern void queries_visit(Analysis *analysis, Query *query, List *pins,
						  Actor actor, const char *source_text);

#endif
