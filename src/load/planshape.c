/*
 * planshape.c
 *		Looking at the nodes of a finished plan.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/parsenodes.h"

#include "load/planshape.h"

/* A scan of this cost takes a few times as long as planning one relation. */
#define SCAN_COST_PER_RELATION 100

static void
walk(const Plan *node, PlanVisitor visit, void *context)
{
	List *others = NIL;
	ListCell *cell;

	if (!node)
		return;
	check_stack_depth();
	visit(node, context);
	if (IsA(node, Append))
		others = ((const Append *) node)->appendplans;
	else if (IsA(node, MergeAppend))
		others = ((const MergeAppend *) node)->mergeplans;
	else if (IsA(node, SubqueryScan))
		others = list_make1(((const SubqueryScan *) node)->subplan);
	foreach(cell, others)
		walk(lfirst(cell), visit, context);
	walk(outerPlan(node), visit, context);
	walk(innerPlan(node), visit, context);
}

void
planshape_walk(const PlannedStmt *plan, PlanVisitor visit, void *context)
{
	ListCell *cell;

	walk(plan->planTree, visit, context);
	foreach(cell, plan->subplans)
		walk(lfirst(cell), visit, context);
}

static void
add_sequential_cost(const Plan *node, void *sum)
{
	if (IsA(node, SeqScan))
		*(Cost *) sum += node->total_cost;
}

/*
 * A generic plan is made for the average key.  If one key has most of the rows,
 * it reads whole tables where an index would find any other key at once.
 */
bool
planshape_suits_any_key(const PlannedStmt *generic)
{
	int relations = 0;
	Cost cost = 0;
	ListCell *cell;

	foreach(cell, generic->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		relations += entry->rtekind == RTE_RELATION && entry->inFromCl;
	}
	planshape_walk(generic, add_sequential_cost, &cost);
	return cost <= SCAN_COST_PER_RELATION * relations;
}
