/*
 * loader.c
 *		Reading keys from a source, in the quickest way that it allows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "optimizer/planner.h"
#include "utils/snapmgr.h"

#include "load/loader.h"
#include "load/plans.h"
#include "load/probe.h"
#include "load/query.h"

/* The quickest comes first.  The last takes any keys. */
static const LoadMethod methods[] = {probe_load, query_load};

/* Add each key's rows to its answer.  Takes LoadKeys. */
void
loader_load(const Load *load, List *keys)
{
	Assert(load->is_permitted || !load->is_shared);
	Assert(load->snapshot == GetActiveSnapshot());
	for (Size i = 0; i < lengthof(methods); i++)
	{
		if (methods[i](load, keys))
			return;
	}
	elog(ERROR, "no method could load the keys");
}

/* Is a source's code running?  It may itself look things up. */
bool
loader_is_running(void)
{
	return query_is_running();
}

/* Does loading a key take no more than an index probe? */
bool
loader_is_cheap(Loader *loader)
{
	return probe_exists(loader);
}

/* How large the planner expects a key's rows to be. */
double
loader_expected_bytes(Loader *loader)
{
	if (loader->expected_bytes == 0)
	{
		CachedPlanSource *source =
			plans_for_other_types(&loader->definition->analysis, NULL);
		const Plan *plan = standard_planner(linitial(source->query_list),
											source->query_string, 0, NULL)
							   ->planTree;

		loader->expected_bytes =
			Max(plan->plan_rows, 1) *
			(plan->plan_width + (int) SizeofHeapTupleHeader);
	}
	return loader->expected_bytes;
}

/* Have the next load planned anew. */
void
loader_forget_plans(Loader *loader)
{
	plans_forget(loader);
}
