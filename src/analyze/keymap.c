/*
 * keymap.c
 *		Which rows beneath a view can affect one key's result.
 *
 * A lookup filters the view's output by "column = key".  A pin is such a
 * filter, "column is among the values of a carrier", and every step here moves
 * or copies one without changing the result:
 *
 * 1. A filter on an output column moves to the FROM item that supplies it,
 *	  unless rows of different keys meet on the way: in LIMIT, or in a window,
 *	  DISTINCT ON or grouping set that is not partitioned by that column.
 * 2. Once v is filtered it is among those values or NULL, so a condition
 *	  "w = v" filters w too, if the condition decides which of w's rows take
 *	  part.  WHERE and inner joins decide for both sides, an outer join only for
 *	  its nullable side.  v may belong to an outer query, or come out of a
 *	  subquery.
 * 3. A filter on a FULL JOIN's merged column moves to both of its inputs, and
 *	  one on a set operation's output to each arm.
 * 4. Once a table is filtered, each of its columns is a carrier in turn: of the
 *	  values that it has in the rows that pass.  This is scope "join".
 *
 * A table that ends up filtered affects a key only through the rows that pass.
 * A missing pin only widens what a write drops; a wrong one serves stale rows.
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

/* What an expression comes down to: a column, or an expression of one table. */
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

static void pin_output(QueryLevel *level, AttrNumber attno, Carrier *carrier);

static bool
has_pin(const FromItem *item, AttrNumber attno, const Node *expression,
		const Carrier *carrier)
{
	ListCell *cell;

	foreach(cell, item->pins)
	{
		Pin *pin = lfirst(cell);

		if (pin->carrier == carrier && pin->attno == attno &&
			equal(pin->expression, expression))
			return true;
	}
	return false;
}

static void
add_pin(FromItem *item, AttrNumber attno, Node *expression, Carrier *carrier)
{
	Pin *pin;

	check_stack_depth();
	if (has_pin(item, attno, expression, carrier))
		return;
	pin = palloc(sizeof(Pin));
	*pin = (Pin){attno, expression, carrier};
	item->pins = lappend(item->pins, pin);
	carrier->pin_count++;
	if (item->query)
		pin_output(item->query, attno, carrier);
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
 * Look through whatever keeps a value equal to itself as the carrier compares.
 * Follows Vars to their level.  Returns NULL if it compares otherwise.
 */
static Node *
strip(Node *node, QueryLevel **level, const Carrier *carrier)
{
	while (keytype_agrees(&carrier->type, exprType(node), exprCollation(node)))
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
 * Rewrite an expression as of table 1.  Clears the level if it is not of one.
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

static Target
find_target(QueryLevel *level, Node *expression, const Carrier *carrier)
{
	Target target = {.level = level};
	Node *node = strip(expression, &target.level, carrier);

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

static bool is_pinned(QueryLevel *level, Node *expression,
					  const Carrier *carrier);

static Node *
output_expression(const QueryLevel *level, AttrNumber attno)
{
	TargetEntry *target = get_tle_by_resno(level->query->targetList, attno);

	/* A CTE's SEARCH and CYCLE columns are in no target list. */
	return target && !target->resjunk ? (Node *) target->expr : NULL;
}

/*
 * The planner casts each arm to its operation's type, which may alter values.
 */
static bool
is_cast_harmlessly(Oid type, Oid collation, const Carrier *carrier)
{
	return keytype_takes(&carrier->type, getBaseType(type)) &&
		   keytype_agrees(&carrier->type, type, collation);
}

/* The arms of a set operation, or NIL if it changes how a column compares. */
static List *
arms_of(QueryLevel *level, Node *node, AttrNumber attno, const Carrier *carrier)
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
								  carrier) ?
				   list_make1(arm) :
				   NIL;
	}
	if (!is_cast_harmlessly(list_nth_oid(operation->colTypes, attno - 1),
							list_nth_oid(operation->colCollations, attno - 1),
							carrier))
		return NIL;
	left = arms_of(level, operation->larg, attno, carrier);
	right = arms_of(level, operation->rarg, attno, carrier);
	return left != NIL && right != NIL ? list_concat(left, right) : NIL;
}

static bool
column_is_pinned(const FromItem *item, AttrNumber attno, const Carrier *carrier)
{
	QueryLevel *level = item->query;
	Node *output = level ? output_expression(level, attno) : NULL;
	List *arms;
	ListCell *cell;

	check_stack_depth();
	if (has_pin(item, attno, NULL, carrier))
		return true;
	if (!output || !level->query->setOperations)
		return output && is_pinned(level, output, carrier);

	arms = arms_of(level, level->query->setOperations, attno, carrier);
	foreach(cell, arms)
	{
		if (!column_is_pinned(lfirst(cell), attno, carrier))
			return false;
	}
	return arms != NIL;
}

/* Is the expression always among the carrier's values, or NULL? */
static bool
is_pinned(QueryLevel *level, Node *expression, const Carrier *carrier)
{
	Target target = find_target(level, expression, carrier);
	const FromItem *item =
		target.level ? &target.level->items[target.varno] : NULL;

	if (item && target.expression)
		return has_pin(item, InvalidAttrNumber, target.expression, carrier);
	return item && column_is_pinned(item, target.attno, carrier);
}

static void
pin_target(Target target, Carrier *carrier)
{
	List *inputs = merged_inputs(target.level, target.varno, target.attno);
	Target left;
	Target right;

	add_pin(&target.level->items[target.varno], target.attno, target.expression,
			carrier);
	if (inputs == NIL)
		return;

	/* Unless both compare as the carrier does, neither does the join. */
	left = find_target(target.level, linitial(inputs), carrier);
	right = find_target(target.level, lsecond(inputs), carrier);
	if (left.level != target.level || right.level != target.level ||
		left.expression || right.expression)
		return;
	pin_target(left, carrier);
	pin_target(right, carrier);
}

static Grouping
grouping_by(List *clauses, Target target, const Carrier *carrier)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expression =
			get_sortgroupclause_expr(clause, target.level->query->targetList);
		Target grouped = find_target(target.level, expression, carrier);

		if (grouped.level == target.level && grouped.varno == target.varno &&
			grouped.attno == target.attno &&
			equal(grouped.expression, target.expression))
			return keytype_is_equality(&carrier->type, clause->eqop,
									   exprCollation(expression)) ?
					   GROUPED_BY_KEY_EQUALITY :
					   GROUPED_BY_OTHER_EQUALITY;
	}
	return NOT_GROUPED_BY;
}

/* A group may hold 1.0 and 1.00, which an expression can tell apart. */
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
keeps_keys_apart(Target target, const Carrier *carrier)
{
	Query *query = target.level->query;
	Grouping grouping = grouping_by(common_grouping(query), target, carrier);
	ListCell *cell;

	/* An output column that is not grouped by follows from those that are. */
	if ((query->groupingSets != NIL && grouping == NOT_GROUPED_BY) ||
		grouping == GROUPED_BY_OTHER_EQUALITY)
		return false;
	if (grouping == NOT_GROUPED_BY && target.expression &&
		!groups_hold_identical_values(query))
		return false;
	if (query->distinctClause != NIL &&
		grouping_by(query->distinctClause, target, carrier) !=
			GROUPED_BY_KEY_EQUALITY)
		return false;
	foreach(cell, query->windowClause)
	{
		if (grouping_by(((WindowClause *) lfirst(cell))->partitionClause,
						target, carrier) != GROUPED_BY_KEY_EQUALITY)
			return false;
	}
	return true;
}

static void
pin_output(QueryLevel *level, AttrNumber attno, Carrier *carrier)
{
	Query *query = level->query;
	Node *output = output_expression(level, attno);
	Target target;
	ListCell *cell;

	if (!output || query->limitCount || query->limitOffset)
		return;
	if (query->setOperations)
	{
		foreach(cell, arms_of(level, query->setOperations, attno, carrier))
			add_pin(lfirst(cell), attno, NULL, carrier);
		return;
	}
	target = find_target(level, output, carrier);
	if (target.level == level && keeps_keys_apart(target, carrier))
		pin_target(target, carrier);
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

/* Returns the range table entries in a part of the FROM clause. */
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
keymap_add_level(Analysis *analysis, Query *query, QueryLevel *outer)
{
	QueryLevel *level = palloc0(sizeof(QueryLevel));

	level->query = query;
	level->outer = outer;
	level->items = palloc0(sizeof(FromItem) * (list_length(query->rtable) + 1));
	level->joined = collect_conditions(level, (Node *) query->jointree);
	analysis->levels = lappend(analysis->levels, level);
	return level;
}

/* If a clause equates a pinned value with something, returns that something. */
static Node *
equated_with_pinned(QueryLevel *level, Node *clause, int side,
					const Carrier *carrier)
{
	OpExpr *equality = (OpExpr *) clause;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2 ||
		!keytype_is_equality(&carrier->type, equality->opno,
							 equality->inputcollid) ||
		!is_pinned(level, list_nth(equality->args, side), carrier))
		return NULL;
	return list_nth(equality->args, 1 - side);
}

/*
 * "pinned IN (SELECT ...)".  Outside a condition, a NULL in other rows shows.
 */
static void
follow_in(QueryLevel *level, SubLink *sublink, Carrier *carrier)
{
	Node *other =
		sublink->subLinkType == ANY_SUBLINK ?
			equated_with_pinned(level, sublink->testexpr, 0, carrier) :
			NULL;
	QueryLevel *unused = level;
	Node *column = other ? strip(other, &unused, carrier) : NULL;
	ListCell *cell;

	if (!column || !IsA(column, Param) ||
		((Param *) column)->paramkind != PARAM_SUBLINK)
		return;
	foreach(cell, level->sublinks)
	{
		if (((FromItem *) lfirst(cell))->sublink == sublink)
			add_pin(lfirst(cell), (AttrNumber) ((Param *) column)->paramid,
					NULL, carrier);
	}
}

static void
follow_condition(QueryLevel *level, const Condition *condition,
				 Carrier *carrier)
{
	if (IsA(condition->clause, SubLink))
		follow_in(level, (SubLink *) condition->clause, carrier);
	for (int side = 0; side < 2; side++)
	{
		Node *other =
			equated_with_pinned(level, condition->clause, side, carrier);
		Target target =
			other ? find_target(level, other, carrier) : (Target){0};

		if (target.level == level &&
			bms_is_member(target.varno, condition->decides))
			pin_target(target, carrier);
	}
}

/* Pin a column, and all that follows from it.  Carriers do not interact. */
static void
spread(const Analysis *analysis, FromItem *item, AttrNumber attno,
	   Carrier *carrier)
{
	int known;
	ListCell *level;
	ListCell *cell;

	if (carrier->type.has_unfit_hash)
		return;
	add_pin(item, attno, NULL, carrier);
	do
	{
		CHECK_FOR_INTERRUPTS();
		known = carrier->pin_count;
		foreach(level, analysis->levels)
		{
			foreach(cell, ((QueryLevel *) lfirst(level))->conditions)
				follow_condition(lfirst(level), lfirst(cell), carrier);
		}
	} while (carrier->pin_count > known);
}

/* Returns false if the anchor has that column or that carrier already. */
static bool
add_to_anchor(TableRef *table, Pin *pin)
{
	ListCell *cell;

	if (list_length(table->anchor) == MAX_KEY_COLUMNS ||
		(pin->attno > 0 &&
		 compat_is_virtual(TupleDescAttr(table->desc, pin->attno - 1))))
		return false;
	foreach(cell, table->anchor)
	{
		Pin *other = lfirst(cell);

		if (other->carrier == pin->carrier ||
			(pin->carrier->from && other->attno == pin->attno &&
			 equal(other->expression, pin->expression)))
			return false;
	}
	table->anchor = lappend(table->anchor, pin);
	return true;
}

/*
 * Anchor a table by its pins from the key, or from one other table's columns.
 */
static bool
extend_anchor(TableRef *table, const TableRef *from)
{
	bool is_extended = false;
	ListCell *cell;

	foreach(cell, table->item->pins)
	{
		Pin *pin = lfirst(cell);

		if (pin->carrier->from == from && add_to_anchor(table, pin))
			is_extended = true;
	}
	return is_extended;
}

/* Spread each column that is read of a table on the route. */
static void
spread_columns(const Analysis *analysis, TableRef *table)
{
	int member = -FirstLowInvalidHeapAttributeNumber;

	while ((member = bms_next_member(table->columns, member)) >= 0)
	{
		Form_pg_attribute column = TupleDescAttr(
			table->desc, member + FirstLowInvalidHeapAttributeNumber - 1);
		Carrier *carrier = palloc0(sizeof(Carrier));

		carrier->from = table;
		carrier->attno = column->attnum;
		if (!compat_is_virtual(column) &&
			keytype_init(&carrier->type, column->atttypid,
						 column->attcollation))
			spread(analysis, table->item, column->attnum, carrier);
	}
}

/* Returns the tables that are still not on the route. */
static List *
hop_from(Analysis *analysis, TableRef *from, List *remaining)
{
	ListCell *cell;

	spread_columns(analysis, from);
	foreach(cell, remaining)
	{
		TableRef *table = lfirst(cell);

		if (!extend_anchor(table, from))
			continue;
		table->is_joined = true;
		analysis->route = lappend(analysis->route, table);
		remaining = foreach_delete_current(remaining, cell);
	}
	return remaining;
}

/*
 * One that has part of the key, as a last resort: it may have very many rows.
 */
static TableRef *
partly_anchored(List *tables)
{
	TableRef *best = NULL;
	ListCell *cell;

	foreach(cell, tables)
	{
		TableRef *table = lfirst(cell);

		if (list_length(table->anchor) > (best ? list_length(best->anchor) : 0))
			best = table;
	}
	return best;
}

/* Give each table its anchor, and put those that have one on the route. */
void
keymap_solve(Analysis *analysis, FromItem *source)
{
	List *remaining = NIL;
	ListCell *cell;

	for (int part = 0; part < analysis->source.key_count; part++)
	{
		Carrier *carrier = palloc0(sizeof(Carrier));

		carrier->type = analysis->source.keys[part].type;
		carrier->number = part;
		spread(analysis, source, analysis->source.keys[part].attno, carrier);
	}
	foreach(cell, analysis->source.key_count > 0 ? analysis->tables : NIL)
	{
		TableRef *table = lfirst(cell);

		extend_anchor(table, NULL);
		if (list_length(table->anchor) == analysis->source.key_count)
			analysis->route = lappend(analysis->route, table);
		else
			remaining = lappend(remaining, table);
	}

	/* Breadth first, so that each table is reached in the fewest hops. */
	for (int next = 0; remaining != NIL; next++)
	{
		if (next == list_length(analysis->route))
		{
			TableRef *table = partly_anchored(remaining);

			if (!table)
				break;
			analysis->route = lappend(analysis->route, table);
			remaining = list_delete_ptr(remaining, table);
		}
		remaining =
			hop_from(analysis, list_nth(analysis->route, next), remaining);
	}
}
