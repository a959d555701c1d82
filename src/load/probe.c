/*
 * probe.c
 *		Loading keys straight from a table's index.
 *
 * Through a query, a miss would be far slower than having no cache.
 */
#include "postgres.h"

#include "access/table.h"

#include "analyze/rowkey.h"
#include "load/answer.h"
#include "load/probe.h"
#include "load/rowscan.h"
#include "util/compat.h"

/* Are the source's rows just what its own storage holds? */
static bool
is_plain_storage(const Analysis *analysis)
{
	for (int i = 0; i < analysis->source.row_desc->natts; i++)
	{
		if (compat_is_virtual(TupleDescAttr(analysis->source.row_desc, i)))
			return false;
	}
	return (analysis->source.relkind == RELKIND_RELATION ||
			analysis->source.relkind == RELKIND_MATVIEW) &&
		   !analysis->reads_foreign &&
		   list_length(((TableRef *) linitial(analysis->tables))->leaves) == 1;
}

static ScanPath
choose_path(const Analysis *analysis)
{
	Oid relid = analysis->source.relid;
	List *terms = NIL;
	List *types = NIL;
	Relation table;
	ScanPath path;

	if (analysis->refusal.message || !is_plain_storage(analysis))
		return (ScanPath){0};
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		terms = lappend(terms, rowkey_column_term(
								   relid, analysis->source.keys[part].attno));
		types = lappend(types, &analysis->source.keys[part].type);
	}
	table = table_open(relid, NoLock);
	path = rowscan_choose_path(table, terms, types);
	table_close(table, NoLock);
	return path.column_count == analysis->source.key_count ? path :
															 (ScanPath){0};
}

bool
probe_exists(Reader *reader)
{
	if (!reader->probe)
	{
		ScanPath path = choose_path(&reader->definition->analysis);

		reader->probe =
			MemoryContextAlloc(reader->definition->context, sizeof(path));
		*reader->probe = path;
	}
	return OidIsValid(reader->probe->index);
}

/* Returns false, having done nothing, if these keys take a query. */
bool
probe_load(const Request *request, List *lookups)
{
	RowScan scan;
	ListCell *cell;

	if (!request->verdict.is_permitted || !request->definition->is_valid ||
		!probe_exists(request->reader))
		return false;
	foreach(cell, lookups)
	{
		if (((Lookup *) lfirst(cell))->kind != KEY_ORDINARY)
			return false;
	}
	if (!rowscan_open(&scan, request->reader->probe, request->snapshot))
		return false;

	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		rowscan_seek(&scan, lookup->values);
		while (rowscan_next(&scan))
		{
			slot_getallattrs(scan.row);
			answer_add_values(&lookup->answer,
							  request->definition->analysis.source.row_desc,
							  scan.row->tts_values, scan.row->tts_isnull);
		}
	}
	rowscan_close(&scan);
	return true;
}
