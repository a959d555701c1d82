/*
 * rowkey.c
 *		Hashing the key of a table's row.
 *
 * A key is a list of terms: a column's name, "=" and an expression, or "" for a
 * part that the table does not have.  Names suit any partition, whatever the
 * order of its columns, and survive a dump.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/keyexpr.h"
#include "analyze/keytype.h"
#include "analyze/rowkey.h"
#include "analyze/source.h"
#include "util/compat.h"
#include "util/nocalls.h"

#define EXPRESSION_MARK '='

typedef struct Part
{
	AttrNumber attno; /* with neither of these, the part is left out */
	ExprState *expression;
	KeyType type;
} Part;

struct RowKey
{
	ExprContext *context; /* if any part is an expression */
	int count;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct Compilation
{
	const char *sql;
	Relation table;
	Part *part;
	Node *expression;
} Compilation;

typedef struct Evaluation
{
	RowKey *key;
	TupleTableSlot *row;
	uint64 *hashes;
	RowKeyResult result;
} Evaluation;

/* Returns NULL unless the table's rows store this column. */
Form_pg_attribute
rowkey_stored_column(Relation table, const char *name)
{
	int attno = attnameAttNum(table, name, false);
	Form_pg_attribute column;

	if (attno == InvalidAttrNumber)
		return NULL;
	column = TupleDescAttr(RelationGetDescr(table), attno - 1);
	return compat_is_virtual(column) ? NULL : column;
}

char *
rowkey_expression_term(Oid relid, Node *expression)
{
	return psprintf("%c%s", EXPRESSION_MARK,
					keyexpr_to_text(expression, relid));
}

/* A column whose name starts with "=" is written as an expression. */
char *
rowkey_column_term(Oid relid, AttrNumber attno)
{
	char *name = get_attname(relid, attno, false);

	if (name[0] != EXPRESSION_MARK)
		return name;
	return rowkey_expression_term(
		relid, (Node *) makeVar(1, attno, get_atttype(relid, attno), -1,
								InvalidOid, 0));
}

bool
rowkey_has_expression(List *terms)
{
	ListCell *cell;

	foreach(cell, terms)
	{
		if (*(const char *) lfirst(cell) == EXPRESSION_MARK)
			return true;
	}
	return false;
}

static bool
parse_expression(void *argument)
{
	Compilation *compilation = argument;

	compilation->expression =
		keyexpr_from_text(compilation->sql, compilation->table);
	return true;
}

static bool
compile_expression(void *argument)
{
	Compilation *compilation = argument;
	Node *expression = compilation->expression;

	if (keytype_init(&compilation->part->type, exprType(expression),
					 exprCollation(expression)))
		compilation->part->expression =
			ExecInitExpr(expression_planner((Expr *) expression), NULL);
	return true;
}

static bool
compile_part(RowKey *key, Part *part, const char *term, Relation table)
{
	Compilation compilation = {term + 1, table, part, NULL};
	Form_pg_attribute column;

	if (term[0] == '\0')
		return true;
	if (term[0] == EXPRESSION_MARK)
	{
		if (!key->context)
			key->context = CreateStandaloneExprContext();
		if (!IsInParallelMode())
			nocalls_try(parse_expression, &compilation);
		if (compilation.expression)
			subxact_try(compile_expression, &compilation);
		return part->expression != NULL;
	}
	column = rowkey_stored_column(table, term);
	if (column)
		part->attno = column->attnum;
	return column &&
		   keytype_init(&part->type, column->atttypid, column->attcollation);
}

/* Returns NULL, and raises no error, if a term makes no sense for the table. */
RowKey *
rowkey_compile(List *terms, Relation table)
{
	RowKey *key =
		palloc0(offsetof(RowKey, parts) + sizeof(Part) * list_length(terms));

	Assert(list_length(terms) <= MAX_KEY_COLUMNS);
	for (key->count = 0; key->count < list_length(terms); key->count++)
	{
		if (!compile_part(key, &key->parts[key->count],
						  list_nth(terms, key->count), table))
			return NULL;
	}
	return key;
}

static inline RowKeyResult
hash_parts(RowKey *key, TupleTableSlot *row, uint64 *hashes)
{
	for (int i = 0; i < key->count; i++)
	{
		Part *part = &key->parts[i];
		bool isnull;
		Datum value;

		if (part->attno != InvalidAttrNumber)
			value = slot_getattr(row, part->attno, &isnull);
		else if (key->context && part->expression)
			value = ExecEvalExprSwitchContext(part->expression, key->context,
											  &isnull);
		else
			continue;
		if (isnull)
			return ROWKEY_NULL;
		hashes[i] = keytype_hash(&part->type, value);
	}
	return ROWKEY_HASHED;
}

static bool
evaluate(void *argument)
{
	Evaluation *evaluation = argument;

	ResetExprContext(evaluation->key->context);
	evaluation->key->context->ecxt_scantuple = evaluation->row;
	evaluation->result =
		hash_parts(evaluation->key, evaluation->row, evaluation->hashes);
	return true;
}

/*
 * Set hashes[i] for each term that is not "".  If an expression raises an
 * error, this returns ROWKEY_UNKNOWN, so that the write does not fail.
 */
RowKeyResult
rowkey_hash(RowKey *key, TupleTableSlot *row, uint64 *hashes)
{
	Evaluation evaluation = {key, row, hashes, ROWKEY_UNKNOWN};

	if (likely(!key->context))
		return hash_parts(key, row, hashes);
	if (!IsInParallelMode())
		subxact_try(evaluate, &evaluation);
	return evaluation.result;
}
