/*
 * queries.c
 *		Analysis of the queries and expressions beneath a source.
 *
 * Each reference to a view or a CTE is visited on its own, because each may
 * carry the key differently.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "analyze/builtins.h"
#include "analyze/functions.h"
#include "analyze/keymap.h"
#include "analyze/literals.h"
#include "analyze/operators.h"
#include "analyze/queries.h"
#include "analyze/relations.h"
#include "analyze/types.h"
#include "shmem/hash.h"
#include "util/compat.h"

/* References multiply, so a few dozen nested CTEs could take for ever. */
#define MAX_QUERIES 2000

typedef struct Walk
{
	Analysis *analysis;
	QueryLevel *level;
	Actor actor;
	List *literals; /* A_Consts, if the query is parsed anew for each use */
	Node *call;
} Walk;

static QueryLevel *visit_query(const Walk *parent, Query *query,
							   QueryLevel *outer);
static bool visit_node(Node *node, Walk *walk);

static bool
visit_called_function(Oid function, void *context)
{
	Walk *walk = context;

	functions_visit(walk->analysis, function, walk->call, walk->actor);
	return false;
}

static void
visit_value_function(Analysis *analysis, const SQLValueFunction *function)
{
	analysis->input_count++;
	switch (function->op)
	{
		case SVFOP_CURRENT_ROLE:
		case SVFOP_CURRENT_USER:
		case SVFOP_USER:
			analysis->reads_role = true;
			break;
		case SVFOP_SESSION_USER:
			analysis->reads_role = analysis->reads_session_role = true;
			break;
		case SVFOP_CURRENT_CATALOG:
			functions_note_database_name(analysis);
			break;
		case SVFOP_CURRENT_SCHEMA:
			analysis_needs_ttl(analysis, "reads the catalogs through",
							   "CURRENT_SCHEMA");
			analysis->reads_role = analysis->reads_search_path = true;
			break;
		default:
			analysis_needs_ttl(analysis, "reads the clock through",
							   function->type == DATEOID ?
								   "CURRENT_DATE" :
								   "CURRENT_TIMESTAMP or the like");
	}
}

/* In a function's text, 'now'::timestamptz is a new constant each time. */
static void
visit_constant(const Walk *walk, const Const *constant)
{
	ListCell *cell;

	foreach(cell, constant->location >= 0 ? walk->literals : NIL)
	{
		A_Const *literal = lfirst(cell);

		if (literal->location == constant->location &&
			literals_visit(walk->analysis, constant->consttype,
						   strVal(&literal->val), walk->actor))
			analysis_note_frozen(walk->analysis, FROZEN_USUAL_SETTINGS);
	}
}

/* A new constraint turns a result into an error. */
void
queries_visit_domain(Analysis *analysis, Oid domain, Actor actor)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	HeapTuple type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(domain));
	Form_pg_type form = (Form_pg_type) GETSTRUCT(type);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	analysis->checks_domains = true;
	analysis_fingerprint(analysis, hash_step(domain, form->typnotnull));

	/* The type cache has them too, but runs them in part as it plans them. */
	ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(domain));
	scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1,
							  &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		Datum check = heap_getattr(tuple, Anum_pg_constraint_conbin,
								   RelationGetDescr(catalog), &isnull);

		if (isnull)
			continue;
		analysis_fingerprint(analysis,
							 ((Form_pg_constraint) GETSTRUCT(tuple))->oid);
		queries_visit_expression(
			analysis, stringToNode(TextDatumGetCString(check)), actor);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	if (get_typtype(form->typbasetype) == TYPTYPE_DOMAIN)
		queries_visit_domain(analysis, form->typbasetype, actor);
}

/* Any value may end up in an anonymous record, whose fields have no types. */
static void
note_field_type(Analysis *analysis, Node *expression)
{
	Oid type = exprType(expression);

	if (list_member_oid(analysis->field_types, type))
		return;
	analysis->field_types = lappend_oid(analysis->field_types, type);

	/* For the composites inside it, whose fields can change. */
	list_free(type_parts(analysis, type));
}

static void
visit_row(Analysis *analysis, RowExpr *row)
{
	ListCell *cell;

	note_field_type(analysis, (Node *) row);
	foreach(cell, row->args)
		note_field_type(analysis, lfirst(cell));
}

/* XMLTABLE and JSON_TABLE. */
static void
visit_table_function(const Walk *walk, TableFunc *function)
{
	ListCell *cell;

	foreach(cell, function->coltypes)
		type_check_parsing(walk->analysis, lfirst_oid(cell), walk->actor);
	foreach(cell, compat_json_table_paths(function))
	{
		if (builtin_path_has_datetimes(lfirst(cell)))
			analysis_needs_ttl(walk->analysis, "can read the clock through",
							   "a path of JSON_TABLE");
	}
}

/* The ways in which a node compares values, besides the functions it names. */
static void
visit_comparisons(Node *node, const Walk *walk)
{
	Analysis *analysis = walk->analysis;
	ListCell *cell;

	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		operators_visit(analysis, ((OpExpr *) node)->opno, node, walk->actor);
	else if (IsA(node, ScalarArrayOpExpr))
		operators_visit(analysis, ((ScalarArrayOpExpr *) node)->opno, node,
						walk->actor);
	else if (IsA(node, RowCompareExpr))
	{
		foreach(cell, ((RowCompareExpr *) node)->opnos)
			operators_visit(analysis, lfirst_oid(cell), NULL, walk->actor);
		foreach(cell, ((RowCompareExpr *) node)->largs)
			operators_visit_type(analysis, exprType(lfirst(cell)), walk->actor);
	}
	else if (IsA(node, SortGroupClause))
	{
		operators_visit(analysis, ((SortGroupClause *) node)->eqop, NULL,
						walk->actor);
		operators_visit(analysis, ((SortGroupClause *) node)->sortop, NULL,
						walk->actor);
	}
	else if (IsA(node, MinMaxExpr))
		operators_visit_type(analysis, exprType(node), walk->actor);
	else if (IsA(node, TargetEntry) && ((TargetEntry *) node)->ressortgroupref)
		operators_visit_type(analysis,
							 exprType((Node *) ((TargetEntry *) node)->expr),
							 walk->actor);
}

/* The planner adds this cast to an arm of a set operation. */
static void
visit_implicit_cast(const Walk *walk, Oid from, Oid to)
{
	if (from == to)
		return;

	/* The view does not depend on the cast, which can thus be dropped. */
	if (!can_coerce_type(1, &from, &to, COERCION_IMPLICIT))
		analysis_refuse(walk->analysis, ERRCODE_CANNOT_COERCE,
						"Create the implicit cast, or cast in the query.",
						"it needs a cast from %s to %s", format_type_be(from),
						format_type_be(to));
	else
		queries_visit_expression(
			walk->analysis,
			coerce_to_common_type(
				NULL, (Node *) makeNullConst(from, -1, get_typcollation(from)),
				to, "UNION"),
			walk->actor);
}

/* The types of the columns of a set operation's arm. */
static List *
arm_types(const Query *query, Node *arm)
{
	List *types = NIL;
	ListCell *cell;

	if (IsA(arm, SetOperationStmt))
		return ((SetOperationStmt *) arm)->colTypes;
	foreach(cell, rt_fetch(castNode(RangeTblRef, arm)->rtindex, query->rtable)
					  ->subquery->targetList)
	{
		TargetEntry *target = lfirst(cell);

		if (!target->resjunk)
			types = lappend_oid(types, exprType((Node *) target->expr));
	}
	return types;
}

static void
visit_set_operation(Walk *walk, SetOperationStmt *operation)
{
	Node *arms[] = {operation->larg, operation->rarg};
	ListCell *from;
	ListCell *to;

	for (Size i = 0; i < lengthof(arms); i++)
	{
		List *types = arm_types(walk->level->query, arms[i]);

		forboth(from, types, to, operation->colTypes)
			visit_implicit_cast(walk, lfirst_oid(from), lfirst_oid(to));
	}
	if (operation->groupClauses == NIL)
		return;
	visit_node((Node *) operation->groupClauses, walk);
	foreach(to, operation->colTypes)
		operators_visit_type(walk->analysis, lfirst_oid(to), walk->actor);
}

static void
visit_special_node(Node *node, Walk *walk)
{
	Analysis *analysis = walk->analysis;

	if (IsA(node, SQLValueFunction))
		visit_value_function(analysis, (SQLValueFunction *) node);
	else if (IsA(node, Const))
		visit_constant(walk, (Const *) node);
	else if (IsA(node, CoerceToDomain))
		queries_visit_domain(analysis, exprType(node), walk->actor);
	else if (IsA(node, Var) || IsA(node, FieldSelect))
		note_field_type(analysis, node);
	else if (IsA(node, TargetEntry))
		note_field_type(analysis, (Node *) ((TargetEntry *) node)->expr);
	else if (IsA(node, RowExpr))
		visit_row(analysis, (RowExpr *) node);
	else if (IsA(node, SetOperationStmt))
		visit_set_operation(walk, (SetOperationStmt *) node);
	else if (IsA(node, XmlExpr) || compat_is_json_constructor(node))
	{
		analysis->prints_records = analysis->reads_time_settings = true;
		functions_print_arguments(analysis, node);
	}
	else if (compat_is_json_query(node))
	{
		analysis->prints_records = analysis->reads_time_settings = true;
		type_check_parsing(analysis, exprType(node), walk->actor);
		if (contain_mutable_functions(node))
			analysis_needs_ttl(analysis, "can read the clock through",
							   "an SQL/JSON query function");
	}
	else if (IsA(node, TableFunc))
		visit_table_function(walk, (TableFunc *) node);
}

/* The parser leaves out the arguments that have their defaults. */
static List *
with_defaults(List *arguments, Oid function, Oid result_type)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	return tuple ?
			   expand_function_arguments(arguments, false, result_type, tuple) :
			   arguments;
}

static bool
has_variables(Node *node, void *context)
{
	return node && (IsA(node, Var) || IsA(node, Param) || IsA(node, Aggref) ||
					IsA(node, WindowFunc) || IsA(node, SubLink) ||
					IsA(node, CaseTestExpr) ||
					expression_tree_walker(node, has_variables, context));
}

/* Built-ins follow settings too although IMMUTABLE, as float8out() does. */
static bool
is_folded(Node *node)
{
	return !has_variables(node, NULL) && !contain_mutable_functions(node);
}

static bool
visit_node(Node *node, Walk *walk)
{
	int known_inputs = walk->analysis->input_count;

	if (!node)
		return false;
	if (IsA(node, SubLink))
	{
		FromItem *item = palloc0(sizeof(FromItem));

		item->sublink = (SubLink *) node;
		item->query = visit_query(
			walk, castNode(Query, item->sublink->subselect), walk->level);
		walk->level->sublinks = lappend(walk->level->sublinks, item);
		return visit_node(item->sublink->testexpr, walk);
	}

	if (IsA(node, FuncExpr))
		((FuncExpr *) node)->args =
			with_defaults(((FuncExpr *) node)->args,
						  ((FuncExpr *) node)->funcid, exprType(node));
	else if (IsA(node, WindowFunc))
		((WindowFunc *) node)->args =
			with_defaults(((WindowFunc *) node)->args,
						  ((WindowFunc *) node)->winfnoid, exprType(node));

	if (IsA(node, CoerceViaIO))
	{
		type_check_printing(walk->analysis,
							exprType((Node *) ((CoerceViaIO *) node)->arg));
		type_check_parsing(walk->analysis, exprType(node), walk->actor);
	}
	else
	{
		walk->call = node;
		check_functions_in_node(node, visit_called_function, walk);
		visit_comparisons(node, walk);
		visit_special_node(node, walk);
	}
	if (walk->analysis->input_count > known_inputs &&
		walk->analysis->open_functions != NIL &&
		(IsA(node, FuncExpr) || IsA(node, CoerceViaIO)) && is_folded(node))
		analysis_note_frozen(walk->analysis, FROZEN_USUAL_SETTINGS);
	return expression_tree_walker(node, visit_node, walk);
}

/* The rewriter expands SEARCH and CYCLE into comparisons of rows and marks. */
static void
visit_search_and_cycle(const Walk *parent, const CommonTableExpr *cte)
{
	Walk walk = *parent;
	ListCell *cell;

	if (!cte->search_clause && !cte->cycle_clause)
		return;
	foreach(cell, cte->ctecoltypes)
		operators_visit_type(walk.analysis, lfirst_oid(cell), walk.actor);
	if (!cte->cycle_clause)
		return;
	visit_node(cte->cycle_clause->cycle_mark_value, &walk);
	visit_node(cte->cycle_clause->cycle_mark_default, &walk);
	operators_visit(walk.analysis, cte->cycle_clause->cycle_mark_neop, NULL,
					walk.actor);
}

/* Returns NULL for a recursive one, where the rows of one key feed others'. */
static QueryLevel *
visit_cte(const Walk *walk, const RangeTblEntry *entry)
{
	QueryLevel *owner = walk->level;
	ListCell *cell;

	if (entry->self_reference)
		return NULL;
	for (Index up = 0; up < entry->ctelevelsup; up++)
		owner = owner->outer;
	foreach(cell, owner->query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);
		QueryLevel *level;

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		level = visit_query(walk, castNode(Query, cte->ctequery), owner);
		visit_search_and_cycle(walk, cte);
		return cte->cterecursive ? NULL : level;
	}
	return NULL;
}

static void
visit_entry(const Walk *walk, RangeTblEntry *entry, int varno)
{
	FromItem *item = &walk->level->items[varno];
	ListCell *function;
	ListCell *type;

	if (entry->rtekind == RTE_SUBQUERY)
		item->query = visit_query(walk, entry->subquery, walk->level);
	else if (entry->rtekind == RTE_CTE)
		item->query = visit_cte(walk, entry);
	else if (entry->rtekind == RTE_FUNCTION)
	{
		/*
		 * A column definition list is filled from text, as by json_to_record.
		 */
		foreach(function, entry->functions)
		{
			foreach(type, ((RangeTblFunction *) lfirst(function))->funccoltypes)
				type_check_parsing(walk->analysis, lfirst_oid(type),
								   walk->actor);
		}
	}
	else if (entry->rtekind == RTE_RELATION &&
			 bms_is_member(varno, walk->level->joined))
	{
		if (entry->tablesample)
			analysis_needs_ttl(walk->analysis, "uses", "TABLESAMPLE");
		relations_visit(
			walk->analysis, item, entry->relid, entry->inh,
			compat_permission(walk->level->query, entry)->selectedCols,
			walk->actor);
	}
}

/* Returns NULL if the query cannot be cached exactly anyway. */
static QueryLevel *
visit_query(const Walk *parent, Query *query, QueryLevel *outer)
{
	Analysis *analysis = parent->analysis;
	Walk walk = *parent;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (list_length(analysis->levels) == MAX_QUERIES)
	{
		analysis_refuse(analysis, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						"Cache a simpler view.",
						"it expands to more than %d queries", MAX_QUERIES);
		return NULL;
	}
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE ||
		query->rowMarks != NIL)
	{
		functions_note_side_effect(analysis);
		return NULL;
	}

	walk.level = keymap_add_level(analysis, query, outer);
	query_tree_walker(query, visit_node, &walk,
					  QTW_IGNORE_RC_SUBQUERIES | QTW_EXAMINE_SORTGROUP);
	foreach(cell, query->rtable)
		visit_entry(&walk, lfirst(cell), foreach_current_index(cell) + 1);
	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (OidIsValid(window->startInRangeFunc))
			functions_visit(analysis, window->startInRangeFunc, NULL,
							walk.actor);
		if (OidIsValid(window->endInRangeFunc))
			functions_visit(analysis, window->endInRangeFunc, NULL, walk.actor);
	}
	return walk.level;
}

/* Visit the query of a view or a function. */
QueryLevel *
queries_visit(Analysis *analysis, Query *query, Actor actor, List *literals)
{
	Walk walk = {.analysis = analysis, .actor = actor, .literals = literals};

	return visit_query(&walk, query, NULL);
}

/* Visit an expression that belongs to no query, and has no subquery. */
void
queries_visit_expression(Analysis *analysis, Node *expression, Actor actor)
{
	Walk walk = {.analysis = analysis, .actor = actor};

	visit_node(expression, &walk);
}
