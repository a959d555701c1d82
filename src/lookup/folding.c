/*
 * folding.c
 *		Noticing when the planner builds a function's result into a plan.
 *
 * The planner calls an IMMUTABLE function whose arguments are constants, and
 * keeps only the result.  Real schemas put that label on functions that read a
 * table, a setting or the role, so such a plan is right for one execution.  The
 * call may be in a policy or in an inlined function, where nothing in the
 * finished plan shows it.  So we watch the planner make it.
 *
 * Since PostgreSQL 18, functions in SQL keep plans of their own, which can hold
 * such results too, and literals that were parsed under other settings.  They
 * can be discarded only together with all the session's plans.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/syscache.h"

#include "compat.h"
#include "lookup/folding.h"
#include "lookup/variant.h"

static object_access_hook_type next_access_hook;
static int plannings_under_way = 0;
static uint64 folded_calls = 0;

/* The settings that all the session's plans were made under; zero if unsure. */
static uint64 settings_of_plans = 0;

/* Functions in C are trusted, as they are in functions.c. */
static pg_noinline bool
may_be_mislabelled(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;

	return form && form->provolatile == PROVOLATILE_IMMUTABLE &&
		   form->prolang != ClanguageId;
}

static void
count_folded_call(ObjectAccessType access, Oid class, Oid object, int column,
				  void *arg)
{
	if (unlikely(plannings_under_way > 0) && access == OAT_FUNCTION_EXECUTE &&
		object >= FirstNormalObjectId && may_be_mislabelled(object))
		folded_calls++;
	if (next_access_hook)
		next_access_hook(access, class, object, column, arg);
}

void
folding_init(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = count_folded_call;
}

/* Like GetCachedPlan(), but a plan with such a result is not used again. */
CachedPlan *
folding_get_plan(CachedPlanSource *source, ParamListInfo parameters,
				 ResourceOwner owner)
{
	uint64 folded_before = folded_calls;
	CachedPlan *volatile plan = NULL;

	plannings_under_way++;
	PG_TRY();
	{
		plan = GetCachedPlan(source, parameters, owner, NULL);
	}
	PG_FINALLY();
	{
		plannings_under_way--;
		if (folded_calls != folded_before && source->gplan)
			source->gplan->is_valid = false;
	}
	PG_END_TRY();
	return plan;
}

/* Call whenever a statement is planned. */
void
folding_note_planning(void)
{
	if (unlikely(settings_of_plans != 0) &&
		settings_of_plans != variant_of_usual_settings())
		settings_of_plans = 0;
}

/* Call before a load whose result others will get. */
void
folding_renew_function_plans(Frozen frozen)
{
	if (!COMPAT_KEEPS_FUNCTION_PLANS || frozen == FROZEN_NOTHING ||
		(frozen == FROZEN_USUAL_SETTINGS &&
		 settings_of_plans == variant_of_usual_settings()))
		return;
	ResetPlanCache();
	settings_of_plans = variant_of_usual_settings();
}
