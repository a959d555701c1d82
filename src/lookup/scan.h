/*
 * scan.h
 *		Reading a table's rows by key, with no query around it.
 */
#ifndef CACHETHRU_SCAN_H
#define CACHETHRU_SCAN_H

#include "access/genam.h"
#include "access/relscan.h"
#include "executor/tuptable.h"

#include "catalog/analysis.h"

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

extern ScanPath scan_choose_path(Relation table, List *terms, List *key_types);
extern ScanPath scan_choose_anchor_path(Relation leaf, const Occurrence *table);
extern bool scan_try_lock(List *relids);
extern bool scan_open(RowScan *scan, const ScanPath *path, Snapshot snapshot);
extern void scan_seek(RowScan *scan, const Datum *values);
extern bool scan_next(RowScan *scan);
extern void scan_close(RowScan *scan);

#endif
