/*
 * folding.c
 *		Noticing when the planner builds a value into a plan that is kept.
 *
 * The planner calls an IMMUTABLE function whose arguments are constants, and
 * keeps only the result.  Real schemas put that label on functions that read a
 * table, a setting or the role, so such a plan is right for one execution.  The
 * call may be in a policy or in an inlined function, where nothing in the
 * finished plan shows it.  So we watch the planner make it.
 *
 * Functions keep plans of their own: those in PL/pgSQL, and since PostgreSQL 18
 * those in SQL.  These can hold such results too, and literals that were parsed
 * under other settings.  They can be discarded only together with all the
 * session's plans, so we do that only if one may have been affected.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/syscache.h"

#include "load/folding.h"
#include "load/observer.h"
#include "load/variant.h"
#include "util/compat.h"
#include "util/unpromised.h"

/* The text of the statement that is being planned, or NULL. */
static const char *planned_text;

/* The load whose plan is being fetched, and whether it has a folded call. */
static const CachedPlanSource *load;
static bool load_has_folded;

/*
 * The settings under which all the plans of functions were made.  It is zero if
 * they differ, or if one of the plans holds a function's result.
 */
static uint64 settings_of_plans = 0;

/* Functions in C are trusted, as they are in functions.c. */
static bool
may_be_mislabelled(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;

	return form && form->provolatile == PROVOLATILE_IMMUTABLE &&
		   form->prolang != ClanguageId;
}

static bool
is_planning_load(void)
{
	return load && planned_text == load->query_string;
}

/* Neither a client's own statement nor a load's is kept by a function. */
static bool
may_be_planning_function(void)
{
	return !unpromised_is_client_text(planned_text) && !is_planning_load();
}

static pg_noinline void
note_call_while_planning(Oid function)
{
	if ((!load && settings_of_plans == 0) || !may_be_mislabelled(function))
		return;
	load_has_folded = true;
	if (may_be_planning_function())
		settings_of_plans = 0;
}

/* Call before any function is run. */
void
folding_note_call(Oid function)
{
	if (unlikely(planned_text) && function >= FirstNormalObjectId)
		note_call_while_planning(function);
}

/* Returns what folding_end_planning() takes, which must follow an error too. */
const char *
folding_begin_planning(const char *text)
{
	const char *outer_text = planned_text;

	planned_text = text ? text : "";
	if (unlikely(settings_of_plans != 0) && may_be_planning_function() &&
		settings_of_plans != variant_of_usual_settings())
		settings_of_plans = 0;
	return outer_text;
}

void
folding_end_planning(const char *outer_text)
{
	planned_text = outer_text;
}

/* Like GetCachedPlan(), but a plan with a folded call is not used again. */
CachedPlan *
folding_get_plan(CachedPlanSource *source, ParamListInfo parameters,
				 ResourceOwner owner)
{
	const CachedPlanSource *outer_load = load;
	bool outer_has_folded = load_has_folded;
	CachedPlan *volatile plan = NULL;

	load = source;
	load_has_folded = false;
	PG_TRY();
	{
		plan = GetCachedPlan(source, parameters, owner, NULL);
	}
	PG_FINALLY();
	{
		if (load_has_folded)
			unpromised_invalidate_plan(source);
		load = outer_load;
		load_has_folded = outer_has_folded;
	}
	PG_END_TRY();
	return plan;
}

/* Call before a load whose result others will get. */
void
folding_renew_function_plans(const Analysis *analysis)
{
	Folded folded = COMPAT_KEEPS_FUNCTION_PLANS ? analysis->folded_in_bodies :
												  FOLDED_NOTHING;
	uint64 settings;

	if (folded == FOLDED_NOTHING && !observer_is_needed(analysis))
		return;
	settings = variant_of_usual_settings();
	if (folded == FOLDED_ANYTHING || settings_of_plans != settings)
		ResetPlanCache();
	settings_of_plans = settings;
}
