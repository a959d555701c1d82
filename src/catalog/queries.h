/*
 * queries.h
 *		Analysis of the queries and expressions beneath a source.
 */
#ifndef CACHETHRU_QUERIES_H
#define CACHETHRU_QUERIES_H

#include "catalog/keymap.h"

extern QueryLevel *queries_visit(Analysis *analysis, Query *query, Actor actor,
								 const char *source_text);

#endif
