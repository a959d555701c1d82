/*
 * cachepath.c
 *		From a call of the marker function to a custom scan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "planner/transparent.h"
#include "util/compat.h"
#include "util/extension.h"

COMPAT_SQL_FUNCTION(cachethru_marker);

static set_rel_pathlist_hook_type next_pathlist_hook;

static OwnFunction marker = {
	.name = "marker",
	.argument_count = 3,
	.argument_types = {ANYELEMENTOID, INTERNALOID, ANYOID}};

static const CustomScanMethods scan_methods = {.CustomName = CACHE_SCAN_NAME,
											   .CreateCustomScanState =
												   transparent_create_state};

Datum
cachethru_marker(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("this function only marks a place in a plan"),
					errhint("Use cache_rows().")));
}

/* Returns InvalidOid if this database does not have the extension. */
Oid
transparent_marker(void)
{
	return extension_function(&marker);
}

/* Returns NIL unless the entry is a call that substitute.c made. */
static List *
marker_arguments(const RangeTblEntry *entry)
{
	Node *call =
		entry->rtekind == RTE_FUNCTION ?
			linitial_node(RangeTblFunction, entry->functions)->funcexpr :
			NULL;
	Node *source;

	if (!call || !IsA(call, FuncExpr) ||
		((FuncExpr *) call)->funcid != marker.oid)
		return NIL;

	/* In a call that the parser made, this argument has the type "internal". */
	source = list_nth(((FuncExpr *) call)->args, MARKER_SOURCE);
	return IsA(source, Const) && ((Const *) source)->consttype == OIDOID ?
			   ((FuncExpr *) call)->args :
			   NIL;
}

static Datum
constant(List *arguments, int position)
{
	return list_nth_node(Const, arguments, position)->constvalue;
}

/* Is this clause one that the lookup by key already enforces? */
static bool
is_key_clause(Node *clause, const RelOptInfo *relation, const CustomScan *scan,
			  const Definition *definition)
{
	List *attnos = list_nth(scan->custom_private, SCAN_KEY_ATTNOS);
	int array_part = scan_integer(scan, SCAN_ARRAY_PART);

	for (int part = 0;
		 definition && part < definition->analysis.source.key_count &&
		 part < list_length(attnos);
		 part++)
	{
		const KeyColumn *key = &definition->analysis.source.keys[part];
		bool is_array;
		Node *value = key->attno == list_nth_int(attnos, part) ?
						  transparent_bound_value(clause, (int) relation->relid,
												  key, &is_array) :
						  NULL;

		if (value && is_array == (part == array_part) &&
			equal(value, list_nth(scan->custom_exprs, part)))
			return true;
	}
	return false;
}

/*
 * The scan's own tuple has just the columns that are used.  They are the
 * path's: by now the relation's target may have become that of the query.
 */
static List *
choose_columns(CustomScan *scan, const Path *path)
{
	List *used = list_make2(path->pathtarget->exprs, scan->scan.plan.qual);
	List *attnos = NIL;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) used, PVC_RECURSE_PLACEHOLDERS))
	{
		Var *var = lfirst(cell);

		if (var->varno != (int) path->parent->relid ||
			list_member_int(attnos, var->varattno))
			continue;
		attnos = lappend_int(attnos, var->varattno);
		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist,
			makeTargetEntry((Expr *) copyObject(var),
							(AttrNumber) list_length(attnos), NULL, false));
	}
	return attnos;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path,
		  List *targets, List *clauses, List *children)
{
	List *arguments = path->custom_private;
	Oid source = DatumGetObjectId(constant(arguments, MARKER_SOURCE));
	const Definition *definition = definition_find(source);
	CustomScan *scan = makeNode(CustomScan);
	List *key_attnos = NIL;
	ListCell *cell;

	Assert((list_length(arguments) - MARKER_KEY) % 2 == 0);

	for (int i = MARKER_KEY; i < list_length(arguments); i += 2)
	{
		key_attnos =
			lappend_int(key_attnos, DatumGetInt32(constant(arguments, i)));
		scan->custom_exprs =
			lappend(scan->custom_exprs, list_nth(arguments, i + 1));
	}
	scan->custom_private = list_make4(
		list_make1_oid(source),
		list_make1_int(DatumGetInt32(constant(arguments, MARKER_FLAGS))),
		list_make1_int(DatumGetInt32(constant(arguments, MARKER_ARRAY_PART))),
		key_attnos);

	foreach(cell, extract_actual_clauses(clauses, false))
	{
		if (!is_key_clause(lfirst(cell), relation, scan, definition))
			scan->scan.plan.qual = lappend(scan->scan.plan.qual, lfirst(cell));
	}
	scan->custom_private =
		lappend(scan->custom_private, choose_columns(scan, &path->path));
	scan->scan.plan.targetlist = targets;
	scan->flags = path->flags;
	scan->methods = &scan_methods;
	return &scan->scan.plan;
}

static void
set_paths(PlannerInfo *root, RelOptInfo *relation, Index varno,
		  RangeTblEntry *entry)
{
	static const CustomPathMethods path_methods = {
		.CustomName = CACHE_SCAN_NAME, .PlanCustomPath = plan_scan};
	List *arguments = marker_arguments(entry);
	CustomPath *path;

	if (next_pathlist_hook)
		next_pathlist_hook(root, relation, varno, entry);
	if (likely(arguments == NIL) || IS_DUMMY_REL(relation))
		return;

	/* The statement has no join, so no choice of plan depends on this. */
	relation->rows = relation->tuples = 1;
	path = makeNode(CustomPath);
	path->path.pathtype = T_CustomScan;
	path->path.parent = relation;
	path->path.pathtarget = relation->reltarget;
	path->path.param_info =
		get_baserel_parampathinfo(root, relation, relation->lateral_relids);
	path->path.rows = relation->rows;
	path->path.total_cost = cpu_tuple_cost;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_private = arguments;
	path->methods = &path_methods;

	/* The marker itself must never be called. */
	relation->pathlist = relation->partial_pathlist = NIL;
	add_path(relation, &path->path);
}

/* With no joins or set operations, each plan tree has at most one leaf. */
static List *
add_scan(List *scans, Plan *node)
{
	while (node && !IsA(node, CustomScan))
		node = IsA(node, SubqueryScan) ? ((SubqueryScan *) node)->subplan :
										 outerPlan(node);
	return node && ((CustomScan *) node)->methods == &scan_methods ?
			   lappend(scans, node) :
			   scans;
}

List *
transparent_scans_of(const PlannedStmt *plan)
{
	List *scans = add_scan(NIL, plan->planTree);
	ListCell *cell;

	foreach(cell, plan->subplans)
		scans = add_scan(scans, lfirst(cell));
	return scans;
}

void
transparent_plan_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = set_paths;
}
