/*
 * folding.h
 *		Noticing when the planner builds a function's result into a plan.
 */
#ifndef CACHETHRU_FOLDING_H
#define CACHETHRU_FOLDING_H

#include "utils/plancache.h"

#include "catalog/analysis.h"

extern void folding_init(void);
extern void folding_note_planning(void);
extern void folding_renew_function_plans(Frozen frozen);
extern CachedPlan *folding_get_plan(CachedPlanSource *source,
									ParamListInfo parameters,
									ResourceOwner owner);

#endif
