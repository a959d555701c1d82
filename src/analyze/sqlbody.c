/*
 * sqlbody.c
 *		Analysis of the body of a function that is written in SQL.
 *
 * A body that is kept as text is parsed anew for each use, so what its names
 * mean depends on who calls it.  Such an analysis holds for one role and
 * search_path, and what it found is part of each entry's key (invariant 13).
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "executor/functions.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/plancache.h"

#include "analyze/queries.h"
#include "analyze/sqlbody.h"
#include "shmem/hash.h"
#include "util/compat.h"
#include "util/nocalls.h"
#include "util/runas.h"

/* What a function's text last meant in this session, as hashes. */
typedef struct ParsedBody
{
	uint64 context; /* hash key */
	uint64 meaning;
} ParsedBody;

static inline bool
is_builtin(const Call *call)
{
	return call->function->oid < FirstNormalObjectId;
}

/*
 * The call that tells the parser a function's argument types and collation.
 * Returns NULL if it is polymorphic and they are not known.
 */
static Node *
typed_call(const Call *call)
{
	if (call->node && !IsA(call->node, RowCompareExpr))
		return call->node;
	for (int i = 0; i < call->function->pronargs; i++)
	{
		if (IsPolymorphicType(call->function->proargtypes.values[i]))
			return NULL;
	}
	return (Node *) makeNode(FuncExpr);
}

/*
 * Are all the statements plain SELECTs?  Any other is recorded as opaque or as
 * a side effect.
 */
static bool
only_selects(const Call *call, List *statements)
{
	bool result = true;
	ListCell *cell;

	foreach(cell, statements)
	{
		Node *statement = lfirst_node(RawStmt, cell)->stmt;

		if (IsA(statement, SelectStmt) &&
			!((SelectStmt *) statement)->intoClause)
			continue;
		if (IsA(statement, VariableShowStmt) || IsA(statement, ExplainStmt) ||
			IsA(statement, CallStmt) || IsA(statement, DoStmt))
			functions_note_opaque(call);
		else
			functions_note_side_effect(call->walker);
		call->walker->result->is_parallel_unsafe = true;
		result = false;
	}
	return result;
}

static bool
collect_literals(Node *node, List **literals)
{
	if (!node)
		return false;
	if (IsA(node, A_Const) && !((A_Const *) node)->isnull &&
		IsA(&((A_Const *) node)->val, String))
		*literals = lappend(*literals, node);

	/* raw_expression_tree_walker() leaves these out. */
	if (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cycle_clause)
	{
		CTECycleClause *cycle = ((CommonTableExpr *) node)->cycle_clause;

		collect_literals(cycle->cycle_mark_value, literals);
		collect_literals(cycle->cycle_mark_default, literals);
	}
	return raw_expression_tree_walker(node, collect_literals, literals);
}

/* All that decides what a function's text means, besides the catalogs. */
static uint64
parsing_context(Oid function, const SQLFunctionParseInfo *parameters)
{
	uint64 hash = hash_step(function, parameters->collation);
	ListCell *cell;

	for (int i = 0; i < parameters->nargs; i++)
		hash = hash_step(hash, parameters->argtypes[i]);
	foreach(cell, fetch_search_path(true))
		hash = hash_step(hash, lfirst_oid(cell));
	return hash;
}

/*
 * Reset the plan cache if a function's text may have a new meaning.  A session
 * that keeps the parsed bodies of functions does not notice that a type was
 * renamed, or that a new function or table hides an old one.  A load must run
 * what we analyzed, since others will get its result.
 */
static void
discard_outdated_body(uint64 context, uint64 meaning)
{
	static HTAB *bodies;
	ParsedBody *body;
	bool found;

	if (!bodies)
	{
		HASHCTL control = {.keysize = sizeof(uint64),
						   .entrysize = sizeof(ParsedBody)};

		bodies = hash_create("cachethru parsed bodies", 16, &control,
							 HASH_ELEM | HASH_BLOBS);
	}
	body = hash_search(bodies, &context, HASH_ENTER, &found);
	if (!found || body->meaning != meaning)
		ResetPlanCache();
	body->meaning = meaning;
}

/*
 * Parse a function's text into Querys, and list its quoted constants in
 * *literals.  If it cannot be analyzed, records why and returns NIL.
 */
static List *
parse_text(const Call *call, List **literals)
{
	char *body =
		TextDatumGetCString(functions_attribute(call, Anum_pg_proc_prosrc));
	Node *node = typed_call(call);
	List *statements = raw_parser(body, RAW_PARSE_DEFAULT);
	SQLFunctionParseInfoPtr parameters;
	List *queries = NIL;
	uint64 meaning;
	ListCell *cell;

	/* A statement may use objects that an earlier one is to create. */
	if (!only_selects(call, statements))
		return NIL;
	if (!node)
	{
		functions_note_opaque(call);
		return NIL;
	}
	parameters =
		prepare_sql_fn_parse_info(call->tuple, node, exprInputCollation(node));
	foreach(cell, statements)
	{
		collect_literals(lfirst_node(RawStmt, cell)->stmt, literals);
		queries = lappend(
			queries, parse_analyze_withcb(lfirst(cell), body,
										  (ParserSetupHook) sql_fn_parser_setup,
										  parameters, NULL));
	}
	meaning = hash_step_string(0, nodeToString(queries));
	walker_fingerprint(call->walker, meaning);
	if (COMPAT_KEEPS_FUNCTION_PLANS && !is_builtin(call))
		discard_outdated_body(parsing_context(call->function->oid, parameters),
							  meaning);
	return queries;
}

static List *
read_stored(Datum body)
{
	Node *node = stringToNode(TextDatumGetCString(body));

	/* BEGIN ATOMIC is a list within a list; RETURN is a lone query. */
	return IsA(node, List) ? linitial((List *) node) : list_make1(node);
}

/* The executor casts the last query's result to the function's type. */
static List *
with_result_casts(const Call *call, List *queries)
{
	List *last = list_make1(list_make1(llast(queries)));
	TupleDesc desc = NULL;
	Oid type;
	TypeFuncClass kind =
		call->node && (IsA(call->node, FuncExpr) || IsA(call->node, OpExpr)) ?
			get_expr_result_type(call->node, &type, &desc) :
			get_func_result_type(call->function->oid, &type, &desc);

	/* A bare record gets its types, and so its casts, from each caller. */
	if (kind == TYPEFUNC_RECORD || IsPolymorphicType(type))
		functions_note_opaque(call);
	else
		compat_cast_sql_result(last, type, desc);
	llast(queries) = linitial(linitial(last));
	return queries;
}

/* Read the body as the role and under the settings that it would run with. */
static bool
visit_body(void *argument)
{
	const Call *call = argument;
	Datum stored = functions_attribute(call, Anum_pg_proc_prosqlbody);
	Datum settings = functions_attribute(call, Anum_pg_proc_proconfig);
	Oid definer =
		call->function->prosecdef ? call->function->proowner : InvalidOid;
	Oid role = OidIsValid(definer) ? definer : call->roles.current_role;
	SavedRole caller = runas_begin(definer, 0);
	List *literals = NIL;
	List *queries;
	ListCell *cell;

	if (settings)
	{
		Oid before = GetUserId();

		ProcessGUCArray(DatumGetArrayTypeP(settings),
						superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION,
						GUC_ACTION_SAVE);
		if (GetUserId() != before)
			role = GetUserId();
	}

	queries = stored ? read_stored(stored) : parse_text(call, &literals);
	foreach(cell, queries != NIL ? with_result_casts(call, queries) : NIL)
		queries_visit(call->walker, lfirst(cell), (EffectiveRoles){role, role},
					  literals);
	runas_end(caller);
	return true;
}

/*
 * Refuse a source whose function cannot be parsed now.  We raise no error,
 * since the plain query may never call the function.
 */
static void
note_failure(const Call *call, const char *cause)
{
	walker_refuse(call->walker, ERRCODE_FEATURE_NOT_SUPPORTED,
				  "Mend the function, or give it a SET search_path clause.",
				  "function %s() cannot be looked into: %s",
				  NameStr(call->function->proname), cause);
	call->walker->result->is_provisional =
		call->walker->result->is_parallel_unsafe = true;
}

/*
 * Visit the body of a SQL function.  Parsing can call users' functions, such as
 * a domain's checks, so it is done under nocalls_try() (invariant 14).
 */
void
sqlbody_visit(const Call *call)
{
	Walker *walker = call->walker;
	bool is_text = !functions_attribute(call, Anum_pg_proc_prosqlbody);
	int open_views = list_length(walker->open_views);
	int open_functions = list_length(walker->open_functions);
	ErrorData *error = NULL;

	Assert(call->function->prolang == SQLlanguageId);
	Assert(llast_oid(walker->open_functions) == call->function->oid);
	walker->result->parses_code |=
		is_text || functions_attribute(call, Anum_pg_proc_proconfig);
	if (is_text && !is_builtin(call))
	{
		walker->result->uses_any_name = true;
		functions_note_name_lookups(call);
	}

	/* A parallel operation allows no subtransaction. */
	if (is_builtin(call) || (!is_text && IsInParallelMode()))
		visit_body((void *) call);
	else if (IsInParallelMode())
		note_failure(call, "a parallel operation is under way");
	else
		error = nocalls_try(visit_body, (void *) call);
	if (!error)
		return;

	walker->open_views = list_truncate(walker->open_views, open_views);
	walker->open_functions =
		list_truncate(walker->open_functions, open_functions);
	walker_note_folded(walker, FOLDED_ANYTHING);
	if (error->sqlerrcode == ERRCODE_CALL_REFUSED)
		functions_note_opaque(call);
	else
		note_failure(call, error->message);
}
