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

typedef struct Survey
{
	const char *sql;
	int key_count;
	Oid types[MAX_KEY_COLUMNS];
	PlannedStmt *plan;
	PlanWork work;
} Survey;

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
has_visible_pages(const Scan *scan, const Survey *survey)
{
	Oid relid = rt_fetch(scan->scanrelid, survey->plan->rtable)->relid;
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return row && ((Form_pg_class) GETSTRUCT(row))->relallvisible > 0;
}

static void
count_scan(const Plan *node, List *conditions, Survey *survey)
{
	PlanWork *work = &survey->work;

	work->scans++;
	work->heap_scans +=
		!IsA(node, IndexOnlyScan) || !has_visible_pages((Scan *) node, survey);
	work->is_narrowed |=
		has_key((Node *) list_make2(conditions, node->qual), NULL);
	if (!has_parameter((Node *) conditions, NULL) &&
		node->total_cost > PROBE_COST)
		work->fixed_cost += node->total_cost;
}

static void
count_node(const Plan *node, void *context)
{
	Survey *survey = context;

	count_calls((Node *) node->targetlist, &survey->work);
	count_calls((Node *) node->qual, &survey->work);
	switch (nodeTag(node))
	{
		case T_Unique:
			survey->work.drops_duplicates = true;
			break;
		case T_Sort:
			survey->work.sorts++;
			break;
		case T_IndexScan:
			count_scan(node, ((IndexScan *) node)->indexqual, survey);
			break;
		case T_IndexOnlyScan:
			count_scan(node, ((IndexOnlyScan *) node)->indexqual, survey);
			break;
		case T_BitmapHeapScan:
			count_scan(node, ((BitmapHeapScan *) node)->bitmapqualorig, survey);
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
				count_scan(node, NIL, survey);
			break;
	}
}

static bool
plan_and_count(void *argument)
{
	Survey *survey = argument;
	List *queries = pg_analyze_and_rewrite_fixedparams(
		linitial(pg_parse_query(survey->sql)), survey->sql, survey->types,
		survey->key_count, NULL);

	survey->plan = planner(linitial(queries), survey->sql, 0, NULL);
	planshape_walk(survey->plan, count_node, survey);
	survey->work.width = survey->plan->planTree->plan_width;
	survey->work.is_known = true;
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
	Survey survey = {.key_count = analysis->source.key_count};
	StringInfo list = makeStringInfo();

	append_columns(list, analysis, columns);
	survey.sql =
		source_sql_one_key(&analysis->source, list->data, NULL, survey.types);
	if (sorted_by > 0)
		survey.sql = psprintf("%s ORDER BY %s", survey.sql,
							  column_name(analysis, sorted_by));

	/* Folding a column that the statement leaves out may raise an error. */
	subxact_try(plan_and_count, &survey);
	return survey.work;
}
