/*
 * functions.c
 *		Analysis of the functions that a source calls.
 *
 * SQL bodies are read whatever their label, and IMMUTABLE functions in C are
 * trusted.  Any other is opaque: we cannot tell what it reads.  Its label is
 * no help, since real schemas put IMMUTABLE on procedural functions that call
 * now().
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
#include "analyze/typeio.h"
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
note_unknown_reads(Walker *walker)
{
	walker->result->reads_unknown = walker->result->reads_time_settings = true;
	walker->result->reads_role = walker->result->reads_session_role = true;
	walker->result->reads_search_path = true;
	walker->input_count++;
}

/*
 * The source does something that we cannot look into.  That is allowed only in
 * a ttl cache whose vary_by says what the result depends on.
 */
static void
note_opaque(Walker *walker, const char *what, const char *object)
{
	const CacheOptions *options = walker->result->source.options;

	if (options->is_exact || !options->vary_by)
		walker_refuse(
			walker, ERRCODE_FEATURE_NOT_SUPPORTED,
			options->is_exact ?
				"Write it as a plain SELECT in SQL. If a function is truly "
				"immutable, label it so and pass trust_immutable => true. "
				"Otherwise use consistency => 'ttl' with vary_by." :
				"Name the settings that its result depends on with vary_by, "
				"or pass vary_by => '' if there are none.",
			"it %s %s", what, object);
	note_unknown_reads(walker);
}

void
functions_note_opaque(const Call *call)
{
	note_opaque(call->walker, "calls opaque function", name_of(call));
}

/* No cache allows a side effect, since a hit would skip it. */
static void
refuse_side_effect(Walker *walker, const char *what, const char *object)
{
	walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
				  "A hit runs nothing. Move that out of the source, into "
				  "the statement that reads the cache.",
				  "it %s %s", what, object);
	note_unknown_reads(walker);
	walker->result->is_parallel_unsafe = true;
}

void
functions_note_side_effect(Walker *walker)
{
	refuse_side_effect(walker, "runs a statement that", "writes or locks rows");
}

/*
 * The source reads the database's name.  Entries outlive ALTER DATABASE RENAME,
 * but no session does, so it is enough to put the name in the fingerprint.
 */
void
functions_note_database_name(Walker *walker)
{
	walker_fingerprint(walker,
					   hash_step_string(0, get_database_name(MyDatabaseId)));
}

/* Record that this role needs EXECUTE.  InvalidOid is the caller. */
void
functions_add_use(Walker *walker, Oid function, Oid role)
{
	FunctionUse *use;
	ListCell *cell;

	foreach(cell, walker->result->function_uses)
	{
		use = lfirst(cell);
		if (use->function == function && use->role == role)
			return;
	}
	use = palloc(sizeof(FunctionUse));
	*use = (FunctionUse){function, role};
	walker->result->function_uses = lappend(walker->result->function_uses, use);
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
functions_print_arguments(Walker *walker, Node *call)
{
	ListCell *cell;

	foreach(cell, argument_types(call))
		typeio_visit_output(walker, lfirst_oid(cell));
}

/*
 * A built-in function that takes or returns arrays, rows or ranges may compare
 * their elements.
 */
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
		operators_visit_type(call->walker, lfirst_oid(cell), call->roles);
	if (type_is_range(exprType(call->node)))
		operators_visit_type(call->walker, exprType(call->node), call->roles);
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
		typeio_visit_input(call->walker, exprType(row), call->roles);
	else if (!IsA(row, Const) || !((Const *) row)->constisnull)
	{
		walker_needs_ttl(call->walker, "parses fields of unknown types through",
						 name_of(call));
		note_unknown_reads(call->walker);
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
		typeio_visit_input(call->walker, exprType(call->node), call->roles);
}

static void
visit_current_setting(const Call *call)
{
	Node *name = call->node && IsA(call->node, FuncExpr) ?
					 linitial(((FuncExpr *) call->node)->args) :
					 NULL;

	if (!name || !IsA(name, Const))
		note_opaque(call->walker, "calls current_setting() with",
					"a name that is not a constant");
	else if (!((Const *) name)->constisnull)
		walker_add_setting(call->walker,
						   TextDatumGetCString(((Const *) name)->constvalue));
}

static void
note_server_state(const Call *call)
{
	walker_needs_ttl(call->walker,
					 "reads the catalogs or the server's state through",
					 name_of(call));
	note_unknown_reads(call->walker);
}

/*
 * The source asks for the session's temporary schema, as the views of
 * information_schema do.  Sessions that have none share entries.  One that has
 * gets a fingerprint, and so entries, of its own.  The flags have the source
 * analyzed again when such a schema appears.
 */
static void
note_temp_schema(Walker *walker)
{
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (OidIsValid(schema))
		walker_fingerprint(walker, hash_step(MyProcPid, MyStartTimestamp));
	walker->result->parses_code = walker->result->uses_any_name = true;
}

static void
visit_builtin(const Call *call)
{
	Walker *walker = call->walker;
	Builtin kind = builtin_classify(call->function, call->node);

	if (kind == BUILTIN_PURE ?
			call->function->provolatile != PROVOLATILE_IMMUTABLE :
			kind != BUILTIN_PRINTS && kind != BUILTIN_PARSES)
		walker->input_count++;

	switch (kind)
	{
		case BUILTIN_PURE:
			visit_comparisons(call);
			break;
		case BUILTIN_ZONED:
			walker->result->reads_time_settings = true;
			break;
		case BUILTIN_PRINTS:
			walker->prints_records |= !call->node;
			functions_print_arguments(walker, call->node);
			break;
		case BUILTIN_PARSES:
			visit_parsing_builtin(call);
			break;
		case BUILTIN_SESSION_ROLE:
			walker->result->reads_role = walker->result->reads_session_role =
				true;
			break;
		case BUILTIN_ROLE:
			walker->result->reads_role = true;
			break;
		case BUILTIN_DATABASE_NAME:
			functions_note_database_name(walker);
			break;
		case BUILTIN_SETTING:
			visit_current_setting(call);
			break;
		case BUILTIN_CLOCK:
			walker_needs_ttl(walker, "reads the clock through", name_of(call));
			break;
		case BUILTIN_VOLATILE:
			walker_needs_ttl(walker, "calls volatile function", name_of(call));
			break;
		case BUILTIN_RUNS_SQL:
			functions_note_opaque(call);
			break;
		case BUILTIN_SESSION:
			walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
						  "A cache is shared by all sessions. Move that out "
						  "of the source.",
						  "it reads the session's state through %s",
						  name_of(call));
			break;
		case BUILTIN_SIDE_EFFECT:
			refuse_side_effect(walker, "has a side effect through",
							   name_of(call));
			break;
		case BUILTIN_ENCODING:
			walker_add_setting(walker, "client_encoding");
			note_server_state(call);
			break;
		case BUILTIN_TEMP_SCHEMA:
			note_temp_schema(walker);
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

		/*
		 * Nothing tells us when a name in a regclass or the like comes to mean
		 * something else.
		 */
		if (walker_type_traits(call->walker, type) & TRAIT_PRINTS_CATALOG)
			typeio_visit_input(call->walker, type, call->roles);
		literals_visit(call->walker, type, TextDatumGetCString(value),
					   call->roles);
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
		functions_add_use(call->walker, parts[i], call->function->proowner);
		functions_visit(call->walker, parts[i], NULL, call->roles);
	}
	visit_initial_value(call, tuple, Anum_pg_aggregate_agginitval,
						form->aggtranstype);
	visit_initial_value(call, tuple, Anum_pg_aggregate_aggminitval,
						form->aggmtranstype);

	/* The planner may use ORDER BY with this operator instead, as for min(). */
	operators_visit(call->walker, form->aggsortop, NULL, call->roles);

	/* Its support functions were visited without the types of the arguments. */
	foreach(cell, argument_types(call->node))
		operators_visit_type(call->walker, lfirst_oid(cell), call->roles);
}

/* A column of the function's pg_proc row, or zero if it is NULL. */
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

/*
 * The function looks up names when it runs.  Unless it sets search_path, they
 * depend on the caller's, and through "$user" on the role.
 */
void
functions_note_name_lookups(const Call *call)
{
	if (!sets_search_path(call))
		call->walker->result->reads_role =
			call->walker->result->reads_search_path = true;
}

/*
 * Does trust_immutable cover the function?  It also covers a STABLE one in C
 * inside an IMMUTABLE one, which is the usual way to index unaccent().
 */
static bool
is_declared_immutable(const Call *call)
{
	ListCell *cell;

	if (call->function->provolatile == PROVOLATILE_IMMUTABLE)
		return true;
	if (call->function->provolatile != PROVOLATILE_STABLE ||
		call->function->prolang != ClanguageId)
		return false;
	foreach(cell, call->walker->open_functions)
	{
		if (func_volatile(lfirst_oid(cell)) == PROVOLATILE_IMMUTABLE &&
			get_func_prokind(lfirst_oid(cell)) == PROKIND_FUNCTION)
			return true;
	}
	return false;
}

/* Visit a function that is not built in, not in SQL, and no aggregate. */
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
		functions_visit(call->walker, builtin, call->node, call->roles);
		return;
	}

	call->walker->result->reads_time_settings = true;
	if (is_immutable && function->prolang == ClanguageId)
		return;
	if (call->walker->result->source.options->trust_immutable &&
		is_declared_immutable(call))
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

/*
 * Visit a function and all that it reads or calls.  "node" is the expression
 * that calls it, or NULL if it is called implicitly.
 */
void
functions_visit(Walker *walker, Oid function, Node *node, EffectiveRoles roles)
{
	Call call = {.walker = walker, .node = node, .roles = roles};
	bool is_builtin = function < FirstGenbkiObjectId;
	int known_inputs = walker->input_count;

	check_stack_depth();
	call.tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(call.tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	call.function = (Form_pg_proc) GETSTRUCT(call.tuple);

	if (node)
		functions_add_use(walker, function, roles.current_role);
	walker_fingerprint(walker, hash_step(function, HeapTupleHeaderGetRawXmin(
													   call.tuple->t_data)));
	walker->result->is_parallel_unsafe |=
		call.function->proparallel != PROPARALLEL_SAFE;

	/* A recursive call adds nothing to what we know. */
	if (list_member_oid(walker->open_functions, function))
		return;
	walker->open_functions = lappend_oid(walker->open_functions, function);

	if (call.function->prolang == SQLlanguageId)
		sqlbody_visit(&call);
	else if (is_builtin)
		visit_builtin(&call);
	else if (call.function->prokind == PROKIND_AGGREGATE)
		visit_aggregate(&call);
	else
		visit_user_function(&call);

	Assert(llast_oid(walker->open_functions) == function);
	walker->open_functions = list_delete_last(walker->open_functions);
	if (is_builtin || walker->input_count == known_inputs ||
		!may_be_folded(&call))
		return;
	walker->result->has_mislabelled_function = true;
	if (walker->open_functions != NIL)
		walker_note_folded(walker, FOLDED_ANYTHING);
}
