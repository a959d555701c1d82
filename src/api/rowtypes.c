/*
 * rowtypes.c
 *		Tying a statement to a source that it names by its row type.
 *
 * To the parser, NULL::users is only a type.  It takes no lock, and a kept
 * statement would outlive the table's name and its columns.  So once a
 * statement is parsed, we lock each such source and add it to the range table.
 * The plan cache then treats it as any table that the statement reads.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "api/rowtypes.h"
#include "catalog/extension.h"
#include "compat.h"
#include "lookup/planlocks.h"
#include "lookup/reader.h"

/* A source as the parser saw it, before it was locked. */
typedef struct SeenSource
{
	Oid type;
	Oid relid;
	char *name;
	Oid schema;
	TupleDesc columns; /* NULL if the parser did not need them */
} SeenSource;

static post_parse_analyze_hook_type next_analyze_hook;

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
	if (unlikely(!is_same_layout(analysis->row_desc, expected)))
		report_change(analysis->source_name);
}

/* All that most statements pay: is "cache_" in the text, in any letter case? */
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

static bool
find_row_types(Node *node, List **types)
{
	FuncExpr *call = (FuncExpr *) node;

	if (!node)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_row_types, types, 0);
	if (IsA(node, FuncExpr) && is_read_function(call->funcid))
	{
		ListCell *cell;

		foreach(cell, call->args)
		{
			Node *argument = lfirst(cell);
			int position = IsA(argument, NamedArgExpr) ?
							   ((NamedArgExpr *) argument)->argnumber :
							   foreach_current_index(cell);

			if (position == 0 &&
				OidIsValid(get_typ_typrelid(exprType(argument))))
				*types = list_append_unique_oid(*types, exprType(argument));
		}
	}
	return expression_tree_walker(node, find_row_types, types);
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
	uint64 changes = definitions_changes;
	bool has_new_lock = false;
	ListCell *cell;

	foreach(cell, sources)
		has_new_lock |= reader_lock(((SeenSource *) lfirst(cell))->relid);
	foreach(cell,
			has_new_lock && changes != definitions_changes ? sources : NIL)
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
	RangeTblEntry *entry = planlocks_make_entry(relid);

	if (!analysis_is_source_kind(entry->relkind))
		return;
	compat_add_permission(&query->rteperminfos, entry)->requiredPerms =
		ACL_SELECT;
	query->rtable = lappend(query->rtable, entry);
}

/* Returns whether the statement was parsed again, through all the hooks. */
static pg_noinline bool
tie_to_sources(ParseState *state, Query *statement, const char *text)
{
	Query *query = statement->commandType == CMD_UTILITY ?
					   UtilityContainsQuery(statement->utilityStmt) :
					   statement;
	List *types = NIL;
	List *sources = NIL;
	const SeenSource *outdated;
	ListCell *cell;

	find_row_types((Node *) query, &types);
	foreach(cell, types)
		sources = lappend(sources, describe_as_seen(lfirst_oid(cell)));
	if ((outdated = lock_sources(sources)) != NULL)
	{
		if (!parse_again(state, statement))
			report_change(outdated->name);
		return true;
	}
	if (sources == NIL || (query == statement && begins_with_create(text)))
		return false;
	foreach(cell, sources)
		add_to_range_table(query, ((SeenSource *) lfirst(cell))->relid);
	return false;
}

static void
after_parsing(ParseState *state, Query *query, JumbleState *jumble)
{
	const char *text = state->p_sourcetext + Max(query->stmt_location, 0);
	Size length = query->stmt_len > 0 ? (Size) query->stmt_len : strlen(text);

	if (unlikely(may_call_us(text, length)) &&
		tie_to_sources(state, query, pnstrdup(text, length)))
		return;
	if (next_analyze_hook)
		next_analyze_hook(state, query, jumble);
}

void
rowtypes_init(void)
{
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = after_parsing;
}
