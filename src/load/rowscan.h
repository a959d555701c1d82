/*
 * rowscan.h
 *		Reading a table's rows by key, with no query around it.
 */
#ifndef CACHETHRU_ROWSCAN_H
#define CACHETHRU_ROWSCAN_H

#include "access/genam.h"
#include "access/relscan.h"
#include "executor/tuptable.h"

#include "analyze/analysis.h"

typedef struct PathColumn
{
	int part; /* which of the terms */
	Oid subtype;
	Oid collation;
	RegProcedure equality;
} PathColumn;

/* A btree whose leading columns are some of the terms, in any order. */
typedef struct ScanPath
{
	Oid relid;
	Oid index; /* invalid for the whole table */
	int column_count;
	int index_width;
	bool has_other_index; /* that a query might use where we cannot */
	PathColumn columns[MAX_KEY_COLUMNS];
} ScanPath;

typedef struct RowScan
{
	const ScanPath *path;
	Relation table;
	Relation index;
	IndexScanDesc index_scan;
	TableScanDesc table_scan;
	TupleTableSlot *row;
} RowScan;

extern ScanPath rowscan_choose_path(Relation table, List *terms,
									List *key_types);
extern ScanPath rowscan_choose_table_path(Relation leaf, const TableRef *table);
extern bool rowscan_try_lock(List *relids);
extern bool rowscan_open(RowScan *scan, const ScanPath *path,
						 Snapshot snapshot);
extern void rowscan_seek(RowScan *scan, const Datum *values);
extern bool rowscan_next(RowScan *scan);
extern void rowscan_close(RowScan *scan);

#endif
