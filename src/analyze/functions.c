/*
 * functions.c
 *		Analysis of the functions that a source calls.
 *
 * SQL bodies are read whatever their label, and IMMUTABLE functions in C are
 * trusted.  Any other is opaque, since real schemas put IMMUTABLE on procedural
 * functions that call now().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "analyze/builtins.h"
#include "analyze/functions.h"
#include "analyze/literals.h"
#include "analyze/operators.h"
#include "analyze/sqlbody.h"
#include "analyze/types.h"
#include "shmem/hash.h"
#include "util/compat.h"

static char *
name_of(const Call *call)
{
	return psprintf("%s()", NameStr(call->function->proname));
}

/* The result may depend on anything that the caller can reach. */
static void
note_unknown_reads(Analysis *analysis)
{
	analysis->reads_unknown = analysis->reads_time_settings = true;
	analysis->reads_role = analysis->reads_session_role = true;
	analysis->reads_search_path = true;
	analysis->input_count++;
}

static void
note_opaque(Analysis *analysis, const char *what, const char *culprit)
{
	const CacheOptions *options = analysis->source.options;

	if (options->is_exact || !options->vary_by)
		analysis_refuse(
			analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
			options->is_exact ?
				"Write it as a plain SELECT in SQL. If a function is truly "
				"immutable, label it so and pass trust_immutable => true. "
				"Otherwise use consistency => 'ttl' with vary_by." :
				"Name the settings that its result depends on with vary_by, "
				"or pass vary_by => '' if there are none.",
			"it %s %s", what, culprit);
	note_unknown_reads(analysis);
}

void
functions_note_opaque(const Call *call)
{
	note_opaque(call->analysis, "calls opaque function", name_of(call));
}

/* No mode allows this: a hit would leave it out. */
static void
refuse_side_effect(Analysis *analysis, const char *what, const char *culprit)
{
	analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
					"A hit runs nothing. Move that out of the source, into "
					"the statement that reads the cache.",
					"it %s %s", what, culprit);
	note_unknown_reads(analysis);
	analysis->is_parallel_unsafe = true;
}

void
functions_note_side_effect(Analysis *analysis)
{
	refuse_side_effect(analysis, "runs a statement that",
					   "writes or locks rows");
}

/* Entries outlive ALTER DATABASE RENAME, which ends every session. */
void
functions_note_database_name(Analysis *analysis)
{
	analysis_fingerprint(analysis,
						 hash_step_string(0, get_database_name(MyDatabaseId)));
}

/* The plain query needs EXECUTE, for this role or else for the caller. */
void
functions_add_use(Analysis *analysis, Oid function, Oid role)
{
	FunctionUse *use;
	ListCell *cell;

	foreach(cell, analysis->function_uses)
	{
		use = lfirst(cell);
		if (use->function == function && use->role == role)
			return;
	}
	use = palloc(sizeof(FunctionUse));
	*use = (FunctionUse){function, role};
	analysis->function_uses = lappend(analysis->function_uses, use);
}

bool
functions_is_in_c(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language == ClanguageId || language == INTERNALlanguageId;
}

static bool
add_argument_type(Node *node, List **types)
{
	/* An aggregate wraps its arguments, and lists its ORDER BY beside them. */
	if (node && IsA(node, TargetEntry))
		node = (Node *) ((TargetEntry *) node)->expr;
	if (node && IsA(node, List))
		return expression_tree_walker(node, add_argument_type, types);
	if (node && !IsA(node, SortGroupClause))
		*types = list_append_unique_oid(*types, exprType(node));
	return false;
}

static List *
argument_types(Node *call)
{
	List *types = NIL;

	expression_tree_walker(call, add_argument_type, &types);
	return types;
}

/* An expression turns its arguments into text, JSON or XML. */
void
functions_print_arguments(Analysis *analysis, Node *call)
{
	ListCell *cell;

	foreach(cell, argument_types(call))
		type_check_printing(analysis, lfirst_oid(cell));
}

/* One that takes or makes arrays, rows or ranges may compare their parts. */
static void
visit_comparisons(const Call *call)
{
	const FormData_pg_proc *function = call->function;
	bool is_generic = false;
	ListCell *cell;

	for (int i = 0; i < function->pronargs; i++)
		is_generic |= IsPolymorphicType(function->proargtypes.values[i]) ||
					  function->proargtypes.values[i] == RECORDOID;
	if (!call->node)
		return;
	foreach(cell, is_generic ? argument_types(call->node) : NIL)
		operators_visit_type(call->analysis, lfirst_oid(cell), call->actor);
	if (type_is_range(exprType(call->node)))
		operators_visit_type(call->analysis, exprType(call->node), call->actor);
}

/* json_populate_record() takes the types of the fields from a row. */
static void
check_populated_row(const Call *call, Node *row)
{
	ListCell *cell;

	if (IsA(row, RowExpr) && exprType(row) == RECORDOID)
	{
		foreach(cell, ((RowExpr *) row)->args)
			check_populated_row(call, lfirst(cell));
	}
	else if (exprType(row) != RECORDOID && exprType(row) != RECORDARRAYOID)
		type_check_parsing(call->analysis, exprType(row), call->actor);
	else if (!IsA(row, Const) || !((Const *) row)->constisnull)
	{
		analysis_needs_ttl(call->analysis,
						   "parses fields of unknown types through",
						   name_of(call));
		note_unknown_reads(call->analysis);
	}
}

static void
visit_parsing_builtin(const Call *call)
{
	/* Those with one argument follow a column definition list. */
	if (!call->node || !IsA(call->node, FuncExpr))
		functions_note_opaque(call);
	else if (list_length(((FuncExpr *) call->node)->args) > 1)
		check_populated_row(call, linitial(((FuncExpr *) call->node)->args));
	else
		type_check_parsing(call->analysis, exprType(call->node), call->actor);
}

static void
visit_current_setting(const Call *call)
{
	Node *name = call->node && IsA(call->node, FuncExpr) ?
					 linitial(((FuncExpr *) call->node)->args) :
					 NULL;

	if (!name || !IsA(name, Const))
		note_opaque(call->analysis, "calls current_setting() with",
					"a name that is not a constant");
	else if (!((Const *) name)->constisnull)
		analysis_add_setting(call->analysis,
							 TextDatumGetCString(((Const *) name)->constvalue));
}

static void
note_server_state(const Call *call)
{
	analysis_needs_ttl(call->analysis,
					   "reads the catalogs or the server's state through",
					   name_of(call));
	note_unknown_reads(call->analysis);
}

/*
 * Sessions that have no temporary schema share entries, as for the views of
 * information_schema.  One that has gets its own, just as when its temporary
 * tables change what a function's text means.
 */
static void
note_temp_schema(Analysis *analysis)
{
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (OidIsValid(schema))
		analysis_fingerprint(analysis, hash_step(MyProcPid, MyStartTimestamp));
	analysis->parses_code = analysis->uses_any_name = true;
}

static void
visit_builtin(const Call *call)
{
	Analysis *analysis = call->analysis;
	Builtin kind = builtin_classify(call->function, call->node);

	if (kind == BUILTIN_PURE ?
			call->function->provolatile != PROVOLATILE_IMMUTABLE :
			kind != BUILTIN_PRINTS && kind != BUILTIN_PARSES)
		analysis->input_count++;

	switch (kind)
	{
		case BUILTIN_PURE:
			visit_comparisons(call);
			break;
		case BUILTIN_ZONED:
			analysis->reads_time_settings = true;
			break;
		case BUILTIN_PRINTS:
			analysis->prints_records |= !call->node;
			functions_print_arguments(analysis, call->node);
			break;
		case BUILTIN_PARSES:
			visit_parsing_builtin(call);
			break;
		case BUILTIN_SESSION_ROLE:
			analysis->reads_role = analysis->reads_session_role = true;
			break;
		case BUILTIN_ROLE:
			analysis->reads_role = true;
			break;
		case BUILTIN_DATABASE_NAME:
			functions_note_database_name(analysis);
			break;
		case BUILTIN_SETTING:
			visit_current_setting(call);
			break;
		case BUILTIN_CLOCK:
			analysis_needs_ttl(analysis, "reads the clock through",
							   name_of(call));
			break;
		case BUILTIN_VOLATILE:
			analysis_needs_ttl(analysis, "calls volatile function",
							   name_of(call));
			break;
		case BUILTIN_RUNS_SQL:
			functions_note_opaque(call);
			break;
		case BUILTIN_SESSION:
			analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
							"A cache is shared by all sessions. Move that out "
							"of the source.",
							"it reads the session's state through %s",
							name_of(call));
			break;
		case BUILTIN_SIDE_EFFECT:
			refuse_side_effect(analysis, "has a side effect through",
							   name_of(call));
			break;
		case BUILTIN_ENCODING:
			analysis_add_setting(analysis, "client_encoding");
			note_server_state(call);
			break;
		case BUILTIN_TEMP_SCHEMA:
			note_temp_schema(analysis);
			note_server_state(call);
			break;
		case BUILTIN_OTHER:
			note_server_state(call);
			break;
	}
}

/* The executor parses an aggregate's initial value for each query. */
static void
visit_initial_value(const Call *call, HeapTuple aggregate, AttrNumber attno,
					Oid state_type)
{
	bool isnull;
	Datum value = SysCacheGetAttr(AGGFNOID, aggregate, attno, &isnull);
	ListCell *cell;

	if (isnull)
		return;

	/* A polymorphic state is made of the types of the arguments. */
	foreach(cell, IsPolymorphicType(state_type) ? argument_types(call->node) :
												  list_make1_oid(state_type))
	{
		Oid type = lfirst_oid(cell);

		/* Nothing tells us when a name there comes to mean something else. */
		if (type_traits(call->analysis, type) & TRAIT_PRINTS_CATALOG)
			type_check_parsing(call->analysis, type, call->actor);
		literals_visit(call->analysis, type, TextDatumGetCString(value),
					   call->actor);
	}
}

static void
visit_aggregate(const Call *call)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(call->function->oid));
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	Oid parts[] = {form->aggtransfn,	 form->aggfinalfn,
				   form->aggcombinefn,	 form->aggserialfn,
				   form->aggdeserialfn,	 form->aggmtransfn,
				   form->aggminvtransfn, form->aggmfinalfn};
	ListCell *cell;

	for (Size i = 0; i < lengthof(parts); i++)
	{
		if (!OidIsValid(parts[i]))
			continue;
		functions_add_use(call->analysis, parts[i], call->function->proowner);
		functions_visit(call->analysis, parts[i], NULL, call->actor);
	}
	visit_initial_value(call, tuple, Anum_pg_aggregate_agginitval,
						form->aggtranstype);
	visit_initial_value(call, tuple, Anum_pg_aggregate_aggminitval,
						form->aggmtranstype);

	/* The planner may answer with the first row in this order instead. */
	operators_visit(call->analysis, form->aggsortop, NULL, call->actor);

	/* Its parts do not know the types that they are called with. */
	foreach(cell, argument_types(call->node))
		operators_visit_type(call->analysis, lfirst_oid(cell), call->actor);
}

/* Returns zero if it is NULL. */
Datum
functions_attribute(const Call *call, AttrNumber attno)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, call->tuple, attno, &isnull);

	return isnull ? (Datum) 0 : value;
}

static bool
sets_search_path(const Call *call)
{
	Datum settings = functions_attribute(call, Anum_pg_proc_proconfig);
	Datum *items;
	int count = 0;

	if (settings)
		deconstruct_array(DatumGetArrayTypeP(settings), TEXTOID, -1, false,
						  TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		const char *item = TextDatumGetCString(items[i]);

		if (strncmp(item, "search_path=", strlen("search_path=")) == 0)
			return true;
	}
	return false;
}

/* Its caller decides what the names in its text mean. */
void
functions_note_name_lookups(const Call *call)
{
	if (!sets_search_path(call))
		call->analysis->reads_role = call->analysis->reads_search_path = true;
}

/* The usual way to index unaccent() is an IMMUTABLE SQL function around it. */
static bool
is_vouched_for(const Call *call)
{
	ListCell *cell;

	if (call->function->provolatile == PROVOLATILE_IMMUTABLE)
		return true;
	if (call->function->provolatile != PROVOLATILE_STABLE ||
		call->function->prolang != ClanguageId)
		return false;
	foreach(cell, call->analysis->open_functions)
	{
		if (func_volatile(lfirst_oid(cell)) == PROVOLATILE_IMMUTABLE &&
			get_func_prokind(lfirst_oid(cell)) == PROKIND_FUNCTION)
			return true;
	}
	return false;
}

static void
visit_user_function(const Call *call)
{
	Form_pg_proc function = call->function;
	bool is_immutable = function->provolatile == PROVOLATILE_IMMUTABLE;
	Oid builtin = InvalidOid;

	if (function->prolang == INTERNALlanguageId)
		builtin = fmgr_internal_function(TextDatumGetCString(
			functions_attribute(call, Anum_pg_proc_prosrc)));

	if (OidIsValid(builtin))
	{
		functions_visit(call->analysis, builtin, call->node, call->actor);
		return;
	}

	call->analysis->reads_time_settings = true;
	if (is_immutable && function->prolang == ClanguageId)
		return;
	if (call->analysis->source.options->trust_immutable && is_vouched_for(call))
		functions_note_name_lookups(call);
	else
		functions_note_opaque(call);
}

/* The planner replaces such a call by its result, if the arguments allow. */
static bool
may_be_folded(const Call *call)
{
	return call->node && call->function->prokind == PROKIND_FUNCTION &&
		   call->function->provolatile == PROVOLATILE_IMMUTABLE;
}

/* "node" is the expression that calls the function, if there is one. */
void
functions_visit(Analysis *analysis, Oid function, Node *node, Actor actor)
{
	Call call = {.analysis = analysis, .node = node, .actor = actor};
	bool is_builtin = function < FirstGenbkiObjectId;
	int known_inputs = analysis->input_count;

	check_stack_depth();
	call.tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(call.tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	call.function = (Form_pg_proc) GETSTRUCT(call.tuple);

	if (node)
		functions_add_use(analysis, function, actor.current_role);
	analysis_fingerprint(
		analysis,
		hash_step(function, HeapTupleHeaderGetRawXmin(call.tuple->t_data)));
	analysis->is_parallel_unsafe |=
		call.function->proparallel != PROPARALLEL_SAFE;

	/* A recursive call has nothing new to show. */
	if (list_member_oid(analysis->open_functions, function))
		return;
	analysis->open_functions = lappend_oid(analysis->open_functions, function);

	if (call.function->prolang == SQLlanguageId)
		sqlbody_visit(&call);
	else if (is_builtin)
		visit_builtin(&call);
	else if (call.function->prokind == PROKIND_AGGREGATE)
		visit_aggregate(&call);
	else
		visit_user_function(&call);

	analysis->open_functions = list_delete_last(analysis->open_functions);
	if (is_builtin || analysis->input_count == known_inputs ||
		!may_be_folded(&call))
		return;
	analysis->has_mislabelled_function = true;
	if (analysis->open_functions != NIL)
		analysis_note_frozen(analysis, FROZEN_ANYTHING);
}
