/*
 * rowtypes.c
 *		Tying a statement to a source that it names by its row type.
 *
 * To the parser, NULL::users is only a type.  It takes no lock, and a kept
 * statement would outlive the table's name and its columns.  So once a
 * statement is parsed, we lock each such source and add it to the range table.
 * The plan cache then treats it as any table that the statement reads
 * (invariant 16).
 *
 * The query of a utility command, such as DECLARE, is planned only after the
 * snapshot is taken.  So its sources that are named by text are added here too.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "lookup/reader.h"
#include "planner/planlocks.h"
#include "planner/rowtypes.h"
#include "util/compat.h"
#include "util/extension.h"
#include "util/unpromised.h"

/* A source as the parser saw it, before it was locked. */
typedef struct SeenSource
{
	Oid type;
	Oid relid;
	char *name;
	Oid schema;
	TupleDesc columns; /* NULL if the parser did not need them */
} SeenSource;

typedef struct Search
{
	bool is_utility;
	bool is_call;
	List *types;
	List *named; /* OIDs of sources that are named by text, and now locked */
} Search;

/* catalog_changes->all when the last statement had been parsed. */
static uint64 changes_at_last_parse;

static void
report_change(const char *name)
{
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("\"%s\" was altered after the statement was parsed", name),
			 errhint("Run the statement again.")));
}

static bool
is_same_layout(TupleDesc a, TupleDesc b)
{
	if (a->natts != b->natts)
		return false;
	for (int i = 0; i < a->natts; i++)
	{
		/* A dropped column has no type. */
		if (TupleDescAttr(a, i)->atttypid != TupleDescAttr(b, i)->atttypid)
			return false;
	}
	return true;
}

/* The executor would read rows of another layout without a check. */
void
rowtypes_require_layout(const Analysis *analysis, TupleDesc expected)
{
	if (unlikely(!is_same_layout(analysis->source.row_desc, expected)))
		report_change(analysis->source.name);
}

/*
 * A cheap test that rules out most statements: is "cache_" in the text, in any
 * letter case?
 */
static bool
may_call_us(const char *text, Size length)
{
	const char *end = text + length;
	const Size stem = strlen("cache");

	for (const char *c = text + Min(stem, length);
		 (c = memchr(c, '_', end - c)) != NULL; c++)
	{
		if ((c[-1] == 'e' || c[-1] == 'E') &&
			pg_strncasecmp(c - stem, "cache", stem) == 0)
			return true;
	}
	return false;
}

static bool
is_read_function(Oid function)
{
	static OwnFunction support = {.name = "plan_read",
								  .argument_count = 1,
								  .argument_types = {INTERNALOID}};
	Oid found = function >= FirstNormalObjectId ? get_func_support(function) :
												  InvalidOid;

	return OidIsValid(found) && found == extension_function(&support);
}

/*
 * CALL has no range table, but the plan cache records a dependency for a
 * regclass constant.  So wrap the argument in a CASE that mentions one and
 * always yields the argument.
 */
static Node *
with_dependency(Node *row, Oid relid)
{
	NullTest *never = makeNode(NullTest);
	CaseWhen *branch = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	never->arg = (Expr *) makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
									ObjectIdGetDatum(relid), false, true);
	never->nulltesttype = IS_NULL;
	branch->expr = (Expr *) never;
	branch->result = (Expr *) makeNullConst(exprType(row), -1, InvalidOid);
	choice->casetype = exprType(row);
	choice->args = list_make1(branch);
	choice->defresult = (Expr *) row;
	return (Node *) choice;
}

static void
note_source(Node **argument, Search *search)
{
	Oid type = exprType(*argument);
	Oid relid = get_typ_typrelid(type);

	if (OidIsValid(relid))
	{
		search->types = list_append_unique_oid(search->types, type);
		if (search->is_call)
			*argument = with_dependency(*argument, relid);
	}
	else if (search->is_utility &&
			 (relid = planlocks_lock_constant(*argument)) != InvalidOid)
		search->named = list_append_unique_oid(search->named, relid);
}

static bool
find_sources(Node *node, Search *search)
{
	FuncExpr *call = (FuncExpr *) node;
	ListCell *cell;

	if (!node)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_sources, search, 0);
	foreach(cell, IsA(node, FuncExpr) && is_read_function(call->funcid) ?
					  call->args :
					  NIL)
	{
		NamedArgExpr *named = lfirst(cell);

		if (IsA(named, NamedArgExpr) && named->argnumber == 0)
			note_source((Node **) &named->arg, search);
		else if (!IsA(named, NamedArgExpr) && foreach_current_index(cell) == 0)
			note_source((Node **) &lfirst(cell), search);
	}
	return expression_tree_walker(node, find_sources, search);
}

static SeenSource *
describe_as_seen(Oid type)
{
	TypeCacheEntry *entry = lookup_type_cache(type, 0);
	SeenSource *seen = palloc(sizeof(SeenSource));

	*seen = (SeenSource){type, entry->typrelid, get_rel_name(entry->typrelid),
						 get_rel_namespace(entry->typrelid),
						 entry->tupDesc ? CreateTupleDescCopy(entry->tupDesc) :
										  NULL};
	return seen;
}

static bool
is_outdated(const SeenSource *seen)
{
	if (get_relname_relid(seen->name, seen->schema) != seen->relid)
		return true;
	return seen->columns &&
		   !equalTupleDescs(
			   seen->columns,
			   CreateTupleDescCopy(
				   lookup_type_cache(seen->type, TYPECACHE_TUPDESC)->tupDesc));
}

/* Returns a source that has changed since the parser saw it, or NULL. */
static const SeenSource *
lock_sources(List *sources)
{
	uint64 changes = catalog_changes->all;
	bool has_new_lock = false;
	ListCell *cell;

	foreach(cell, sources)
		has_new_lock |= reader_lock(((SeenSource *) lfirst(cell))->relid);
	foreach(cell,
			has_new_lock && changes != catalog_changes->all ? sources : NIL)
	{
		if (is_outdated(lfirst(cell)))
			return lfirst(cell);
	}
	return NULL;
}

/* Returns NULL if the query is not a statement of the text. */
static RawStmt *
find_statement(const char *text, const Query *query)
{
	ListCell *cell;

	foreach(cell, raw_parser(text, RAW_PARSE_DEFAULT))
	{
		RawStmt *statement = lfirst(cell);

		if (statement->stmt_location != query->stmt_location)
			continue;
		if (IsA(statement->stmt, PrepareStmt))
			statement->stmt = ((PrepareStmt *) statement->stmt)->query;
		return statement;
	}
	return NULL;
}

/* Returns false if that cannot be done: PL/pgSQL has a grammar of its own. */
static bool
parse_again(const ParseState *original, Query *query)
{
	RawStmt *statement = original->p_pre_columnref_hook ?
							 NULL :
							 find_statement(original->p_sourcetext, query);
	ParseState *state = make_parsestate(NULL);
	Query *fresh;

	if (!statement)
		return false;
	state->p_sourcetext = original->p_sourcetext;
	state->p_queryEnv = original->p_queryEnv;
	state->p_post_columnref_hook = original->p_post_columnref_hook;
	state->p_paramref_hook = original->p_paramref_hook;
	state->p_coerce_param_hook = original->p_coerce_param_hook;
	state->p_ref_hook_state = original->p_ref_hook_state;
	fresh = transformTopLevelStmt(state, statement);
	if (fresh->commandType != query->commandType)
		return false;

	fresh->queryId = query->queryId;
	*query = *fresh;
	post_parse_analyze_hook(state, query, NULL);
	free_parsestate(state);
	return true;
}

/* CREATE VIEW comes here with its query, and would store what we add. */
static bool
begins_with_create(const char *statement)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner =
		scanner_init(statement, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE token;
	YYLTYPE start = 0;

	extra.escape_string_warning = false;
	(void) core_yylex(&token, &start, scanner);
	scanner_finish(scanner);
	return pg_strncasecmp(statement + start, "create", strlen("create")) == 0;
}

static void
add_to_range_table(Query *query, Oid relid)
{
	RangeTblEntry *entry = privileges_make_entry(relid);

	if (!source_is_cacheable_kind(entry->relkind))
		return;
	compat_add_permission(&query->rteperminfos, entry)->requiredPerms =
		ACL_SELECT;
	query->rtable = lappend(query->rtable, entry);
}

/*
 * Returns whether the statement was parsed again, through all the hooks.  If
 * the parser has received any invalidation, that may have come after it looked
 * at a row type.
 */
static pg_noinline bool
tie_to_sources(ParseState *state, Query *statement, const char *text)
{
	Node *utility = statement->utilityStmt;
	Query *query = utility ? UtilityContainsQuery(utility) : statement;
	Search search = {.is_utility = utility != NULL,
					 .is_call = utility && IsA(utility, CallStmt)};
	bool may_be_outdated = changes_at_last_parse != catalog_changes->all;
	List *sources = NIL;
	const SeenSource *outdated;
	ListCell *cell;

	find_sources(search.is_call ? (Node *) ((CallStmt *) utility)->funcexpr :
								  (Node *) query,
				 &search);
	foreach(cell, search.types)
		sources = lappend(sources, describe_as_seen(lfirst_oid(cell)));
	outdated = lock_sources(sources);
	changes_at_last_parse = catalog_changes->all;
	if ((outdated || (may_be_outdated && sources != NIL)) &&
		parse_again(state, statement))
		return true;
	if (outdated)
		report_change(outdated->name);

	foreach(cell, sources)
		search.named =
			lappend_oid(search.named, ((SeenSource *) lfirst(cell))->relid);
	if (!query || search.named == NIL || (!utility && begins_with_create(text)))
		return false;
	foreach(cell, search.named)
		add_to_range_table(query, lfirst_oid(cell));
	return false;
}

/* Returns true if the statement was parsed again, through all the hooks. */
bool
rowtypes_tie(ParseState *state, Query *query)
{
	const char *text = state->p_sourcetext + Max(query->stmt_location, 0);
	Size length = query->stmt_len > 0 ? (Size) query->stmt_len : strlen(text);

	if (unlikely(may_call_us(text, length)) &&
		tie_to_sources(state, query, pnstrdup(text, length)))
		return true;

	/* A function's body may be parsed in the middle of another statement. */
	if (unpromised_is_client_text(state->p_sourcetext))
		changes_at_last_parse = catalog_changes->all;
	return false;
}
