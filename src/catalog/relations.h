/*
 * relations.h
 *		Analysis of one occurrence of a relation beneath a source.
 */
#ifndef CACHETHRU_RELATIONS_H
#define CACHETHRU_RELATIONS_H

#include "catalog/analysis.h"

extern void relations_visit(Analysis *analysis, Oid relid, bool with_children,
							Bitmapset *columns, List *pins, Actor actor);

#endif
