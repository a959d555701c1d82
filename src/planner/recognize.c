/*
 * recognize.c
 *		Finding the reads in a statement that a cache can answer.
 *
 * A cache scan has no statistics, indexes, uniqueness or order, so nothing else
 * in the statement may depend on those.  Hence a statement is recognized only
 * if each of its queries reads one source by key, or one such query in FROM, or
 * has no FROM and such queries in its select list.  With no other relation in
 * it, the statement has no join to plan and no use for parallel workers.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_aggregate.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "analyze/keymap.h"
#include "planner/planlocks.h"
#include "planner/transparent.h"
#include "util/catalogchanges.h"
#include "util/compat.h"

typedef struct KnownRelation
{
	Oid relid; /* hash key */
	bool is_transparent;
} KnownRelation;

/* For walking a select list whose query reads one relation. */
typedef struct ColumnSearch
{
	int varno;
	Demand *demand;
} ColumnSearch;

/* For walking a select list whose query has no FROM. */
typedef struct SubLinkSearch
{
	List **reads;
	bool is_returned;
} SubLinkSearch;

static HTAB *known_relations;
static bool has_seen_transparent;

static bool find_in_query(Query *query, const Demand *outer, List **reads);

bool
transparent_was_seen(void)
{
	return has_seen_transparent;
}

static void
forget_relation(Oid relid)
{
	if (OidIsValid(relid))
		hash_search(known_relations, &relid, HASH_REMOVE, NULL);
	else
	{
		HASH_SEQ_STATUS scan;
		KnownRelation *known;

		hash_seq_init(&scan, known_relations);
		while ((known = hash_seq_search(&scan)) != NULL)
			hash_search(known_relations, &known->relid, HASH_REMOVE, NULL);
	}
}

/*
 * Has the relation a transparent cache?  A statement that reads no cache pays
 * only for this, once for each relation.
 */
static bool
is_transparent(Oid relid)
{
	KnownRelation *known;
	Label *label;

	if (relid < FirstUnpinnedObjectId)
		return false;
	if (unlikely(!known_relations))
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(KnownRelation)};

		known_relations = hash_create("cachethru transparent relations", 64,
									  &control, HASH_ELEM | HASH_BLOBS);
		catalogchanges_listen(CHANGE_OF_RELATION, forget_relation);
	}
	if ((known = hash_search(known_relations, &relid, HASH_FIND, NULL)) != NULL)
		return known->is_transparent;

	label = label_read(relid);
	known = hash_search(known_relations, &relid, HASH_ENTER, NULL);
	known->is_transparent = label && label->options.transparent;
	has_seen_transparent |= known->is_transparent;
	return known->is_transparent;
}

static bool
is_not_fixed(Node *node, void *context)
{
	if (!node)
		return false;
	if (IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) ||
		IsA(node, GroupingFunc) ||
		(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN))
		return true;
	return expression_tree_walker(node, is_not_fixed, context);
}

static bool
is_key_column(Node *node, int varno, const KeyColumn *key)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varno == varno &&
		   ((Var *) node)->varattno == key->attno &&
		   ((Var *) node)->varlevelsup == 0;
}

/* Is it fixed for the statement, and taken by a lookup just as "=" takes it? */
static bool
is_key_value(Node *node, bool is_array, const KeyColumn *key)
{
	Oid type =
		is_array ? get_base_element_type(exprType(node)) : exprType(node);

	return OidIsValid(type) && keytype_takes(&key->type, getBaseType(type)) &&
		   !is_not_fixed(node, NULL) && !contain_volatile_functions(node);
}

/* For "key = value" or "key = ANY (array)", returns the value or the array. */
Node *
transparent_bound_value(Node *clause, int varno, const KeyColumn *key,
						bool *is_array)
{
	ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
	OpExpr *equality = (OpExpr *) clause;
	List *arguments;

	*is_array = IsA(clause, ScalarArrayOpExpr) && any->useOr;
	if (!*is_array &&
		!(IsA(clause, OpExpr) && list_length(equality->args) == 2))
		return NULL;
	arguments = *is_array ? any->args : equality->args;

	for (int side = 0; side < (*is_array ? 1 : 2); side++)
	{
		Node *value = list_nth(arguments, 1 - side);

		if (is_key_column(list_nth(arguments, side), varno, key) &&
			keytype_is_equality(
				&key->type, *is_array ? any->opno : equality->opno,
				*is_array ? any->inputcollid : equality->inputcollid) &&
			is_key_value(value, *is_array, key))
			return value;
	}
	return NULL;
}

static double
count_keys(Node *array)
{
	ArrayType *value;

	/* The parser casts a list of varchar values as a whole. */
	if (IsA(array, ArrayCoerceExpr))
		return count_keys((Node *) ((ArrayCoerceExpr *) array)->arg);
	if (IsA(array, ArrayExpr) && !((ArrayExpr *) array)->multidims)
		return list_length(((ArrayExpr *) array)->elements);
	if (!IsA(array, Const) || ((Const *) array)->constisnull)
		return get_float8_infinity();
	value = DatumGetArrayTypeP(((Const *) array)->constvalue);
	return ArrayGetNItems(ARR_NDIM(value), ARR_DIMS(value));
}

/* Takes from the list the first clause that binds a part in the given way. */
static Node *
take_value(const KeyedRead *read, int part, bool wants_array, List **clauses)
{
	const KeyColumn *key =
		&read->reader->definition->analysis.source.keys[part];
	ListCell *cell;

	foreach(cell, *clauses)
	{
		bool is_array;
		Node *value =
			transparent_bound_value(lfirst(cell), read->varno, key, &is_array);

		if (value && is_array == wants_array)
		{
			*clauses = list_delete_cell(*clauses, cell);
			return value;
		}
	}
	return NULL;
}

/* At most one part may be bound to an array.  Leaves the other clauses. */
static bool
bind_key(KeyedRead *read, List **clauses)
{
	for (int part = 0;
		 part < read->reader->definition->analysis.source.key_count; part++)
	{
		Node *value = take_value(read, part, false, clauses);

		if (!value && read->array_part < 0 &&
			(value = take_value(read, part, true, clauses)))
		{
			read->array_part = part;
			read->key_count = count_keys(value);
		}
		if (!value)
			return false;
		read->values = lappend(read->values, value);
	}
	return true;
}

/* Recognizes conditions such as the "1 = 1" that query builders write. */
static bool
is_always_true(Node *clause)
{
	if (contain_var_clause(clause))
		return false;
	clause = eval_const_expressions(NULL, clause);
	return IsA(clause, Const) && DatumGetBool(((Const *) clause)->constvalue);
}

static void
note_conditions(KeyedRead *read, List *clauses)
{
	const Analysis *analysis = &read->reader->definition->analysis;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Bitmapset *columns = NULL;

		if (is_always_true(lfirst(cell)))
			continue;
		pull_varattnos(lfirst(cell), read->varno, &columns);
		read->demand.is_filtered = true;
		read->demand.filters_key |= bms_is_empty(columns);
		for (int part = 0; part < analysis->source.key_count; part++)
			read->demand.filters_key |=
				bms_is_member(analysis->source.keys[part].attno -
								  FirstLowInvalidHeapAttributeNumber,
							  columns);
	}
}

static bool
reads_system_column(const Bitmapset *columns)
{
	int first = bms_next_member(columns, -1);

	return first >= 0 && first + FirstLowInvalidHeapAttributeNumber < 0;
}

/* Returns NULL unless the cache works, and the caller may read all of it. */
static Reader *
open_usable(Oid relid)
{
	Definition *definition = definition_find(relid);
	Reader *reader;

	if (!cachethru_enabled || !definition ||
		!definition->options->transparent ||
		!planlocks_cover_all(&definition->analysis) ||
		reader_standing_bypass(definition) ||
		compat_schema_aclcheck(definition->analysis.source.schema, GetUserId(),
							   ACL_USAGE) != ACLCHECK_OK)
		return NULL;
	reader = reader_try_open(relid);
	return reader && reader->verdict.is_permitted ? reader : NULL;
}

static bool
is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL ||
		   query->groupingSets != NIL || query->havingQual;
}

static bool
find_in_source(Query *query, int varno, const Demand *demand, List **reads)
{
	RangeTblEntry *entry = rt_fetch(varno, query->rtable);
	Query *view = entry->subquery;
	const CompatPermission *permission = compat_source_permission(query, entry);
	KeyedRead *read = palloc(sizeof(KeyedRead));
	List *clauses = keymap_deciding_clauses(query, varno);

	*read = (KeyedRead){.query = query,
						.varno = varno,
						.array_part = -1,
						.key_count = 1,
						.demand = *demand,
						.flags = view && is_grouped(view) ? 0 : SCAN_UPDATABLE};
	if ((!view && (!entry->inh || entry->tablesample)) ||
		entry->securityQuals != NIL || OidIsValid(permission->checkAsUser) ||
		reads_system_column(permission->selectedCols) ||
		!(read->reader = open_usable(compat_source_of(entry))) ||
		!bind_key(read, &clauses))
		return false;

	/* People rely on a view's own order, which would hold only within a key. */
	if (read->array_part >= 0 && view && view->sortClause != NIL &&
		query->sortClause == NIL)
		return false;

	note_conditions(read, clauses);
	*reads = lappend(*reads, read);
	return true;
}

/* The planner turns min() and max() into ORDER BY with LIMIT 1. */
static bool
is_min_or_max(const Aggref *call)
{
	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	bool result;

	if (!row)
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	result = OidIsValid(((Form_pg_aggregate) GETSTRUCT(row))->aggsortop);
	ReleaseSysCache(row);
	return result;
}

static bool
calls_min_or_max(Node *node, void *context)
{
	if (node && IsA(node, Aggref))
		return is_min_or_max((Aggref *) node);
	return node && expression_tree_walker(node, calls_min_or_max, context);
}

/* Leaves out what is evaluated only under some condition. */
static bool
note_computed(Node *node, ColumnSearch *search)
{
	Demand *demand = search->demand;

	if (!node || IsA(node, CaseExpr) || IsA(node, BoolExpr) ||
		(IsA(node, Aggref) && ((Aggref *) node)->aggfilter))
		return false;
	if (IsA(node, CoalesceExpr))
		return note_computed(linitial(((CoalesceExpr *) node)->args), search);
	if (IsA(node, Var) && ((Var *) node)->varno == search->varno &&
		((Var *) node)->varattno >= 0)
		demand->computed =
			bms_add_member(demand->computed, ((Var *) node)->varattno);
	return expression_tree_walker(node, note_computed, search);
}

static bool
has_column(const Bitmapset *columns, const TargetEntry *target)
{
	return !target->resjunk && (bms_is_member(ALL_COLUMNS, columns) ||
								bms_is_member(target->resno, columns));
}

/* Returns zero unless the expression is one column of the relation. */
static AttrNumber
plain_column(Node *node, int varno)
{
	return IsA(node, Var) && ((Var *) node)->varno == varno ?
			   Max(((Var *) node)->varattno, 0) :
			   0;
}

static void
note_columns(Demand *demand, const Query *query, int varno, const Demand *outer)
{
	ColumnSearch search = {varno, demand};
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		AttrNumber attno = plain_column((Node *) target->expr, varno);

		if (has_column(outer->computed, target))
			note_computed((Node *) target->expr, &search);
		if (attno > 0 && has_column(outer->returned, target))
			demand->returned = bms_add_member(demand->returned, attno);
	}
}

/* A LIMIT that is not known yet counts as 1, the worst case for a cache. */
static double
row_limit(const Query *query)
{
	Node *count;

	if (query->hasAggs && !query->groupClause &&
		calls_min_or_max((Node *) query->targetList, NULL))
		return 1;
	if (!query->limitCount)
		return get_float8_infinity();
	count = eval_const_expressions(NULL, query->limitCount);
	if (!IsA(count, Const))
		return 1;
	return ((Const *) count)->constisnull ?
			   get_float8_infinity() :
			   (double) DatumGetInt64(((Const *) count)->constvalue);
}

/* What a query needs of its one relation, given what is needed of the query. */
static Demand
pass_demand(const Query *query, int varno, const Demand *outer)
{
	Demand demand = {.row_limit = Min(outer->row_limit, row_limit(query)),
					 .is_filtered = outer->is_filtered || query->havingQual,
					 .filters_key = outer->filters_key || query->havingQual,
					 .is_streamed = outer->is_streamed && !is_grouped(query) &&
									!query->distinctClause &&
									!query->hasWindowFuncs &&
									!query->limitOffset};

	note_columns(&demand, query, varno, outer);
	if (demand.is_streamed && query->sortClause != NIL)
	{
		demand.sorted_by =
			plain_column(get_sortgroupclause_expr(linitial(query->sortClause),
												  query->targetList),
						 varno);
		demand.is_streamed = demand.sorted_by > 0;
	}
	return demand;
}

/* Other views are not entered: their owners' privileges apply inside. */
static bool
find_in_relation(Query *query, int varno, const Demand *outer, List **reads)
{
	RangeTblEntry *entry = rt_fetch(varno, query->rtable);
	Oid relid = compat_source_of(entry);
	Demand demand;

	if (OidIsValid(relid) ? !is_transparent(relid) : !entry->subquery)
		return false;
	demand = pass_demand(query, varno, outer);
	if (OidIsValid(relid))
		return find_in_source(query, varno, &demand, reads);

	demand.is_streamed = false;
	demand.is_filtered |= query->jointree->quals != NULL;
	demand.filters_key |= query->jointree->quals != NULL;
	return find_in_query(entry->subquery, &demand, reads);
}

/* Returns true at the first subquery that is not recognized. */
static bool
find_in_sublinks(Node *node, SubLinkSearch *search)
{
	SubLink *sublink = (SubLink *) node;
	Demand demand = {.row_limit = 1};

	if (!node || !IsA(node, SubLink))
		return node && expression_tree_walker(node, find_in_sublinks, search);
	if (sublink->subLinkType == EXPR_SUBLINK)
	{
		demand.computed = bms_make_singleton(ALL_COLUMNS);
		demand.returned = search->is_returned ? demand.computed : NULL;
	}
	else if (sublink->subLinkType != EXISTS_SUBLINK)
		return true;
	return !find_in_query((Query *) sublink->subselect, &demand, search->reads);
}

static bool
find_in_select_list(Query *query, const Demand *outer, List **reads)
{
	ListCell *cell;

	if (!query->hasSubLinks || query->jointree->quals || query->havingQual ||
		query->limitCount || query->limitOffset || query->windowClause != NIL ||
		query->rtable != NIL)
		return false;
	foreach(cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		SubLinkSearch search = {reads, IsA(target->expr, SubLink) &&
										   has_column(outer->returned, target)};

		if (find_in_sublinks((Node *) target->expr, &search))
			return false;
	}
	return true;
}

/* Returns false if any part of the query is not recognized. */
static bool
find_in_query(Query *query, const Demand *outer, List **reads)
{
	List *from;

	check_stack_depth();
	if (query->commandType != CMD_SELECT || query->rowMarks != NIL ||
		query->cteList != NIL || query->setOperations)
		return false;
	from = query->jointree->fromlist;
	if (from == NIL)
		return find_in_select_list(query, outer, reads);
	return list_length(from) == 1 && IsA(linitial(from), RangeTblRef) &&
		   !query->hasSubLinks &&
		   find_in_relation(query, linitial_node(RangeTblRef, from)->rtindex,
							outer, reads);
}

/* Returns KeyedReads, which are all that the statement reads, or else NIL. */
List *
transparent_find_reads(Query *query)
{
	Bitmapset *all = bms_make_singleton(ALL_COLUMNS);
	Demand client = {.computed = all,
					 .returned = all,
					 .row_limit = get_float8_infinity(),
					 .is_streamed = true};
	List *reads = NIL;

	return find_in_query(query, &client, &reads) ? reads : NIL;
}
