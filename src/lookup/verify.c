/*
 * verify.c
 *		Comparing a cache's entries with its source.
 *
 * It looks at each entry just as a lookup would, but counts nothing, stores
 * nothing and leaves the eviction order alone.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "load/answer.h"
#include "load/loader.h"
#include "lookup/bypass.h"
#include "lookup/entry.h"
#include "lookup/key.h"
#include "lookup/miss.h"
#include "lookup/verify.h"

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(strVal(lfirst(a)), strVal(lfirst(b)));
}

/*
 * As text and sorted, since the order of rows and their compression may vary.
 */
static List *
comparable_rows(const Answer *answer)
{
	List *rows = NIL;

	for (int64 i = 0; i < answer->row_count; i++)
		rows = lappend(
			rows, makeString(OidOutputFunctionCall(
					  F_RECORD_OUT, PointerGetDatum(answer_row(answer, i)))));
	list_sort(rows, compare_strings);
	return rows;
}

static bool
answers_agree(const Answer *cached, const Answer *actual)
{
	if (cached->row_count != actual->row_count)
		return false;
	if (cached->first_row)
		return equal(comparable_rows(cached), comparable_rows(actual));
	return cached->row_count == 0 ||
		   strcmp(text_to_cstring(cached->json),
				  text_to_cstring(answer_row_json(actual->first_row))) == 0;
}

/* Read an entry that the caller could be served, in the form that it has. */
static bool
read_servable(Request *request, const StoreKey *key, Lookup *lookup)
{
	EntryRef entry;

	if (!key_decode(request, key, lookup) ||
		!store_find(&lookup->key, &entry) ||
		entry_check(request, lookup, &entry) != ENTRY_VALID)
		return false;
	request->form = entry.header.rows_size > 0 ? FORM_ROWS : FORM_JSON;
	return entry_read(request, lookup, &entry);
}

void
verify_entries(Reader *reader, DifferenceCallback report, void *argument)
{
	MemoryContext key_context;
	Request request;
	ListCell *cell;

	request_begin(&request, reader, FORM_JSON, PURPOSE_SERVE);
	if (request.verdict.bypass)
	{
		ereport(NOTICE, (errmsg("no entry can be served: %s",
								bypass_describe(request.verdict.bypass,
												request.definition))));
		return;
	}

	/*
	 * Plan anew: a kept plan that was wrong would agree with the entries that
	 * it loaded.
	 */
	loader_forget_plans(&reader->loader);

	key_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru verify", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, store_list_keys(reader->cache))
	{
		MemoryContext caller = MemoryContextSwitchTo(key_context);
		Lookup cached = {0};

		CHECK_FOR_INTERRUPTS();
		if (read_servable(&request, lfirst(cell), &cached))
		{
			Lookup actual = {.values = cached.values};

			request.form = FORM_ROWS;
			miss_read_source(&request, list_make1(&actual));
			if (!actual.answer.is_outdated &&
				!answers_agree(&cached.answer, &actual.answer))
				report(&cached, &actual.answer, argument);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(key_context);
	}
	MemoryContextDelete(key_context);
}
