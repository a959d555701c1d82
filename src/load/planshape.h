/*
 * planshape.h
 *		Looking at the nodes of a finished plan.
 */
#ifndef CACHETHRU_PLANSHAPE_H
#define CACHETHRU_PLANSHAPE_H

#include "nodes/plannodes.h"

typedef void (*PlanVisitor)(const Plan *node, void *context);

extern void planshape_walk(const PlannedStmt *plan, PlanVisitor visit,
						   void *context);
extern bool planshape_suits_any_key(const PlannedStmt *generic);

#endif
