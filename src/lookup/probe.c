/*
 * probe.c
 *		Loading keys straight from a table's index.
 *
 * Starting and ending a query costs several times what the index scan does, so
 * through SPI a miss would be far slower than having no cache.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "lookup/answer.h"
#include "lookup/probe.h"

typedef struct ProbeColumn
{
	int part;
	Oid subtype;
	Oid collation;
	RegProcedure equality;
} ProbeColumn;

/* A btree whose leading columns are the key's, in any order. */
typedef struct Probe
{
	Oid index; /* invalid if there is none */
	int index_columns;
	ProbeColumn columns[MAX_KEY_COLUMNS];
} Probe;

static bool
match_column(const Analysis *analysis, Relation index, int position,
			 ProbeColumn *column)
{
	Oid family = index->rd_opfamily[position];
	const KeyType *type;
	int strategy;
	Oid left_type;

	for (column->part = 0; analysis->keys[column->part].attno !=
						   index->rd_index->indkey.values[position];)
	{
		if (++column->part == analysis->key_count)
			return false;
	}
	type = &analysis->keys[column->part].type;
	column->collation = index->rd_indcollation[position];
	if (!op_in_opfamily(type->equality, family) ||
		!keytype_is_equality(type, type->equality, column->collation))
		return false;

	get_op_opfamily_properties(type->equality, family, false, &strategy,
							   &left_type, &column->subtype);
	column->equality = get_opcode(type->equality);
	return strategy == BTEqualStrategyNumber;
}

static bool
match_index(const Analysis *analysis, Relation index, Probe *probe)
{
	Bitmapset *parts = NULL;

	probe->index = RelationGetRelid(index);
	probe->index_columns = IndexRelationGetNumberOfKeyAttributes(index);
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		probe->index_columns < analysis->key_count ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	for (int i = 0; i < analysis->key_count; i++)
	{
		if (!match_column(analysis, index, i, &probe->columns[i]))
			return false;
		parts = bms_add_member(parts, probe->columns[i].part);
	}
	return bms_num_members(parts) == analysis->key_count;
}

/* Are the source's rows just what its own storage holds? */
static bool
is_plain_storage(const Analysis *analysis)
{
	for (int i = 0; i < analysis->row_desc->natts; i++)
	{
		if (compat_is_virtual(TupleDescAttr(analysis->row_desc, i)))
			return false;
	}
	return (analysis->relkind == RELKIND_RELATION ||
			analysis->relkind == RELKIND_MATVIEW) &&
		   list_length(analysis->relations) == 1;
}

static Probe
choose_index(const Analysis *analysis)
{
	Probe best = {.index_columns = INT_MAX};
	Relation table;
	ListCell *cell;

	if (analysis->obstacle.message || analysis->key_count == 0 ||
		!is_plain_storage(analysis))
		return best;
	table = table_open(analysis->label->relid, NoLock);
	foreach(cell,
			RelationIsScannable(table) ? RelationGetIndexList(table) : NIL)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Probe probe;

		if (match_index(analysis, index, &probe) &&
			probe.index_columns < best.index_columns)
			best = probe;
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return best;
}

bool
probe_exists(Reader *reader)
{
	if (!reader->probe)
	{
		Probe probe = choose_index(&reader->definition->analysis);

		reader->probe =
			MemoryContextAlloc(reader->definition->context, sizeof(Probe));
		*reader->probe = probe;
	}
	return OidIsValid(reader->probe->index);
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

static void
scan_key(const Request *request, IndexScanDesc scan, TupleTableSlot *slot,
		 Lookup *lookup)
{
	const Analysis *analysis = &request->definition->analysis;
	ScanKeyData keys[MAX_KEY_COLUMNS];

	for (int i = 0; i < analysis->key_count; i++)
	{
		const ProbeColumn *column = &request->reader->probe->columns[i];

		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, column->subtype,
							   column->collation, column->equality,
							   lookup->values[column->part]);
	}
	index_rescan(scan, keys, analysis->key_count, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		answer_add_values(&lookup->answer, analysis->row_desc, slot->tts_values,
						  slot->tts_isnull);
	}
}

/* Returns false, having done nothing, if these keys take a query. */
bool
probe_load(const Request *request, List *lookups)
{
	Relation table;
	Relation index;
	TupleTableSlot *slot;
	IndexScanDesc scan;
	ListCell *cell;

	if (!request->verdict.is_permitted || !request->definition->is_valid ||
		!probe_exists(request->reader))
		return false;
	foreach(cell, lookups)
	{
		if (((Lookup *) lfirst(cell))->kind != KEY_ORDINARY)
			return false;
	}
	index = index_open(request->reader->probe->index, AccessShareLock);
	if (index_is_too_new(index))
	{
		index_close(index, NoLock);
		return false;
	}

	table = table_open(request->definition->relid, NoLock);
	slot = table_slot_create(table, NULL);
	scan = compat_index_beginscan(table, index, request->snapshot,
								  request->definition->analysis.key_count);
	foreach(cell, lookups)
		scan_key(request, scan, slot, lfirst(cell));
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	index_close(index, NoLock);
	return true;
}
