/*
 * operators.h
 *		Analysis of the functions that compare, sort and hash for a source.
 */
#ifndef CACHETHRU_OPERATORS_H
#define CACHETHRU_OPERATORS_H

#include "analyze/analysis.h"

extern void operators_visit(Analysis *analysis, Oid opno, Node *call,
							Actor actor);
extern void operators_visit_type(Analysis *analysis, Oid type, Actor actor);

#endif
