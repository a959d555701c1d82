/*
 * keyexpr.c
 *		Keys that are an expression of a table's columns, such as lower(email).
 *
 * Every writer evaluates such an expression, under its own role and settings,
 * and must get what any reader would.  So it may use only built-in functions
 * that follow no setting.  They must be strict, so that the NULLs of an outer
 * join give no key.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "analyze/builtins.h"
#include "analyze/keyexpr.h"
#include "analyze/types.h"
#include "util/compat.h"

/* Is it a built-in type whose text is the same in every session? */
static bool
has_plain_text(Oid type)
{
	return type < FirstGenbkiObjectId && type_traits(type, NULL, NULL) == 0;
}

static bool
is_unsafe_function(Oid oid, void *call)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
	Form_pg_proc function;

	if (oid >= FirstGenbkiObjectId || !tuple)
		return true;
	function = (Form_pg_proc) GETSTRUCT(tuple);

	/* Text search reads dictionaries; output and quoting follow settings. */
	return function->provolatile != PROVOLATILE_IMMUTABLE ||
		   oid == F_QUOTE_IDENT || !function->proisstrict ||
		   function->proretset || function->prorettype == CSTRINGOID ||
		   function->prorettype == TSVECTOROID ||
		   function->prorettype == TSQUERYOID ||
		   builtin_classify(function, call) != BUILTIN_PURE;
}

/*
 * Is it like "AT TIME ZONE 'UTC'", with a zone that means the same in every
 * session?  An abbreviation would follow timezone_abbreviations.
 */
static bool
names_its_zone(const FuncExpr *call)
{
	Node *zone;
	char *name;

	if (call->funcid == F_TIMEZONE_TEXT_TIMESTAMPTZ ||
		call->funcid == F_TIMEZONE_TEXT_TIMESTAMP)
		zone = linitial(call->args);
	else if (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT)
		zone = lthird(call->args);
	else
		return false;
	if (!IsA(zone, Const) || ((Const *) zone)->constisnull)
		return false;
	name = TextDatumGetCString(((Const *) zone)->constvalue);
	return pg_strcasecmp(name, "UTC") == 0 || strchr(name, '/');
}

static bool
is_unsafe(Node *node, TupleDesc desc)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno <= 0 ||
				   compat_is_virtual(
					   TupleDescAttr(desc, ((Var *) node)->varattno - 1));
		case T_Const:
			return !has_plain_text(exprType(node));
		case T_CoerceViaIO:
			/* Reading an array follows array_nulls. */
			if (!has_plain_text(exprType(node)) ||
				type_is_array(exprType(node)) ||
				!has_plain_text(exprType((Node *) ((CoerceViaIO *) node)->arg)))
				return true;
			break;
		case T_FuncExpr:
		case T_OpExpr:
			if (!(IsA(node, FuncExpr) && names_its_zone((FuncExpr *) node)) &&
				check_functions_in_node(node, is_unsafe_function, node))
				return true;
			break;
		case T_RelabelType:
		case T_List:
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, is_unsafe, desc);
}

/* May this be a key expression, by the rules at the top of this file? */
bool
keyexpr_is_safe(Node *expression, TupleDesc desc)
{
	return !is_unsafe(expression, desc);
}

/*
 * Set what deparsing and parsing depend on, so that the text is the same, and
 * means the same, in every session.  Returns the level for AtEOXact_GUC().
 */
static int
fix_settings(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"quote_all_identifiers", "off"},
		{"standard_conforming_strings", "on"},
		{"transform_null_equals", "off"},
		{"array_nulls", "on"}};
	int level = NewGUCNestLevel();

	for (Size i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR,
								 false);
	return level;
}

/* Some implicit casts are never printed, and parsing would choose others. */
static bool
make_casts_explicit(Node *node, void *context)
{
	CoercionForm *format = NULL;

	if (IsA(node, FuncExpr))
		format = &((FuncExpr *) node)->funcformat;
	else if (IsA(node, RelabelType))
		format = &((RelabelType *) node)->relabelformat;
	else if (IsA(node, CoerceViaIO))
		format = &((CoerceViaIO *) node)->coerceformat;
	if (format && *format == COERCE_IMPLICIT_CAST)
		*format = COERCE_EXPLICIT_CAST;
	return expression_tree_walker(node, make_casts_explicit, context);
}

char *
keyexpr_to_text(Node *expression, Oid relid)
{
	Node *copy = copyObject(expression);
	int level = fix_settings();
	char *sql;

	make_casts_explicit(copy, NULL);
	sql = deparse_expression(
		copy, deparse_context_for(get_rel_name(relid), relid), false, true);
	AtEOXact_GUC(false, level);
	return sql;
}

/*
 * The reverse of keyexpr_to_text().  Raises an error if the text does not
 * parse, and returns NULL if it is not safe.  It is a trigger's argument, so
 * anyone may have written it: call this through nocalls_try() (invariant 14).
 * The parentheses keep out "*", which is no expression.
 */
Node *
keyexpr_from_text(const char *sql, Relation table)
{
	int level = fix_settings();
	ParseState *parser = make_parsestate(NULL);
	RawStmt *raw =
		linitial(raw_parser(psprintf("(%s)", sql), RAW_PARSE_PLPGSQL_EXPR));
	List *targets = castNode(SelectStmt, raw->stmt)->targetList;
	Node *expression = NULL;

	addNSItemToQuery(parser,
					 addRangeTableEntryForRelation(
						 parser, table, AccessShareLock, NULL, false, false),
					 false, true, true);
	if (list_length(targets) == 1)
	{
		expression =
			transformExpr(parser, linitial_node(ResTarget, targets)->val,
						  EXPR_KIND_INDEX_EXPRESSION);
		assign_expr_collations(parser, expression);
	}
	free_parsestate(parser);
	AtEOXact_GUC(false, level);
	return expression && keyexpr_is_safe(expression, RelationGetDescr(table)) ?
			   expression :
			   NULL;
}
