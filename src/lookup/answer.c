/*
 * answer.c
 *		The rows of one key, in a backend's own memory.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "compat.h"
#include "lookup/answer.h"

void
answer_add_row(Answer *answer, HeapTupleHeader row)
{
	if (answer->row_count++ == 0)
		answer->first_row = row;
	else
		answer->later_rows = lappend(answer->later_rows, row);
}

/* The row stands alone: no TOAST pointer, and nothing of a dropped column. */
void
answer_add_values(Answer *answer, TupleDesc desc, Datum *values, bool *nulls)
{
	HeapTuple tuple;

	for (int i = 0; i < desc->natts; i++)
		nulls[i] = TupleDescAttr(desc, i)->attisdropped || nulls[i];
	tuple = heap_form_tuple(desc, values, nulls);
	answer_add_row(answer, DatumGetHeapTupleHeader(HeapTupleGetDatum(tuple)));
}

text *
answer_row_json(HeapTupleHeader row)
{
	return DatumGetTextP(
		DirectFunctionCall1(row_to_json, PointerGetDatum(row)));
}

/* For display: NULL for no row, an object for one, and an array for several. */
text *
answer_all_json(const Answer *answer)
{
	StringInfoData array;

	if (answer->row_count <= 1)
		return answer->json || answer->row_count == 0 ?
				   answer->json :
				   answer_row_json(answer->first_row);

	initStringInfo(&array);
	for (int64 i = 0; i < answer->row_count; i++)
	{
		text *json = answer_row_json(answer_row(answer, i));

		appendStringInfoChar(&array, i == 0 ? '[' : ',');
		appendBinaryStringInfo(&array, VARDATA(json), VARSIZE(json) - VARHDRSZ);
	}
	appendStringInfoChar(&array, ']');
	return cstring_to_text_with_len(array.data, array.len);
}
