/*
 * folding.h
 *		Noticing when the planner builds a function's result into a plan.
 */
#ifndef CACHETHRU_FOLDING_H
#define CACHETHRU_FOLDING_H

#include "utils/plancache.h"

#include "analyze/analysis.h"

extern void folding_note_call(Oid function);
extern const char *folding_begin_planning(const char *text);
extern void folding_end_planning(const char *outer_text);
extern void folding_renew_function_plans(const Analysis *analysis);
extern CachedPlan *folding_get_plan(CachedPlanSource *source,
									ParamListInfo parameters,
									ResourceOwner owner);

#endif
