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
probe_exists(Loader *loader)
{
	if (!loader->probe)
	{
		ScanPath path = choose_path(&loader->definition->analysis);

		loader->probe =
			MemoryContextAlloc(loader->definition->context, sizeof(path));
		*loader->probe = path;
	}
	return OidIsValid(loader->probe->index);
}

/* Returns false, having done nothing, if these keys take a query. */
bool
probe_load(const Load *load, List *keys)
{
	RowScan scan;
	ListCell *cell;

	if (!load->is_permitted || !load->loader->definition->is_valid ||
		!probe_exists(load->loader))
		return false;
	foreach(cell, keys)
	{
		if (((LoadKey *) lfirst(cell))->kind != KEY_ORDINARY)
			return false;
	}
	if (!rowscan_open(&scan, load->loader->probe, load->snapshot))
		return false;

	foreach(cell, keys)
	{
		LoadKey *key = lfirst(cell);

		rowscan_seek(&scan, key->values);
		while (rowscan_next(&scan))
		{
			slot_getallattrs(scan.row);
			answer_add_values(
				key->answer, load->loader->definition->analysis.source.row_desc,
				scan.row->tts_values, scan.row->tts_isnull);
		}
	}
	rowscan_close(&scan);
	return true;
}
