/*
 * keymap.c
 *		Which columns beneath a view carry its key.
 *
 * A lookup filters the view's output by "column = key".  Every step here moves
 * or copies such a filter without changing the result:
 *
 * 1. A filter on an output column moves to the FROM item that supplies it,
 *	  unless rows of different keys meet on the way: in LIMIT, grouping sets, or
 *	  a window or DISTINCT ON that is not partitioned by that column.
 * 2. Once v is filtered it is the key or NULL, so a condition "w = v" filters w
 *	  too, if the condition decides which of w's rows take part.  WHERE and
 *inner joins decide for both sides, an outer join only for its nullable side. v
 *	  may belong to an outer query.
 * 3. A filter on a FULL JOIN's merged column moves to both of its inputs, and
 *	  one on a set operation's output to each arm.
 *
 * A table that ends up filtered affects a key only through the rows that pass.
 * A missing pin only widens what a write drops; a wrong one serves stale rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "catalog/keymap.h"
#include "compat.h"

/* One of the ANDed conditions of a WHERE or an ON. */
typedef struct Condition
{
	Node *clause;
	Bitmapset *decides; /* the entries whose rows must pass it to take part */
} Condition;

typedef enum Grouping
{
	NOT_GROUPED_BY,
	GROUPED_BY_KEY_EQUALITY,
	GROUPED_BY_OTHER_EQUALITY
} Grouping;

static bool
has_pin(List *pins, int varno, AttrNumber attno, int part)
{
	ListCell *cell;

	foreach(cell, pins)
	{
		Pin *pin = lfirst(cell);

		if (pin->varno == varno && pin->attno == attno && pin->part == part)
			return true;
	}
	return false;
}

List *
keymap_add_pin(List *pins, int varno, AttrNumber attno, int part)
{
	Pin *pin;

	if (has_pin(pins, varno, attno, part))
		return pins;
	pin = palloc(sizeof(Pin));
	*pin = (Pin){varno, attno, part};
	return lappend(pins, pin);
}

/* Any column that is pinned to this part of the key, or InvalidAttrNumber. */
AttrNumber
keymap_pinned_column(List *pins, int part)
{
	ListCell *cell;

	foreach(cell, pins)
	{
		if (((Pin *) lfirst(cell))->part == part)
			return ((Pin *) lfirst(cell))->attno;
	}
	return InvalidAttrNumber;
}

static bool
is_integer_cast(Oid function)
{
	return function == F_INT2_INT4 || function == F_INT2_INT8 ||
		   function == F_INT4_INT2 || function == F_INT4_INT8 ||
		   function == F_INT8_INT2 || function == F_INT8_INT4;
}

/* What a Var of a join or a GROUP BY stands for, or NULL for any other. */
static Node *
aliased_expression(const QueryLevel *level, const Var *var)
{
	RangeTblEntry *entry = rt_fetch(var->varno, level->query->rtable);
	List *aliases = entry->rtekind == RTE_JOIN ? entry->joinaliasvars :
												 compat_group_exprs(entry);

	return aliases != NIL ? list_nth(aliases, var->varattno - 1) : NULL;
}

static inline bool
is_merged_column(const QueryLevel *level, const Var *var)
{
	Node *alias = aliased_expression(level, var);

	return alias && IsA(alias, CoalesceExpr) &&
		   rt_fetch(var->varno, level->query->rtable)->rtekind == RTE_JOIN;
}

/*
 * Look through whatever keeps a value equal to itself as the key compares, down
 * to a Var or a Param.  Sets *level to the Var's.  Returns NULL for the rest.
 */
static Node *
strip(Node *node, QueryLevel **level, int part)
{
	const KeyType *key = &(*level)->keys[part].type;

	while (keytype_agrees(key, exprType(node), exprCollation(node)))
	{
		if (IsA(node, RelabelType))
			node = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, CollateExpr))
			node = (Node *) ((CollateExpr *) node)->arg;
		else if (IsA(node, CoerceToDomain))
			node = (Node *) ((CoerceToDomain *) node)->arg;
		else if (IsA(node, FuncExpr) &&
				 is_integer_cast(((FuncExpr *) node)->funcid))
			node = linitial(((FuncExpr *) node)->args);
		else if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		{
			Var *var = (Var *) node;

			for (Index up = 0; up < var->varlevelsup; up++)
				*level = (*level)->outer;
			if (!aliased_expression(*level, var) ||
				is_merged_column(*level, var))
				return node;
			node = aliased_expression(*level, var);
		}
		else
			return IsA(node, Param) ? node : NULL;
	}
	return NULL;
}

/* The column of this very level that an expression is, or NULL. */
static Var *
own_column(QueryLevel *level, Node *expression, int part)
{
	QueryLevel *owner = level;
	Node *node = strip(expression, &owner, part);

	return node && IsA(node, Var) && owner == level ? (Var *) node : NULL;
}

static bool
is_pinned(QueryLevel *level, Node *expression, int part)
{
	Node *node = strip(expression, &level, part);

	return node && IsA(node, Var) &&
		   has_pin(level->pins, ((Var *) node)->varno, ((Var *) node)->varattno,
				   part);
}

static void
pin_column(QueryLevel *level, const Var *var, int part)
{
	ListCell *cell;

	level->pins = keymap_add_pin(level->pins, var->varno, var->varattno, part);
	if (!is_merged_column(level, var))
		return;
	foreach(cell, ((CoalesceExpr *) aliased_expression(level, var))->args)
	{
		Var *input = own_column(level, lfirst(cell), part);

		if (input)
			pin_column(level, input, part);
	}
}

static Grouping
grouping_by(QueryLevel *level, List *clauses, const Var *var, int part)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expression =
			get_sortgroupclause_expr(clause, level->query->targetList);
		Var *column = own_column(level, expression, part);

		if (column && column->varno == var->varno &&
			column->varattno == var->varattno)
			return keytype_is_equality(&level->keys[part].type, clause->eqop,
									   exprCollation(expression)) ?
					   GROUPED_BY_KEY_EQUALITY :
					   GROUPED_BY_OTHER_EQUALITY;
	}
	return NOT_GROUPED_BY;
}

/* Are rows with different values of an output column always kept apart? */
static bool
keeps_keys_apart(QueryLevel *level, const Var *var, int part)
{
	Query *query = level->query;
	ListCell *cell;

	/* An output column that is not grouped by follows from those that are. */
	if (query->groupingSets != NIL ||
		grouping_by(level, query->groupClause, var, part) ==
			GROUPED_BY_OTHER_EQUALITY)
		return false;
	if (query->distinctClause != NIL &&
		grouping_by(level, query->distinctClause, var, part) !=
			GROUPED_BY_KEY_EQUALITY)
		return false;
	foreach(cell, query->windowClause)
	{
		if (grouping_by(level, ((WindowClause *) lfirst(cell))->partitionClause,
						var, part) != GROUPED_BY_KEY_EQUALITY)
			return false;
	}
	return true;
}

static void
pin_arms(QueryLevel *level, Node *node, const Pin *pin)
{
	SetOperationStmt *operation;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		level->pins =
			keymap_add_pin(level->pins, ((RangeTblRef *) node)->rtindex,
						   pin->attno, pin->part);
		return;
	}
	operation = castNode(SetOperationStmt, node);
	if (keytype_agrees(&level->keys[pin->part].type,
					   list_nth_oid(operation->colTypes, pin->attno - 1),
					   list_nth_oid(operation->colCollations, pin->attno - 1)))
	{
		pin_arms(level, operation->larg, pin);
		pin_arms(level, operation->rarg, pin);
	}
}

static void
pin_output(QueryLevel *level, const Pin *pin)
{
	Query *query = level->query;
	TargetEntry *target = get_tle_by_resno(query->targetList, pin->attno);
	Var *var;

	if (query->limitCount || query->limitOffset)
		return;
	if (query->setOperations)
	{
		pin_arms(level, query->setOperations, pin);
		return;
	}
	var = own_column(level, (Node *) target->expr, pin->part);
	if (var && keeps_keys_apart(level, var, pin->part))
		pin_column(level, var, pin->part);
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

/* If a clause equates a pinned value with something, returns that something. */
static Node *
equated_with_key(QueryLevel *level, Node *clause, int side, int part)
{
	OpExpr *equality = (OpExpr *) clause;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2 ||
		!keytype_is_equality(&level->keys[part].type, equality->opno,
							 equality->inputcollid) ||
		!is_pinned(level, list_nth(equality->args, side), part))
		return NULL;
	return list_nth(equality->args, 1 - side);
}

/* The parts of the key that any Var in reach is pinned to, as a mask. */
static uint32
pinned_parts(const QueryLevel *level)
{
	uint32 parts = 0;
	ListCell *cell;

	for (; level; level = level->outer)
	{
		foreach(cell, level->pins)
			parts |= (uint32) 1 << ((Pin *) lfirst(cell))->part;
	}
	return parts;
}

static void
follow_condition(QueryLevel *level, const Condition *condition, int part)
{
	for (int side = 0; side < 2; side++)
	{
		Node *other = equated_with_key(level, condition->clause, side, part);
		Var *var = other ? own_column(level, other, part) : NULL;

		if (var && bms_is_member(var->varno, condition->decides))
			pin_column(level, var, part);
	}
}

/* Fill in a level's pins, given those on its output.  Outer levels go first. */
void
keymap_derive(QueryLevel *level, List *output_pins)
{
	uint32 parts;
	int known;
	ListCell *cell;

	level->joined = collect_conditions(level, (Node *) level->query->jointree);
	foreach(cell, output_pins)
		pin_output(level, lfirst(cell));

	parts = pinned_parts(level);
	do
	{
		known = list_length(level->pins);
		for (int part = 0; part < MAX_KEY_COLUMNS; part++)
		{
			if (!(parts & ((uint32) 1 << part)))
				continue;
			foreach(cell, level->conditions)
				follow_condition(level, lfirst(cell), part);
		}
	} while (list_length(level->pins) > known);
}

/* The pins on the output of one range table entry. */
List *
keymap_entry_pins(const QueryLevel *level, int varno)
{
	List *pins = NIL;
	ListCell *cell;

	foreach(cell, level->pins)
	{
		if (((Pin *) lfirst(cell))->varno == varno)
			pins = lappend(pins, lfirst(cell));
	}
	return pins;
}

static bool
is_condition(const QueryLevel *level, const void *clause)
{
	ListCell *cell;

	foreach(cell, level->conditions)
	{
		if (((Condition *) lfirst(cell))->clause == clause)
			return true;
	}
	return false;
}

/*
 * The pins on the output of "pinned IN (SELECT ...)".  Only as a whole
 * condition: anywhere else, a NULL among the other rows shows.
 */
List *
keymap_sublink_pins(QueryLevel *level, SubLink *sublink)
{
	uint32 parts = pinned_parts(level);
	List *pins = NIL;

	if (sublink->subLinkType != ANY_SUBLINK || !is_condition(level, sublink))
		return NIL;
	for (int part = 0; part < MAX_KEY_COLUMNS; part++)
	{
		QueryLevel *unused = level;
		Node *other = (parts & ((uint32) 1 << part)) ?
						  equated_with_key(level, sublink->testexpr, 0, part) :
						  NULL;
		Node *node = other ? strip(other, &unused, part) : NULL;

		if (node && IsA(node, Param) &&
			((Param *) node)->paramkind == PARAM_SUBLINK)
			pins = keymap_add_pin(pins, 0,
								  (AttrNumber) ((Param *) node)->paramid, part);
	}
	return pins;
}
