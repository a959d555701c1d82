/*
 * queries.c
 *		Analysis of the queries and expressions beneath a source.
 *
 * Each reference to a view or a CTE is visited on its own, because the key
 * may restrict each in a different way.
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
#include "analyze/typeio.h"
#include "shmem/hash.h"
#include "util/compat.h"

/* References multiply, so a few dozen nested CTEs could take for ever. */
#define MAX_QUERIES 2000

/* Where the walk is, within one query or expression. */
typedef struct QueryContext
{
	Walker *walker;
	QueryLevel *level;
	EffectiveRoles roles;
	List *literals; /* A_Consts, if the query is parsed anew for each use */
	Node *call;		/* the node whose functions are being visited */
} QueryContext;

static QueryLevel *visit_query(const QueryContext *parent, Query *query,
							   QueryLevel *outer);
static bool visit_node(Node *node, QueryContext *cxt);

static bool
visit_called_function(Oid function, void *context)
{
	QueryContext *cxt = context;

	functions_visit(cxt->walker, function, cxt->call, cxt->roles);
	return false;
}

static void
visit_value_function(Walker *walker, const SQLValueFunction *function)
{
	walker->input_count++;
	switch (function->op)
	{
		case SVFOP_CURRENT_ROLE:
		case SVFOP_CURRENT_USER:
		case SVFOP_USER:
			walker->result->reads_role = true;
			break;
		case SVFOP_SESSION_USER:
			walker->result->reads_role = walker->result->reads_session_role =
				true;
			break;
		case SVFOP_CURRENT_CATALOG:
			functions_note_database_name(walker);
			break;
		case SVFOP_CURRENT_SCHEMA:
			walker_needs_ttl(walker, "reads the catalogs through",
							 "CURRENT_SCHEMA");
			walker->result->reads_role = walker->result->reads_search_path =
				true;
			break;
		default:
			walker_needs_ttl(walker, "reads the clock through",
							 function->type == DATEOID ?
								 "CURRENT_DATE" :
								 "CURRENT_TIMESTAMP or the like");
	}
}

/* In a function's text, 'now'::timestamptz is a new constant each time. */
static void
visit_constant(const QueryContext *cxt, const Const *constant)
{
	ListCell *cell;

	foreach(cell, constant->location >= 0 ? cxt->literals : NIL)
	{
		A_Const *literal = lfirst(cell);

		if (literal->location == constant->location &&
			literals_visit(cxt->walker, constant->consttype,
						   strVal(&literal->val), cxt->roles))
			walker_note_folded(cxt->walker, FOLDED_USUAL_SETTINGS);
	}
}

/*
 * Visit the constraints of a domain that the source casts to.  They go into the
 * fingerprint, since a new one can turn a cached result into an error.
 */
void
queries_visit_domain(Walker *walker, Oid domain, EffectiveRoles roles)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	HeapTuple type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(domain));
	Form_pg_type form = (Form_pg_type) GETSTRUCT(type);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	walker->result->checks_domains = true;
	walker_fingerprint(walker, hash_step(domain, form->typnotnull));

	/*
	 * Read the catalog: the type cache would plan the constraints, which can
	 * run user code (invariant 14).
	 */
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
		walker_fingerprint(walker,
						   ((Form_pg_constraint) GETSTRUCT(tuple))->oid);
		queries_visit_expression(
			walker, stringToNode(TextDatumGetCString(check)), roles);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	if (get_typtype(form->typbasetype) == TYPTYPE_DOMAIN)
		queries_visit_domain(walker, form->typbasetype, roles);
}

/* Remember the expression's type as a possible field of an anonymous record. */
static void
note_field_type(Walker *walker, Node *expression)
{
	Oid type = exprType(expression);

	if (list_member_oid(walker->field_types, type))
		return;
	walker->field_types = lappend_oid(walker->field_types, type);

	/* Depend on the composite types inside it, whose fields can change. */
	list_free(walker_type_parts(walker, type));
}

static void
visit_row(Walker *walker, RowExpr *row)
{
	ListCell *cell;

	note_field_type(walker, (Node *) row);
	foreach(cell, row->args)
		note_field_type(walker, lfirst(cell));
}

/* XMLTABLE and JSON_TABLE. */
static void
visit_table_function(const QueryContext *cxt, TableFunc *function)
{
	ListCell *cell;

	foreach(cell, function->coltypes)
		typeio_visit_input(cxt->walker, lfirst_oid(cell), cxt->roles);
	foreach(cell, compat_json_table_paths(function))
	{
		if (builtin_path_has_datetimes(lfirst(cell)))
			walker_needs_ttl(cxt->walker, "can read the clock through",
							 "a path of JSON_TABLE");
	}
}

/* The ways in which a node compares values, besides the functions it names. */
static void
visit_comparisons(Node *node, const QueryContext *cxt)
{
	Walker *walker = cxt->walker;
	ListCell *cell;

	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		operators_visit(walker, ((OpExpr *) node)->opno, node, cxt->roles);
	else if (IsA(node, ScalarArrayOpExpr))
		operators_visit(walker, ((ScalarArrayOpExpr *) node)->opno, node,
						cxt->roles);
	else if (IsA(node, RowCompareExpr))
	{
		foreach(cell, ((RowCompareExpr *) node)->opnos)
			operators_visit(walker, lfirst_oid(cell), NULL, cxt->roles);
		foreach(cell, ((RowCompareExpr *) node)->largs)
			operators_visit_type(walker, exprType(lfirst(cell)), cxt->roles);
	}
	else if (IsA(node, SortGroupClause))
	{
		operators_visit(walker, ((SortGroupClause *) node)->eqop, NULL,
						cxt->roles);
		operators_visit(walker, ((SortGroupClause *) node)->sortop, NULL,
						cxt->roles);
	}
	else if (IsA(node, MinMaxExpr))
		operators_visit_type(walker, exprType(node), cxt->roles);
	else if (IsA(node, TargetEntry) && ((TargetEntry *) node)->ressortgroupref)
		operators_visit_type(walker,
							 exprType((Node *) ((TargetEntry *) node)->expr),
							 cxt->roles);
}

/* The planner adds this cast to an arm of a set operation. */
static void
visit_implicit_cast(const QueryContext *cxt, Oid from, Oid to)
{
	if (from == to)
		return;

	/* The view does not depend on the cast, which can thus be dropped. */
	if (!can_coerce_type(1, &from, &to, COERCION_IMPLICIT))
		walker_refuse(cxt->walker, ERRCODE_CANNOT_COERCE,
					  "Create the implicit cast, or cast in the query.",
					  "it needs a cast from %s to %s", format_type_be(from),
					  format_type_be(to));
	else
		queries_visit_expression(
			cxt->walker,
			coerce_to_common_type(
				NULL, (Node *) makeNullConst(from, -1, get_typcollation(from)),
				to, "UNION"),
			cxt->roles);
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
visit_set_operation(QueryContext *cxt, SetOperationStmt *operation)
{
	Node *arms[] = {operation->larg, operation->rarg};
	ListCell *from;
	ListCell *to;

	for (Size i = 0; i < lengthof(arms); i++)
	{
		List *types = arm_types(cxt->level->query, arms[i]);

		forboth(from, types, to, operation->colTypes)
			visit_implicit_cast(cxt, lfirst_oid(from), lfirst_oid(to));
	}
	if (operation->groupClauses == NIL)
		return;
	visit_node((Node *) operation->groupClauses, cxt);
	foreach(to, operation->colTypes)
		operators_visit_type(cxt->walker, lfirst_oid(to), cxt->roles);
}

static void
visit_special_node(Node *node, QueryContext *cxt)
{
	Walker *walker = cxt->walker;

	if (IsA(node, SQLValueFunction))
		visit_value_function(walker, (SQLValueFunction *) node);
	else if (IsA(node, Const))
		visit_constant(cxt, (Const *) node);
	else if (IsA(node, CoerceToDomain))
		queries_visit_domain(walker, exprType(node), cxt->roles);
	else if (IsA(node, Var) || IsA(node, FieldSelect))
		note_field_type(walker, node);
	else if (IsA(node, TargetEntry))
		note_field_type(walker, (Node *) ((TargetEntry *) node)->expr);
	else if (IsA(node, RowExpr))
		visit_row(walker, (RowExpr *) node);
	else if (IsA(node, SetOperationStmt))
		visit_set_operation(cxt, (SetOperationStmt *) node);
	else if (IsA(node, XmlExpr) || compat_is_json_constructor(node))
	{
		walker->prints_records = walker->result->reads_time_settings = true;
		functions_print_arguments(walker, node);
	}
	else if (compat_is_json_query(node))
	{
		walker->prints_records = walker->result->reads_time_settings = true;
		typeio_visit_input(walker, exprType(node), cxt->roles);
		if (contain_mutable_functions(node))
			walker_needs_ttl(walker, "can read the clock through",
							 "an SQL/JSON query function");
	}
	else if (IsA(node, TableFunc))
		visit_table_function(cxt, (TableFunc *) node);
}

/* Add the default arguments, which the parser leaves to the planner. */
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

/*
 * Will the planner reduce this to a constant?  It may follow a setting even so:
 * float8out() is IMMUTABLE.
 */
static bool
is_folded(Node *node)
{
	return !has_variables(node, NULL) && !contain_mutable_functions(node);
}

static bool
visit_node(Node *node, QueryContext *cxt)
{
	int known_inputs = cxt->walker->input_count;

	if (!node)
		return false;
	if (IsA(node, SubLink))
	{
		FromItem *item = palloc0(sizeof(FromItem));

		item->sublink = (SubLink *) node;
		item->query = visit_query(
			cxt, castNode(Query, item->sublink->subselect), cxt->level);
		cxt->level->sublinks = lappend(cxt->level->sublinks, item);
		return visit_node(item->sublink->testexpr, cxt);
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
		typeio_visit_output(cxt->walker,
							exprType((Node *) ((CoerceViaIO *) node)->arg));
		typeio_visit_input(cxt->walker, exprType(node), cxt->roles);
	}
	else
	{
		cxt->call = node;
		check_functions_in_node(node, visit_called_function, cxt);
		visit_comparisons(node, cxt);
		visit_special_node(node, cxt);
	}
	if (cxt->walker->input_count > known_inputs &&
		cxt->walker->open_functions != NIL &&
		(IsA(node, FuncExpr) || IsA(node, CoerceViaIO)) && is_folded(node))
		walker_note_folded(cxt->walker, FOLDED_USUAL_SETTINGS);
	return expression_tree_walker(node, visit_node, cxt);
}

/* The rewriter expands SEARCH and CYCLE into comparisons of rows and marks. */
static void
visit_search_and_cycle(const QueryContext *parent, const CommonTableExpr *cte)
{
	QueryContext cxt = *parent;
	ListCell *cell;

	if (!cte->search_clause && !cte->cycle_clause)
		return;
	foreach(cell, cte->ctecoltypes)
		operators_visit_type(cxt.walker, lfirst_oid(cell), cxt.roles);
	if (!cte->cycle_clause)
		return;
	visit_node(cte->cycle_clause->cycle_mark_value, &cxt);
	visit_node(cte->cycle_clause->cycle_mark_default, &cxt);
	operators_visit(cxt.walker, cte->cycle_clause->cycle_mark_neop, NULL,
					cxt.roles);
}

/*
 * Visit the query of a reference to a CTE.  Returns NULL for a recursive one,
 * which cannot be restricted: the rows of one key may produce those of another.
 */
static QueryLevel *
visit_cte(const QueryContext *cxt, const RangeTblEntry *entry)
{
	QueryLevel *owner = cxt->level;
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
		level = visit_query(cxt, castNode(Query, cte->ctequery), owner);
		visit_search_and_cycle(cxt, cte);
		return cte->cterecursive ? NULL : level;
	}
	return NULL;
}

static void
visit_entry(const QueryContext *cxt, RangeTblEntry *entry, int varno)
{
	FromItem *item = &cxt->level->items[varno];
	ListCell *function;
	ListCell *type;

	if (entry->rtekind == RTE_SUBQUERY)
		item->query = visit_query(cxt, entry->subquery, cxt->level);
	else if (entry->rtekind == RTE_CTE)
		item->query = visit_cte(cxt, entry);
	else if (entry->rtekind == RTE_FUNCTION)
	{
		/*
		 * A column definition list is filled from text, as by json_to_record.
		 */
		foreach(function, entry->functions)
		{
			foreach(type, ((RangeTblFunction *) lfirst(function))->funccoltypes)
				typeio_visit_input(cxt->walker, lfirst_oid(type), cxt->roles);
		}
	}
	else if (entry->rtekind == RTE_RELATION &&
			 bms_is_member(varno, cxt->level->joined))
	{
		if (entry->tablesample)
			walker_needs_ttl(cxt->walker, "uses", "TABLESAMPLE");
		relations_visit(
			cxt->walker, item, entry->relid, entry->inh,
			compat_permission(cxt->level->query, entry)->selectedCols,
			cxt->roles);
	}
}

/* Returns NULL if the query cannot be cached exactly anyway. */
static QueryLevel *
visit_query(const QueryContext *parent, Query *query, QueryLevel *outer)
{
	Walker *walker = parent->walker;
	QueryContext cxt = *parent;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (list_length(walker->levels) == MAX_QUERIES)
	{
		walker_refuse(walker, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					  "Cache a simpler view.",
					  "it expands to more than %d queries", MAX_QUERIES);
		return NULL;
	}
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE ||
		query->rowMarks != NIL)
	{
		functions_note_side_effect(walker);
		return NULL;
	}

	cxt.level = keymap_make_level(query, outer);
	walker->levels = lappend(walker->levels, cxt.level);
	query_tree_walker(query, visit_node, &cxt,
					  QTW_IGNORE_RC_SUBQUERIES | QTW_EXAMINE_SORTGROUP);
	foreach(cell, query->rtable)
		visit_entry(&cxt, lfirst(cell), foreach_current_index(cell) + 1);
	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (OidIsValid(window->startInRangeFunc))
			functions_visit(walker, window->startInRangeFunc, NULL, cxt.roles);
		if (OidIsValid(window->endInRangeFunc))
			functions_visit(walker, window->endInRangeFunc, NULL, cxt.roles);
	}
	return cxt.level;
}

/* Visit the query of a view or a function. */
QueryLevel *
queries_visit(Walker *walker, Query *query, EffectiveRoles roles,
			  List *literals)
{
	QueryContext cxt = {.walker = walker, .roles = roles, .literals = literals};

	return visit_query(&cxt, query, NULL);
}

/* Visit an expression that belongs to no query, and has no subquery. */
void
queries_visit_expression(Walker *walker, Node *expression, EffectiveRoles roles)
{
	QueryContext cxt = {.walker = walker, .roles = roles};

	visit_node(expression, &cxt);
}
