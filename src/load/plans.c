/*
 * plans.c
 *		The queries that load a source, and for how long their plans are kept.
 *
 * What a load returns is served to other roles and sessions.  So a plan is used
 * again only if planning anew would give the same results (invariant 15).
 * PostgreSQL's plan cache sees to changes in the catalogs, and folding.c to
 * users' IMMUTABLE functions; the rest is here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "load/folding.h"
#include "load/observer.h"
#include "load/plans.h"
#include "load/planshape.h"
#include "load/variant.h"
#include "shmem/hash.h"
#include "util/compat.h"
#include "util/unpromised.h"

typedef struct KeptQuery
{
	CachedPlanSource *source;
	uint64 planned_under; /* see planner_inputs() */
} KeptQuery;

/* The plans are dropped when the definition's memory is freed. */
typedef struct Plans
{
	KeptQuery one_key;
	KeptQuery many_keys;
	MemoryContextCallback on_reset;
} Plans;

static void
free_plans(void *argument)
{
	Plans *plans = argument;

	if (plans->one_key.source)
		DropCachedPlan(plans->one_key.source);
	if (plans->many_keys.source)
		DropCachedPlan(plans->many_keys.source);
}

static Plans *
plans_of(Loader *loader)
{
	MemoryContext context = loader->definition->context;

	if (!loader->plans)
	{
		loader->plans = MemoryContextAllocZero(context, sizeof(Plans));
		loader->plans->on_reset.func = free_plans;
		loader->plans->on_reset.arg = loader->plans;
		MemoryContextRegisterResetCallback(context, &loader->plans->on_reset);
	}
	return loader->plans;
}

static CachedPlanSource *
prepare(const char *sql, int count, Oid *types)
{
	RawStmt *statement = linitial(pg_parse_query(sql));
	CachedPlanSource *source = CreateCachedPlan(statement, sql, CMDTAG_SELECT);
	List *queries =
		pg_analyze_and_rewrite_fixedparams(statement, sql, types, count, NULL);

	CompleteCachedPlan(source, queries, NULL, types, count, NULL, NULL,
					   CURSOR_OPT_PARALLEL_OK, false);
	return source;
}

/* The parameters have the key's own types, unless others are given. */
static CachedPlanSource *
prepare_one_key(const Analysis *analysis, const Oid *given_types)
{
	Oid types[MAX_KEY_COLUMNS];
	char *sql =
		source_sql_one_key(&analysis->source, "s.*", given_types, types);

	return prepare(sql, analysis->source.key_count, types);
}

/*
 * "= ANY" and joins are not pushed into a view's grouped subqueries, but a
 * parameter is, and OFFSET 0 makes each key one.  It also keeps the view's
 * order.  A table has neither, so the planner may join it as it likes.
 */
static CachedPlanSource *
prepare_many_keys(const Analysis *analysis)
{
	Oid array_type = get_array_type(analysis->source.keys[0].type.type);

	return prepare(
		source_sql_many_keys(&analysis->source,
							 analysis->runs_code || analysis->reads_foreign),
		1, &array_type);
}

/* Has analysis seen all that the query will hold?  It sees no policies. */
static bool
is_analyzed(const Load *load)
{
	return load->is_permitted &&
		   !load->loader->definition->analysis.refusal.message;
}

/* A digest of what goes into a plan without the plan cache following it. */
static uint64
planner_inputs(const Load *load, const CachedPlanSource *source)
{
	/* Built-ins are folded, and inlined text is parsed, under these. */
	uint64 digest = hash_step(variant_of_usual_settings(),
							  compat_restricts_relation_kinds());

	if (load->loader->definition->options->vary_by_names != NIL)
		digest = hash_step(digest, load->variant);

	/*
	 * Here the query itself applies policies and checks privileges.  Both go by
	 * roles' memberships, and inlining checks EXECUTE only once.
	 */
	if (!load->is_permitted)
		digest = hash_step(hash_step(digest, catalog_changes->all),
						   (uint64) GetUserId() << 1 | row_security);

	/* A function's text may have 'now', which is this transaction's start. */
	if (source->invalItems != NIL && !is_analyzed(load))
		digest = hash_step(digest, GetCurrentTransactionStartTimestamp());
	return digest;
}

static void
keep(KeptQuery *kept, const Load *load, CachedPlanSource *source)
{
	/*
	 * Preparing runs none of the source's code, so no nested load has set this
	 * meanwhile.
	 */
	Assert(!kept->source);
	SaveCachedPlan(source);
	*kept = (KeptQuery){source, planner_inputs(load, source)};
}

static CachedPlanSource *
revalidate(KeptQuery *kept, const Load *load)
{
	uint64 inputs = planner_inputs(load, kept->source);

	if (load->loader->definition->analysis.folded_in_bodies ==
			FOLDED_ANYTHING ||
		inputs != kept->planned_under)
		unpromised_invalidate_query(kept->source);
	kept->planned_under = inputs;
	return kept->source;
}

CachedPlanSource *
plans_for_one_key(const Load *load)
{
	KeptQuery *kept = &plans_of(load->loader)->one_key;

	if (!kept->source)
		keep(kept, load,
			 prepare_one_key(&load->loader->definition->analysis, NULL));
	return revalidate(kept, load);
}

/* Its parameter is an array.  Each row ends with the place of its key there. */
CachedPlanSource *
plans_for_many_keys(const Load *load)
{
	KeptQuery *kept = &plans_of(load->loader)->many_keys;

	if (!kept->source)
		keep(kept, load,
			 prepare_many_keys(&load->loader->definition->analysis));
	return revalidate(kept, load);
}

/* For one use.  It goes with the current memory context. */
CachedPlanSource *
plans_for_other_types(const Analysis *analysis, const Oid *types)
{
	return prepare_one_key(analysis, types);
}

static CachedPlan *
get_plan(const Load *load, CachedPlanSource *source, ParamListInfo parameters,
		 ResourceOwner owner)
{
	const Analysis *analysis = &load->loader->definition->analysis;

	if (is_analyzed(load) && !observer_is_needed(analysis) &&
		!analysis->has_mislabelled_function &&
		analysis->folded_in_bodies == FOLDED_NOTHING)
		return GetCachedPlan(source, parameters, owner, NULL);
	return folding_get_plan(source, parameters, owner);
}

/* Like GetCachedPlan(), for one of the queries above. */
CachedPlan *
plans_get(const Load *load, CachedPlanSource *source, ParamListInfo parameters,
		  ResourceOwner owner)
{
	CachedPlan *plan = get_plan(load, source, parameters, owner);

	if (plan != source->gplan || !parameters ||
		planshape_suits_any_key(linitial(plan->stmt_list)))
		return plan;
	ReleaseCachedPlan(plan, owner);
	unpromised_force_custom_plans(source);
	return get_plan(load, source, parameters, owner);
}

/* Have the next load planned anew. */
void
plans_forget(Loader *loader)
{
	Plans *plans = plans_of(loader);

	if (plans->one_key.source)
		unpromised_invalidate_query(plans->one_key.source);
	if (plans->many_keys.source)
		unpromised_invalidate_query(plans->many_keys.source);
}
