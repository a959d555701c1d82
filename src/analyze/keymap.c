/*
 * keymap.c
 *		Which rows beneath a view can affect one key's result.
 *
 * A lookup restricts the view's output by "column = key".  We push that down to
 * the tables, much as the planner pushes down quals.  A Restriction has the
 * form "column is among the values of an origin", where the origin is at first
 * a part of the key.  Each rule moves or copies one without changing the
 * result:
 *
 * 1. A restriction on an output column moves to the FROM item that supplies it,
 *	  unless rows of different keys meet on the way: in LIMIT, or in a window,
 *	  DISTINCT ON or grouping set that is not partitioned by that column.
 * 2. Once v is restricted it is among those values or NULL, so a condition
 *	  "w = v" restricts w too, if the condition decides which of w's rows take
 *	  part.  WHERE and inner joins decide for both sides, an outer join only for
 *	  its nullable side.  v may belong to an outer query, or come out of a
 *	  subquery.
 * 3. A restriction on a FULL JOIN's merged column moves to both of its inputs,
 *	  and one on a set operation's output to each arm.
 * 4. Once a table is restricted, each of its columns is an origin in turn: of
 *	  the values that it has in the rows that pass.  This is scope "join".
 *
 * A table that ends up restricted affects a key only through the rows that
 * pass.  A missing restriction only widens what a write drops; a wrong one
 * serves stale rows.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "analyze/keyexpr.h"
#include "analyze/keymap.h"
#include "util/compat.h"

/* One of the ANDed conditions of a WHERE or an ON. */
typedef struct Condition
{
	Node *clause;
	Bitmapset *decides; /* the entries whose rows must pass it to take part */
} Condition;

/* What can be restricted: a column, or an expression of one table. */
typedef struct Target
{
	QueryLevel *level; /* NULL if it is neither */
	int varno;
	AttrNumber attno;
	Node *expression;
} Target;

typedef enum Grouping
{
	NOT_GROUPED_BY,
	GROUPED_BY_KEY_EQUALITY,
	GROUPED_BY_OTHER_EQUALITY
} Grouping;

static void restrict_output(QueryLevel *level, AttrNumber attno,
							ValueOrigin *origin);

static bool
has_restriction(const FromItem *item, AttrNumber attno, const Node *expression,
				const ValueOrigin *origin)
{
	ListCell *cell;

	foreach(cell, item->restrictions)
	{
		Restriction *restriction = lfirst(cell);

		if (restriction->origin == origin && restriction->attno == attno &&
			equal(restriction->expression, expression))
			return true;
	}
	return false;
}

/*
 * Restrict a column or an expression of a FROM item, and push that down if the
 * item is a subquery.
 */
static void
add_restriction(FromItem *item, AttrNumber attno, Node *expression,
				ValueOrigin *origin)
{
	Restriction *restriction;

	Assert(expression ? attno == InvalidAttrNumber && item->table : attno > 0);
	check_stack_depth();
	if (has_restriction(item, attno, expression, origin))
		return;
	restriction = palloc(sizeof(Restriction));
	*restriction = (Restriction){attno, expression, origin};
	item->restrictions = lappend(item->restrictions, restriction);
	origin->restriction_count++;
	if (item->query)
		restrict_output(item->query, attno, origin);
}

static bool
is_integer_cast(Oid function)
{
	return function == F_INT2_INT4 || function == F_INT2_INT8 ||
		   function == F_INT4_INT2 || function == F_INT4_INT8 ||
		   function == F_INT8_INT2 || function == F_INT8_INT4;
}

/* What a column of a join or a GROUP BY stands for, or NULL for any other. */
static Node *
aliased_expression(const QueryLevel *level, int varno, AttrNumber attno)
{
	RangeTblEntry *entry = rt_fetch(varno, level->query->rtable);
	List *aliases = entry->rtekind == RTE_JOIN ? entry->joinaliasvars :
												 compat_group_exprs(entry);

	return aliases != NIL && attno > 0 ? list_nth(aliases, attno - 1) : NULL;
}

/* The two inputs of a FULL JOIN's merged column, or NIL for any other. */
static List *
merged_inputs(const QueryLevel *level, int varno, AttrNumber attno)
{
	Node *alias = aliased_expression(level, varno, attno);

	return alias && IsA(alias, CoalesceExpr) &&
				   rt_fetch(varno, level->query->rtable)->rtekind == RTE_JOIN ?
			   ((CoalesceExpr *) alias)->args :
			   NIL;
}

/*
 * Look through casts and aliases that keep a value equal to itself under the
 * origin's equality.  Sets *level to the query that a Var belongs to.  Returns
 * NULL if a type or a collation on the way has another equality.
 */
static Node *
strip(Node *node, QueryLevel **level, const ValueOrigin *origin)
{
	while (keytype_agrees(&origin->type, exprType(node), exprCollation(node)))
	{
		Node *inner = NULL;

		if (IsA(node, RelabelType))
			inner = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, CollateExpr))
			inner = (Node *) ((CollateExpr *) node)->arg;
		else if (IsA(node, CoerceToDomain))
			inner = (Node *) ((CoerceToDomain *) node)->arg;
		else if (IsA(node, FuncExpr) &&
				 is_integer_cast(((FuncExpr *) node)->funcid))
			inner = linitial(((FuncExpr *) node)->args);
		else if (IsA(node, Var))
		{
			Var *var = (Var *) node;

			for (Index up = 0; up < var->varlevelsup; up++)
				*level = (*level)->outer;
			if (merged_inputs(*level, var->varno, var->varattno) == NIL)
				inner = aliased_expression(*level, var->varno, var->varattno);
		}
		if (!inner)
			return node;
		node = inner;
	}
	return NULL;
}

/*
 * Copy an expression with its Vars changed to range table entry 1, and set
 * target->varno to the entry that they had.  Sets target->level to NULL if they
 * are not all plain columns of one entry.
 */
static Node *
normalize(Node *node, Target *target)
{
	Var *var = (Var *) node;
	Node *alias;

	if (!node || !target->level)
		return NULL;
	if (!IsA(node, Var) && !IsA(node, SubLink) && !IsA(node, Aggref))
		return expression_tree_mutator(node, normalize, target);
	if (IsA(node, Var) && var->varlevelsup == 0 && var->varattno > 0)
	{
		alias = aliased_expression(target->level, var->varno, var->varattno);
		if (alias)
			return normalize(alias, target);
		if (target->varno == 0 || target->varno == var->varno)
		{
			target->varno = var->varno;
			return (Node *) makeVar(1, var->varattno, var->vartype,
									var->vartypmod, var->varcollid, 0);
		}
	}
	target->level = NULL;
	return NULL;
}

/* The column, or safe key expression of one table, that an expression is. */
static Target
find_target(QueryLevel *level, Node *expression, const ValueOrigin *origin)
{
	Target target = {.level = level};
	Node *node = strip(expression, &target.level, origin);

	if (node && IsA(node, Var) && ((Var *) node)->varattno > 0)
		return (Target){target.level, ((Var *) node)->varno,
						((Var *) node)->varattno, NULL};
	if (!node)
		return (Target){0};

	target.expression = normalize(node, &target);
	if (!target.level || target.varno == 0 ||
		!target.level->items[target.varno].table ||
		!keyexpr_is_safe(target.expression,
						 target.level->items[target.varno].table->desc))
		return (Target){0};
	return target;
}

static bool is_restricted(QueryLevel *level, Node *expression,
						  const ValueOrigin *origin);

static Node *
output_expression(const QueryLevel *level, AttrNumber attno)
{
	TargetEntry *target = get_tle_by_resno(level->query->targetList, attno);

	/* A CTE's SEARCH and CYCLE columns are in no target list. */
	return target && !target->resjunk ? (Node *) target->expr : NULL;
}

/*
 * Does a cast between this type and the origin's keep every value?  The planner
 * casts each arm to the type of its set operation.
 */
static bool
is_cast_harmlessly(Oid type, Oid collation, const ValueOrigin *origin)
{
	return keytype_takes(&origin->type, getBaseType(type)) &&
		   keytype_agrees(&origin->type, type, collation);
}

/* The arms of a set operation, or NIL if it changes how a column compares. */
static List *
arms_of(QueryLevel *level, Node *node, AttrNumber attno,
		const ValueOrigin *origin)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;
	List *left;
	List *right;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		FromItem *arm = &level->items[((RangeTblRef *) node)->rtindex];
		Node *output = output_expression(arm->query, attno);

		return is_cast_harmlessly(exprType(output), exprCollation(output),
								  origin) ?
				   list_make1(arm) :
				   NIL;
	}
	if (!is_cast_harmlessly(list_nth_oid(operation->colTypes, attno - 1),
							list_nth_oid(operation->colCollations, attno - 1),
							origin))
		return NIL;
	left = arms_of(level, operation->larg, attno, origin);
	right = arms_of(level, operation->rarg, attno, origin);
	return left != NIL && right != NIL ? list_concat(left, right) : NIL;
}

static bool
column_is_restricted(const FromItem *item, AttrNumber attno,
					 const ValueOrigin *origin)
{
	QueryLevel *level = item->query;
	Node *output = level ? output_expression(level, attno) : NULL;
	List *arms;
	ListCell *cell;

	check_stack_depth();
	if (has_restriction(item, attno, NULL, origin))
		return true;
	if (!output || !level->query->setOperations)
		return output && is_restricted(level, output, origin);

	arms = arms_of(level, level->query->setOperations, attno, origin);
	foreach(cell, arms)
	{
		if (!column_is_restricted(lfirst(cell), attno, origin))
			return false;
	}
	return arms != NIL;
}

/* Is the expression always among the origin's values, or NULL? */
static bool
is_restricted(QueryLevel *level, Node *expression, const ValueOrigin *origin)
{
	Target target = find_target(level, expression, origin);
	const FromItem *item =
		target.level ? &target.level->items[target.varno] : NULL;

	if (item && target.expression)
		return has_restriction(item, InvalidAttrNumber, target.expression,
							   origin);
	return item && column_is_restricted(item, target.attno, origin);
}

/* Restrict a target, and the inputs of a FULL JOIN's merged column (rule 3). */
static void
restrict_target(Target target, ValueOrigin *origin)
{
	List *inputs = merged_inputs(target.level, target.varno, target.attno);
	Target left;
	Target right;

	add_restriction(&target.level->items[target.varno], target.attno,
					target.expression, origin);
	if (inputs == NIL)
		return;

	/* Unless both inputs use the origin's equality, the join does not. */
	left = find_target(target.level, linitial(inputs), origin);
	right = find_target(target.level, lsecond(inputs), origin);
	if (left.level != target.level || right.level != target.level ||
		left.expression || right.expression)
		return;
	restrict_target(left, origin);
	restrict_target(right, origin);
}

/* Is the target among these SortGroupClauses, and under which equality? */
static Grouping
grouping_by(List *clauses, Target target, const ValueOrigin *origin)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expression =
			get_sortgroupclause_expr(clause, target.level->query->targetList);
		Target grouped = find_target(target.level, expression, origin);

		if (grouped.level == target.level && grouped.varno == target.varno &&
			grouped.attno == target.attno &&
			equal(grouped.expression, target.expression))
			return keytype_is_equality(&origin->type, clause->eqop,
									   exprCollation(expression)) ?
					   GROUPED_BY_KEY_EQUALITY :
					   GROUPED_BY_OTHER_EQUALITY;
	}
	return NOT_GROUPED_BY;
}

/*
 * Are the values that GROUP BY calls equal identical?  If not, a group may hold
 * 1.0 and 1.00, which an expression can tell apart.
 */
static bool
groups_hold_identical_values(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->groupClause)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expression = get_sortgroupclause_expr(clause, query->targetList);

		if (!keytype_equality_is_identity(clause->eqop,
										  exprCollation(expression)))
			return false;
	}
	return true;
}

/* The GROUP BY clauses that are in every grouping set. */
static List *
common_grouping(Query *query)
{
	List *common = list_copy(query->groupClause);
	ListCell *set;
	ListCell *cell;

	foreach(set, expand_grouping_sets(query->groupingSets, false, -1))
	{
		foreach(cell, common)
		{
			if (!list_member_int(
					lfirst(set),
					(int) ((SortGroupClause *) lfirst(cell))->tleSortGroupRef))
				common = foreach_delete_current(common, cell);
		}
	}
	return common;
}

/* Are rows with different values of an output column always kept apart? */
static bool
keeps_keys_apart(Target target, const ValueOrigin *origin)
{
	Query *query = target.level->query;
	Grouping grouping = grouping_by(common_grouping(query), target, origin);
	ListCell *cell;

	/* An output column that is not grouped by follows from those that are. */
	if ((query->groupingSets != NIL && grouping == NOT_GROUPED_BY) ||
		grouping == GROUPED_BY_OTHER_EQUALITY)
		return false;
	if (grouping == NOT_GROUPED_BY && target.expression &&
		!groups_hold_identical_values(query))
		return false;
	if (query->distinctClause != NIL &&
		grouping_by(query->distinctClause, target, origin) !=
			GROUPED_BY_KEY_EQUALITY)
		return false;
	foreach(cell, query->windowClause)
	{
		if (grouping_by(((WindowClause *) lfirst(cell))->partitionClause,
						target, origin) != GROUPED_BY_KEY_EQUALITY)
			return false;
	}
	return true;
}

/* Push a restriction on a query's output column into the query (rule 1). */
static void
restrict_output(QueryLevel *level, AttrNumber attno, ValueOrigin *origin)
{
	Query *query = level->query;
	Node *output = output_expression(level, attno);
	Target target;
	ListCell *cell;

	if (!output || query->limitCount || query->limitOffset)
		return;
	if (query->setOperations)
	{
		foreach(cell, arms_of(level, query->setOperations, attno, origin))
			add_restriction(lfirst(cell), attno, NULL, origin);
		return;
	}
	target = find_target(level, output, origin);
	if (target.level == level && keeps_keys_apart(target, origin))
		restrict_target(target, origin);
}

static void
add_conditions(QueryLevel *level, Node *clause, Bitmapset *decides)
{
	Condition *condition;
	ListCell *cell;

	if (is_andclause(clause))
	{
		foreach(cell, ((BoolExpr *) clause)->args)
			add_conditions(level, lfirst(cell), decides);
	}
	else if (clause)
	{
		condition = palloc(sizeof(Condition));
		*condition = (Condition){clause, decides};
		level->conditions = lappend(level->conditions, condition);
	}
}

/*
 * Add the conditions in a part of the join tree to the level, and return the
 * range table entries in that part.
 */
static Bitmapset *
collect_conditions(QueryLevel *level, Node *node)
{
	Bitmapset *entries = NULL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		entries = bms_make_singleton(((RangeTblRef *) node)->rtindex);
	else if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
			entries =
				bms_union(entries, collect_conditions(level, lfirst(cell)));
		add_conditions(level, ((FromExpr *) node)->quals, entries);
	}
	else
	{
		JoinExpr *join = castNode(JoinExpr, node);
		Bitmapset *left = collect_conditions(level, join->larg);
		Bitmapset *right = collect_conditions(level, join->rarg);

		add_conditions(level, join->quals,
					   join->jointype == JOIN_INNER ? bms_union(left, right) :
					   join->jointype == JOIN_LEFT	? right :
					   join->jointype == JOIN_RIGHT ? left :
													  NULL);
		entries = bms_add_member(bms_union(left, right), join->rtindex);
	}
	return entries;
}

/* The conditions that a range table entry's rows must pass to take part. */
List *
keymap_deciding_clauses(Query *query, int varno)
{
	QueryLevel level = {.query = query};
	List *clauses = NIL;
	ListCell *cell;

	collect_conditions(&level, (Node *) query->jointree);
	foreach(cell, level.conditions)
	{
		Condition *condition = lfirst(cell);

		if (bms_is_member(varno, condition->decides))
			clauses = lappend(clauses, condition->clause);
	}
	return clauses;
}

/* The caller fills in the level's items and sublinks. */
QueryLevel *
keymap_make_level(Query *query, QueryLevel *outer)
{
	QueryLevel *level = palloc0(sizeof(QueryLevel));

	level->query = query;
	level->outer = outer;
	level->items = palloc0(sizeof(FromItem) * (list_length(query->rtable) + 1));
	level->joined = collect_conditions(level, (Node *) query->jointree);
	return level;
}

/*
 * If the clause is an equality whose argument number "side" is restricted,
 * returns its other argument.
 */
static Node *
equated_with_restricted(QueryLevel *level, Node *clause, int side,
						const ValueOrigin *origin)
{
	OpExpr *equality = (OpExpr *) clause;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2 ||
		!keytype_is_equality(&origin->type, equality->opno,
							 equality->inputcollid) ||
		!is_restricted(level, list_nth(equality->args, side), origin))
		return NULL;
	return list_nth(equality->args, 1 - side);
}

/*
 * Given the condition "restricted IN (SELECT ...)", restrict the subquery's
 * output.  That holds only for a condition, where NULL and false are alike:
 * elsewhere a NULL in any row of the subquery can change the result.
 */
static void
follow_in(QueryLevel *level, SubLink *sublink, ValueOrigin *origin)
{
	Node *other =
		sublink->subLinkType == ANY_SUBLINK ?
			equated_with_restricted(level, sublink->testexpr, 0, origin) :
			NULL;
	QueryLevel *unused = level;
	Node *column = other ? strip(other, &unused, origin) : NULL;
	ListCell *cell;

	if (!column || !IsA(column, Param) ||
		((Param *) column)->paramkind != PARAM_SUBLINK)
		return;
	foreach(cell, level->sublinks)
	{
		if (((FromItem *) lfirst(cell))->sublink == sublink)
			add_restriction(lfirst(cell),
							(AttrNumber) ((Param *) column)->paramid, NULL,
							origin);
	}
}

/* Carry restrictions across one condition (rule 2). */
static void
follow_condition(QueryLevel *level, const Condition *condition,
				 ValueOrigin *origin)
{
	if (IsA(condition->clause, SubLink))
		follow_in(level, (SubLink *) condition->clause, origin);
	for (int side = 0; side < 2; side++)
	{
		Node *other =
			equated_with_restricted(level, condition->clause, side, origin);
		Target target = other ? find_target(level, other, origin) : (Target){0};

		if (target.level == level &&
			bms_is_member(target.varno, condition->decides))
			restrict_target(target, origin);
	}
}

/*
 * Restrict a column, and apply the rules until nothing more follows.  Origins
 * do not interact, so each is done on its own.
 */
static void
propagate(List *levels, FromItem *item, AttrNumber attno, ValueOrigin *origin)
{
	int known;
	ListCell *level;
	ListCell *cell;

	if (origin->type.has_unfit_hash)
		return;
	add_restriction(item, attno, NULL, origin);
	do
	{
		CHECK_FOR_INTERRUPTS();
		known = origin->restriction_count;
		foreach(level, levels)
		{
			foreach(cell, ((QueryLevel *) lfirst(level))->conditions)
				follow_condition(lfirst(level), lfirst(cell), origin);
		}
	} while (origin->restriction_count > known);
}

/*
 * Add one to a table's restrictions.  Returns false if there is no room, the
 * column is virtual, or the table has one already with that origin or, for a
 * join, on that column.
 */
static bool
add_to_table(TableRef *table, Restriction *restriction)
{
	ListCell *cell;

	if (list_length(table->restrictions) == MAX_KEY_COLUMNS ||
		(restriction->attno > 0 &&
		 compat_is_virtual(TupleDescAttr(table->desc, restriction->attno - 1))))
		return false;
	foreach(cell, table->restrictions)
	{
		Restriction *other = lfirst(cell);

		if (other->origin == restriction->origin ||
			(restriction->origin->from && other->attno == restriction->attno &&
			 equal(other->expression, restriction->expression)))
			return false;
	}
	table->restrictions = lappend(table->restrictions, restriction);
	return true;
}

/*
 * Give a table those restrictions of its FromItem whose origins are columns of
 * "from", or parts of the key if that is NULL.  Returns true if it gained any.
 */
static bool
restrict_table(const FromItem *item, const TableRef *from)
{
	bool is_extended = false;
	ListCell *cell;

	foreach(cell, item->restrictions)
	{
		Restriction *restriction = lfirst(cell);

		if (restriction->origin->from == from &&
			add_to_table(item->table, restriction))
			is_extended = true;
	}
	return is_extended;
}

/* Make an origin of each column that is read of a restricted table (rule 4). */
static void
propagate_columns(List *levels, FromItem *item)
{
	TableRef *table = item->table;
	int member = -FirstLowInvalidHeapAttributeNumber;

	while ((member = bms_next_member(table->columns, member)) >= 0)
	{
		Form_pg_attribute column = TupleDescAttr(
			table->desc, member + FirstLowInvalidHeapAttributeNumber - 1);
		ValueOrigin *origin = palloc0(sizeof(ValueOrigin));

		origin->from = table;
		origin->attno = column->attnum;
		if (!compat_is_virtual(column) &&
			keytype_init(&origin->type, column->atttypid, column->attcollation))
			propagate(levels, item, column->attnum, origin);
	}
}

/*
 * Move the tables that are joined to the columns of "from" out of "remaining",
 * to the end of "order".  Both are lists of FromItems.
 */
static void
add_joined_tables(List *levels, FromItem *from, List **remaining, List **order)
{
	ListCell *cell;

	propagate_columns(levels, from);
	foreach(cell, *remaining)
	{
		FromItem *item = lfirst(cell);

		if (!restrict_table(item, from->table))
			continue;
		item->table->is_joined = true;
		*order = lappend(*order, item);
		*remaining = foreach_delete_current(*remaining, cell);
	}
}

/*
 * The table that is restricted by the most parts of the key, or NULL if none is
 * by any.  Starting from it is a last resort: very many rows may match.
 */
static FromItem *
most_restricted(List *items)
{
	FromItem *best = NULL;
	ListCell *cell;

	foreach(cell, items)
	{
		FromItem *item = lfirst(cell);

		if (list_length(item->table->restrictions) >
			(best ? list_length(best->table->restrictions) : 0))
			best = item;
	}
	return best;
}

/*
 * Set each table's restrictions, and list those that have any in join_order,
 * each after the tables that restrict it.  "source" is the FromItem of the
 * source itself; "levels" and "table_items" hold all that is beneath it.
 */
void
keymap_solve(Analysis *analysis, FromItem *source, List *levels,
			 List *table_items)
{
	List *remaining = NIL;
	List *order = NIL;
	ListCell *cell;

	Assert(!analysis->refusal.message);
	Assert(list_length(table_items) == list_length(analysis->tables));
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		ValueOrigin *origin = palloc0(sizeof(ValueOrigin));

		origin->type = analysis->source.keys[part].type;
		origin->number = part;
		propagate(levels, source, analysis->source.keys[part].attno, origin);
	}
	foreach(cell, analysis->source.key_count > 0 ? table_items : NIL)
	{
		FromItem *item = lfirst(cell);

		restrict_table(item, NULL);
		if (list_length(item->table->restrictions) ==
			analysis->source.key_count)
			order = lappend(order, item);
		else
			remaining = lappend(remaining, item);
	}

	/* Breadth first, so that each table is reached through the fewest joins. */
	for (int next = 0; remaining != NIL; next++)
	{
		if (next == list_length(order))
		{
			FromItem *item = most_restricted(remaining);

			if (!item)
				break;
			order = lappend(order, item);
			remaining = list_delete_ptr(remaining, item);
		}
		add_joined_tables(levels, list_nth(order, next), &remaining, &order);
	}
	foreach(cell, order)
		analysis->join_order =
			lappend(analysis->join_order, ((FromItem *) lfirst(cell))->table);
}
