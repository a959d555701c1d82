/*
 * plans.h
 *		The queries that load a source, and for how long their plans are kept.
 */
#ifndef CACHETHRU_PLANS_H
#define CACHETHRU_PLANS_H

#include "utils/plancache.h"

#include "lookup/lookup.h"

extern CachedPlanSource *plans_for_one_key(const Request *request);
extern CachedPlanSource *plans_for_many_keys(const Request *request);
extern CachedPlanSource *plans_for_other_types(const Analysis *analysis,
											   const Oid *types);
extern CachedPlan *plans_get(const Request *request, CachedPlanSource *source,
							 ParamListInfo parameters, ResourceOwner owner);
extern void plans_forget(Reader *reader);

#endif
