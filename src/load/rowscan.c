/*
 * rowscan.c
 *		Reading a table's rows by key, with no query around it.
 *
 * Starting and ending a query costs several times what an index probe does.
 * The caller holds the table's lock, and has checked privileges.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "analyze/keyexpr.h"
#include "analyze/rowkey.h"
#include "load/rowscan.h"
#include "util/compat.h"

/*
 * An index column's expression, as it was written.  The relcache's form is
 * simplified, which runs users' code and hides a COLLATE, so that it would
 * print like another expression.
 */
static Node *
index_expression(Relation index, int position)
{
	bool isnull;
	List *expressions = stringToNode(TextDatumGetCString(SysCacheGetAttr(
		INDEXRELID, index->rd_indextuple, Anum_pg_index_indexprs, &isnull)));
	int earlier = 0;

	for (int i = 0; i < position; i++)
		earlier += index->rd_index->indkey.values[i] == InvalidAttrNumber;
	return list_nth(expressions, earlier);
}

/* An index column as a term (see rowkey.c), or NULL if no key can have it. */
static char *
index_term(Relation table, Relation index, int position)
{
	AttrNumber attno = index->rd_index->indkey.values[position];
	Node *expression;

	if (attno != InvalidAttrNumber)
		return rowkey_column_term(RelationGetRelid(table), attno);
	expression = index_expression(index, position);
	return keyexpr_is_safe(expression, RelationGetDescr(table)) ?
			   rowkey_expression_term(RelationGetRelid(table), expression) :
			   NULL;
}

/* Returns -1 if the index's column is none of the terms. */
static int
find_term(Relation table, Relation index, int position, List *terms)
{
	const char *term = index_term(table, index, position);

	for (int part = 0; term && part < list_length(terms); part++)
	{
		if (strcmp(list_nth(terms, part), term) == 0)
			return part;
	}
	return -1;
}

static bool
match_equality(Relation index, int position, const KeyType *type,
			   PathColumn *column)
{
	Oid indexed_type = index->rd_opcintype[position];
	Oid equality;

	column->subtype =
		IsBinaryCoercible(type->type, indexed_type) ? indexed_type : type->type;
	column->collation = index->rd_indcollation[position];
	equality = get_opfamily_member(index->rd_opfamily[position], indexed_type,
								   column->subtype, BTEqualStrategyNumber);
	if (!OidIsValid(equality) ||
		!keytype_is_equality(type, equality, column->collation))
		return false;
	column->equality = get_opcode(equality);
	return true;
}

static ScanPath
match_index(Relation table, Relation index, List *terms, List *key_types)
{
	ScanPath path = {.index = RelationGetRelid(index),
					 .index_width =
						 IndexRelationGetNumberOfKeyAttributes(index)};
	Bitmapset *parts = NULL;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return path;
	for (; path.column_count < Min(path.index_width, list_length(terms));
		 path.column_count++)
	{
		PathColumn *column = &path.columns[path.column_count];

		column->part = find_term(table, index, path.column_count, terms);
		if (column->part < 0 || bms_is_member(column->part, parts) ||
			!match_equality(index, path.column_count,
							list_nth(key_types, column->part), column))
			break;
		parts = bms_add_member(parts, column->part);
	}
	return path;
}

/*
 * Choose the narrowest of the indexes that start with the most terms.
 * key_types has the KeyType of the values that each term will be compared with.
 */
ScanPath
rowscan_choose_path(Relation table, List *terms, List *key_types)
{
	ScanPath best = {0};
	bool has_other_index = false;
	ListCell *cell;

	Assert(CheckRelationLockedByMe(table, AccessShareLock, true));
	Assert(list_length(terms) == list_length(key_types));
	Assert(list_length(terms) <= MAX_KEY_COLUMNS);
	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		ScanPath path = match_index(table, index, terms, key_types);

		if (path.column_count > best.column_count ||
			(path.column_count == best.column_count &&
			 path.index_width < best.index_width))
			best = path;
		for (int i = 0; path.column_count == 0 && i < path.index_width; i++)
			has_other_index |= find_term(table, index, i, terms) >= 0;
		index_close(index, AccessShareLock);
	}
	best.relid = RelationGetRelid(table);
	best.has_other_index = has_other_index;
	return best;
}

/* Choose how to search a table, or a partition of it, by its restrictions. */
ScanPath
rowscan_choose_table_path(Relation leaf, const TableRef *table)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, table->restrictions)
		types = lappend(types, &((Restriction *) lfirst(cell))->origin->type);
	return rowscan_choose_path(leaf, table->terms, types);
}

/*
 * Lock partitions, which a reader has not locked, without waiting.  This
 * accepts invalidation messages, so the caller must check its definition
 * afterwards.
 */
bool
rowscan_try_lock(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return false;
	}
	return true;
}

/* An index built over broken HOT chains misses rows that old snapshots see. */
static bool
index_is_too_new(Relation index)
{
	return index->rd_index->indcheckxmin &&
		   !TransactionIdPrecedes(
			   HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
			   TransactionXmin);
}

/* Returns false, with nothing open, if this transaction cannot use the path. */
bool
rowscan_open(RowScan *scan, const ScanPath *path, Snapshot snapshot)
{
	Assert(OidIsValid(path->index) == (path->column_count > 0));
	*scan = (RowScan){.path = path, .table = table_open(path->relid, NoLock)};
	if (OidIsValid(path->index))
		scan->index = index_open(path->index, AccessShareLock);
	if (!RelationIsScannable(scan->table) ||
		(!RelationIsPermanent(scan->table) && RecoveryInProgress()) ||
		(scan->index && index_is_too_new(scan->index)))
	{
		rowscan_close(scan);
		return false;
	}

	scan->row = table_slot_create(scan->table, NULL);
	if (scan->index)
		scan->index_scan = compat_index_beginscan(scan->table, scan->index,
												  snapshot, path->column_count);
	else
		scan->table_scan = table_beginscan(scan->table, snapshot, 0, NULL);
	return true;
}

/* Start on the rows with these values, one for each term that the index has. */
void
rowscan_seek(RowScan *scan, const Datum *values)
{
	ScanKeyData keys[MAX_KEY_COLUMNS];

	for (int i = 0; i < scan->path->column_count; i++)
	{
		const PathColumn *column = &scan->path->columns[i];

		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, column->subtype,
							   column->collation, column->equality,
							   values[column->part]);
	}
	if (scan->index_scan)
		index_rescan(scan->index_scan, keys, scan->path->column_count, NULL, 0);
}

bool
rowscan_next(RowScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	if (scan->index_scan)
		return index_getnext_slot(scan->index_scan, ForwardScanDirection,
								  scan->row);
	return table_scan_getnextslot(scan->table_scan, ForwardScanDirection,
								  scan->row);
}

void
rowscan_close(RowScan *scan)
{
	if (scan->index_scan)
		index_endscan(scan->index_scan);
	if (scan->table_scan)
		table_endscan(scan->table_scan);
	if (scan->row)
		ExecDropSingleTupleTableSlot(scan->row);
	if (scan->index)
		index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}
