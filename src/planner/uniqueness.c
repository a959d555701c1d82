/*
 * uniqueness.c
 *		Proving that a relation has at most one row for a key.
 *
 * Within a query, a value is "fixed" if all the rows for one key agree in it.
 * The key fixes its own columns, an equality with something fixed fixes a
 * column, and a relation that is unique in its fixed columns is fixed whole.
 *
 * Only speed depends on the answer, so collations and operator classes that
 * disagree about equality are not looked into.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/keymap.h"
#include "planner/uniqueness.h"
#include "util/compat.h"

typedef struct Fixed
{
	Query *query;
	List *expressions;	  /* that are the key */
	Bitmapset **columns;  /* by range table index */
	Bitmapset *relations; /* of which one row takes part */
} Fixed;

static bool
index_is_unique_in(Oid relid, const Bitmapset *columns)
{
	Relation index = index_open(relid, AccessShareLock);
	bool is_unique =
		index->rd_index->indisunique && index->rd_index->indisvalid &&
		heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);

	for (int i = 0; is_unique && i < index->rd_index->indnkeyatts; i++)
		is_unique = index->rd_index->indkey.values[i] > 0 &&
					bms_is_member(index->rd_index->indkey.values[i], columns);
	index_close(index, AccessShareLock);
	return is_unique;
}

static bool
table_is_unique_in(const RangeTblEntry *entry, const Bitmapset *columns)
{
	Relation table;
	bool is_unique = false;
	ListCell *cell;

	if (entry->inh && entry->relkind != RELKIND_PARTITIONED_TABLE &&
		find_inheritance_children(entry->relid, NoLock) != NIL)
		return false;
	table = table_open(entry->relid, AccessShareLock);
	foreach(cell, RelationGetIndexList(table))
		is_unique = is_unique || index_is_unique_in(lfirst_oid(cell), columns);
	table_close(table, NoLock);
	return is_unique;
}

/* Returns NULL unless the node is a column of this query level. */
static Var *
as_column(Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varlevelsup == 0 &&
				   ((Var *) node)->varattno > 0 ?
			   (Var *) node :
			   NULL;
}

/* An output of GROUP BY may stand for the expression that is grouped by. */
static Node *
ungrouped(const Query *query, Node *node)
{
	Var *column = as_column(node);
	List *grouped;

	if (!column)
		return node;
	grouped = compat_group_exprs(rt_fetch(column->varno, query->rtable));
	return grouped != NIL ? list_nth(grouped, column->varattno - 1) : node;
}

static bool
varies(Node *node, Fixed *fixed)
{
	Var *var;

	if (!node ||
		list_member(fixed->expressions, node = ungrouped(fixed->query, node)))
		return false;
	if (IsA(node, SubLink))
		return true;
	if (!IsA(node, Var))
		return expression_tree_walker(node, varies, fixed);
	var = (Var *) node;
	return var->varlevelsup == 0 &&
		   !bms_is_member(var->varno, fixed->relations) &&
		   !(var->varattno > 0 &&
			 bms_is_member(var->varattno, fixed->columns[var->varno]));
}

/* Returns false if the column was fixed already. */
static bool
fix_column(Fixed *fixed, const Var *column)
{
	Bitmapset **columns = &fixed->columns[column->varno];

	Assert(column->varno >= 1 &&
		   column->varno <= list_length(fixed->query->rtable));

	if (bms_is_member(column->varattno, *columns))
		return false;
	*columns = bms_add_member(*columns, column->varattno);
	return true;
}

static bool
follow_equality(Fixed *fixed, int varno, Node *clause)
{
	OpExpr *equality = (OpExpr *) clause;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2 ||
		get_mergejoin_opfamilies(equality->opno) == NIL)
		return false;
	for (int side = 0; side < 2; side++)
	{
		Var *column = as_column(list_nth(equality->args, side));

		if (column && column->varno == varno &&
			!varies(list_nth(equality->args, 1 - side), fixed))
			return fix_column(fixed, column);
	}
	return false;
}

static bool
refers_to_varying(Query *subquery, Fixed *fixed)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) subquery, 1))
	{
		Var column = *lfirst_node(Var, cell);

		column.varlevelsup = 0;
		if (varies((Node *) &column, fixed))
			return true;
	}
	return false;
}

/* A reference to one of the query's own CTEs is as good as a subquery. */
static RangeTblEntry *
resolve_cte(const Query *query, RangeTblEntry *entry)
{
	ListCell *cell;

	if (entry->rtekind != RTE_CTE || entry->ctelevelsup != 0)
		return entry;
	foreach(cell, query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
		{
			entry = makeNode(RangeTblEntry);
			entry->rtekind = RTE_SUBQUERY;
			entry->subquery = castNode(Query, cte->ctequery);
			break;
		}
	}
	return entry;
}

/* Returns whether anything more is known of the relation. */
static bool
examine_relation(Fixed *fixed, int varno)
{
	RangeTblEntry *entry =
		resolve_cte(fixed->query, rt_fetch(varno, fixed->query->rtable));
	bool made_progress = false;
	ListCell *cell;

	foreach(cell, keymap_deciding_clauses(fixed->query, varno))
		made_progress |= follow_equality(fixed, varno, lfirst(cell));

	/* Inside a LATERAL subquery, outer columns pass for fixed. */
	if ((entry->lateral && refers_to_varying(entry->subquery, fixed)) ||
		!uniqueness_holds(entry, fixed->columns[varno]))
		return made_progress;
	fixed->relations = bms_add_member(fixed->relations, varno);
	return true;
}

static Bitmapset *
relations_in(Node *from)
{
	Bitmapset *relations = NULL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(from, RangeTblRef))
		return bms_make_singleton(((RangeTblRef *) from)->rtindex);
	if (IsA(from, JoinExpr))
		return bms_join(relations_in(((JoinExpr *) from)->larg),
						relations_in(((JoinExpr *) from)->rarg));
	foreach(cell, castNode(FromExpr, from)->fromlist)
		relations = bms_join(relations, relations_in(lfirst(cell)));
	return relations;
}

/* Fixes all that can be, and returns whether FROM then yields one row. */
static bool
fix_relations(Fixed *fixed)
{
	Bitmapset *all = relations_in((Node *) fixed->query->jointree);
	bool made_progress;

	do
	{
		int varno = -1;

		CHECK_FOR_INTERRUPTS();
		made_progress = false;
		while ((varno = bms_next_member(all, varno)) >= 0)
		{
			if (!bms_is_member(varno, fixed->relations))
				made_progress |= examine_relation(fixed, varno);
		}
	} while (made_progress);
	return bms_equal(all, fixed->relations);
}

static bool
all_are_fixed(Fixed *fixed, List *clauses)
{
	return clauses != NIL && !varies((Node *) get_sortgrouplist_exprs(
										 clauses, fixed->query->targetList),
									 fixed);
}

static bool
has_limit_of_one(const Query *query)
{
	Node *count = eval_const_expressions(NULL, query->limitCount);

	return count && IsA(count, Const) && !((Const *) count)->constisnull &&
		   DatumGetInt64(((Const *) count)->constvalue) <= 1 &&
		   query->limitOption != LIMIT_OPTION_WITH_TIES;
}

static bool
query_is_unique_in(Query *query, const Bitmapset *columns)
{
	Fixed fixed = {.query = query};
	int attno = -1;

	if (has_limit_of_one(query))
		return true;
	if (query->setOperations || query->hasTargetSRFs ||
		query->groupingSets != NIL)
		return false;
	if (query->hasAggs && query->groupClause == NIL)
		return true;

	fixed.columns =
		palloc0(sizeof(Bitmapset *) * (list_length(query->rtable) + 1));
	while ((attno = bms_next_member(columns, attno)) >= 0)
	{
		TargetEntry *target =
			get_tle_by_resno(query->targetList, (AttrNumber) attno);
		Node *value = ungrouped(query, (Node *) target->expr);

		fixed.expressions = lappend(fixed.expressions, value);
		if (as_column(value))
			fix_column(&fixed, as_column(value));
	}
	return fix_relations(&fixed) || all_are_fixed(&fixed, query->groupClause) ||
		   all_are_fixed(&fixed, query->distinctClause);
}

/* For an entry of a rewritten query.  Returns false if it cannot tell. */
bool
uniqueness_holds(RangeTblEntry *entry, const Bitmapset *columns)
{
	check_stack_depth();
	if (entry->rtekind == RTE_SUBQUERY)
		return query_is_unique_in(entry->subquery, columns);
	return entry->rtekind == RTE_RELATION && table_is_unique_in(entry, columns);
}
