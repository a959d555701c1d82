/*
 * worth.c
 *		How much a key holds, which decides whether a hit beats a plan.
 *
 * A hit copies all of a key's rows.  For a few that is quicker than any plan.
 * For thousands, an index that serves "ORDER BY ... LIMIT 10" can be quicker.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "lookup/query.h"
#include "transparent/transparent.h"

/* Copying and filtering this much takes about as long as one index probe. */
#define SMALL_ENTRY_BYTES 2048

/* Pinning a page that is in memory takes as long as handling this many rows. */
#define ROWS_PER_PAGE_VISIT 3

/* By what the cache holds, or while it is empty by what the planner expects. */
KeyEstimate
transparent_estimate(Reader *reader)
{
	uint16 number = reader->cache.number;
	bool is_counted = reader->cache.generation != 0;
	int64 entries = is_counted ? registry_read(number, COUNTER_ENTRIES) : 0;
	int64 oversized = is_counted ? registry_read(number, COUNTER_OVERSIZED) : 0;
	double row_bytes;
	double bytes;

	if (reader->row_width == 0)
		reader->row_width =
			(int) SizeofHeapTupleHeader +
			get_relation_data_width(reader->definition->relid, NULL);
	row_bytes = reader->row_width;
	if (entries > 0)
		bytes =
			(double) registry_read(number, COUNTER_BYTES) / (double) entries;
	else
		bytes = query_expected_rows(&reader->definition->analysis) * row_bytes;

	/* One key that is too large to store would be read whole each time. */
	return (KeyEstimate){
		.rows = clamp_row_est(bytes / row_bytes),
		.is_small = bytes <= SMALL_ENTRY_BYTES && oversized == 0,
		.is_storable = is_counted &&
					   oversized * 10 <= registry_read(number, COUNTER_MISSES)};
}

/* A little under what reading the same rows from a table's pages costs. */
Cost
transparent_cost(double rows)
{
	return rows * cpu_tuple_cost;
}

/* What the statement costs with no cache, at its best: all pages in memory. */
Cost
transparent_ordinary_cost(Query *query, const char *text,
						  ParamListInfo parameters)
{
	double sequential = seq_page_cost;
	double random = random_page_cost;
	Cost volatile cost = 0;

	PG_TRY();
	{
		seq_page_cost = random_page_cost = ROWS_PER_PAGE_VISIT * cpu_tuple_cost;
		cost = standard_planner(copyObject(query), text, 0, parameters)
				   ->planTree->total_cost;
	}
	PG_FINALLY();
	{
		seq_page_cost = sequential;
		random_page_cost = random;
	}
	PG_END_TRY();
	return cost;
}
