/*
 * plans.h
 *		The queries that load a source, and for how long their plans are kept.
 */
#ifndef CACHETHRU_PLANS_H
#define CACHETHRU_PLANS_H

#include "utils/plancache.h"

#include "load/load.h"

extern CachedPlanSource *plans_for_one_key(const Load *load);
extern CachedPlanSource *plans_for_many_keys(const Load *load);
extern CachedPlanSource *plans_for_other_types(const Analysis *analysis,
											   const Oid *types);
extern CachedPlan *plans_get(const Load *load, CachedPlanSource *source,
							 ParamListInfo parameters, ResourceOwner owner);
extern void plans_forget(Loader *loader);

#endif
