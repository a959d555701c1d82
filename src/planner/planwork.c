/*
 * planwork.c
 *		What kinds of work the plan for one key of a source does.
 *
 * Steps are counted rather than costed.  The planner's costs are for an average
 * key, and say little of a function's; but a plan with no more steps than
 * another is not much slower for any key.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "load/planshape.h"
#include "planner/planwork.h"
#include "planner/transparent.h"
#include "util/compat.h"
#include "util/subxact.h"

/* A scan that costs no more than this is as good as an index probe. */
#define PROBE_COST 10

typedef struct PlanCounter
{
	const char *sql;
	int key_count;
	Oid types[MAX_KEY_COLUMNS];
	PlannedStmt *plan;
	PlanWork work;
} PlanCounter;

/* These add little to the cost of reading their input. */
static bool
is_light_aggregate(const Aggref *call)
{
	static const char *const names[] = {
		"array_agg", "avg", "bool_and", "bool_or",	  "count",
		"every",	 "max", "min",		"string_agg", "sum"};
	const char *name = get_func_name(call->aggfnoid);

	if (call->aggfnoid >= FirstUnpinnedObjectId || call->aggdistinct != NIL ||
		call->aggorder != NIL)
		return false;
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

/* The leakproof built-ins are comparisons and casts that cannot fail. */
static bool
is_heavy_function(Oid function, void *context)
{
	return function >= FirstUnpinnedObjectId || !get_func_leakproof(function);
}

static bool
is_light(Node *node)
{
	switch (nodeTag(node))
	{
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_List:
		case T_NullTest:
		case T_Param:
		case T_RelabelType:
		case T_TargetEntry:
		case T_Var:
			return true;
		case T_FuncExpr:
		case T_OpExpr:
		case T_ScalarArrayOpExpr:
			return !check_functions_in_node(node, is_heavy_function, NULL);
		case T_Aggref:
			return is_light_aggregate((Aggref *) node);
		default:
			return false;
	}
}

static bool
count_calls(Node *node, PlanWork *work)
{
	if (!node)
		return false;
	work->calls += !is_light(node);
	return expression_tree_walker(node, count_calls, work);
}

/* The key is a parameter, and so is what a nested loop passes down. */
static bool
has_parameter(Node *node, void *context)
{
	return node && (IsA(node, Param) ||
					expression_tree_walker(node, has_parameter, context));
}

static bool
has_key(Node *node, void *context)
{
	if (node && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN;
	return node && expression_tree_walker(node, has_key, context);
}

/* In a page that is not all-visible, an index-only scan reads the heap too. */
static bool
has_visible_pages(const Scan *scan, const PlanCounter *counter)
{
	Oid relid = rt_fetch(scan->scanrelid, counter->plan->rtable)->relid;
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return row && ((Form_pg_class) GETSTRUCT(row))->relallvisible > 0;
}

static void
count_scan(const Plan *node, List *conditions, PlanCounter *counter)
{
	PlanWork *work = &counter->work;

	work->scans++;
	work->heap_scans +=
		!IsA(node, IndexOnlyScan) || !has_visible_pages((Scan *) node, counter);
	work->is_narrowed |=
		has_key((Node *) list_make2(conditions, node->qual), NULL);
	if (!has_parameter((Node *) conditions, NULL) &&
		node->total_cost > PROBE_COST)
		work->fixed_cost += node->total_cost;
}

static void
count_node(const Plan *node, void *context)
{
	PlanCounter *counter = context;

	count_calls((Node *) node->targetlist, &counter->work);
	count_calls((Node *) node->qual, &counter->work);
	switch (nodeTag(node))
	{
		case T_Unique:
			counter->work.drops_duplicates = true;
			break;
		case T_Sort:
			counter->work.sorts++;
			break;
		case T_IndexScan:
			count_scan(node, ((IndexScan *) node)->indexqual, counter);
			break;
		case T_IndexOnlyScan:
			count_scan(node, ((IndexOnlyScan *) node)->indexqual, counter);
			break;
		case T_BitmapHeapScan:
			count_scan(node, ((BitmapHeapScan *) node)->bitmapqualorig,
					   counter);
			break;
		case T_Append:
		case T_MergeAppend:
		case T_SubqueryScan:
		case T_Result:
		case T_BitmapIndexScan:
		case T_BitmapAnd:
		case T_BitmapOr:
			break;
		default:
			if (!outerPlan(node))
				count_scan(node, NIL, counter);
			break;
	}
}

static bool
plan_and_count(void *argument)
{
	PlanCounter *counter = argument;
	List *queries = pg_analyze_and_rewrite_fixedparams(
		linitial(pg_parse_query(counter->sql)), counter->sql, counter->types,
		counter->key_count, NULL);

	counter->plan = planner(linitial(queries), counter->sql, 0, NULL);
	planshape_walk(counter->plan, count_node, counter);
	counter->work.width = counter->plan->planTree->plan_width;
	counter->work.is_known = true;
	return true;
}

static char *
column_name(const Analysis *analysis, int attno)
{
	Form_pg_attribute column =
		TupleDescAttr(analysis->source.row_desc, attno - 1);

	return psprintf("s.%s", quote_identifier(NameStr(column->attname)));
}

static void
append_columns(StringInfo sql, const Analysis *analysis,
			   const Bitmapset *columns)
{
	const char *separator = "";
	int attno = -1;

	if (bms_is_member(ALL_COLUMNS, columns))
	{
		appendStringInfoString(sql, "s.*");
		return;
	}
	for (; (attno = bms_next_member(columns, attno)) >= 0; separator = ", ")
		appendStringInfo(sql, "%s%s", separator, column_name(analysis, attno));
}

/* For a generic plan of these columns, sorted by one if that is not zero. */
PlanWork
planwork_of(const Analysis *analysis, const Bitmapset *columns,
			AttrNumber sorted_by)
{
	PlanCounter counter = {.key_count = analysis->source.key_count};
	StringInfo list = makeStringInfo();

	append_columns(list, analysis, columns);
	counter.sql =
		source_sql_one_key(&analysis->source, list->data, NULL, counter.types);
	if (sorted_by > 0)
		counter.sql = psprintf("%s ORDER BY %s", counter.sql,
							   column_name(analysis, sorted_by));

	/* Folding a column that the statement leaves out may raise an error. */
	subxact_try(plan_and_count, &counter);
	return counter.work;
}
