/*
 * folding.h
 *		Noticing when the planner builds a function's result into a plan.
 */
#ifndef CACHETHRU_FOLDING_H
#define CACHETHRU_FOLDING_H

#include "utils/plancache.h"

extern void folding_init(void);
extern CachedPlan *folding_get_plan(CachedPlanSource *source,
									ParamListInfo parameters,
									ResourceOwner owner);

#endif
