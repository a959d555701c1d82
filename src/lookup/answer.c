/*
 * answer.c
 *		The rows of one key, in a backend's own memory.
 *
 * A key can have any number of rows.  Those beyond what an entry could hold go
 * to a temporary file.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "storage/buffile.h"
#include "utils/builtins.h"

#include "compat.h"
#include "lookup/answer.h"
#include "settings.h"

/* Less than this is not worth a file, however small entries have to be. */
#define MIN_BYTES_IN_MEMORY (1024 * 1024)

/* It goes with the answer's memory context, however that ends. */
typedef struct Spill
{
	BufFile *file;
	int64 next_index;
	StringInfoData row; /* the last that was read */
	MemoryContextCallback on_reset;
} Spill;

static void
close_spill(void *argument)
{
	BufFileClose(((Spill *) argument)->file);
}

static Spill *
create_spill(void)
{
	Spill *spill = palloc0(sizeof(Spill));

	initStringInfo(&spill->row);
	spill->file = BufFileCreateTemp(true);
	spill->on_reset =
		(MemoryContextCallback){.func = close_spill, .arg = spill};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &spill->on_reset);
	return spill;
}

static void
read_spilled_bytes(Spill *spill, int count)
{
	StringInfo row = &spill->row;

	enlargeStringInfo(row, count);
	if (BufFileRead(spill->file, row->data + row->len, count) != (Size) count)
		elog(ERROR, "could not read a row from a temporary file");
	row->len += count;
}

HeapTupleHeader
answer_read_spilled(Spill *spill, int64 index)
{
	Assert(index == 0 || index == spill->next_index);
	CHECK_FOR_INTERRUPTS();
	if (index == 0 && BufFileSeek(spill->file, 0, 0, SEEK_SET) != 0)
		elog(ERROR, "could not rewind a temporary file");
	spill->next_index = index + 1;

	resetStringInfo(&spill->row);
	read_spilled_bytes(spill, VARHDRSZ);
	read_spilled_bytes(spill, (int) VARSIZE(spill->row.data) - VARHDRSZ);
	return (HeapTupleHeader) spill->row.data;
}

static void
spill_row(Answer *answer, HeapTupleHeader row)
{
	if (!answer->spill)
		answer->spill = create_spill();
	BufFileWrite(answer->spill->file, row, HeapTupleHeaderGetDatumLength(row));
	answer->row_count++;
}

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
	HeapTupleHeader row;
	HeapTuple tuple;

	for (int i = 0; i < desc->natts; i++)
		nulls[i] = TupleDescAttr(desc, i)->attisdropped || nulls[i];
	tuple = heap_form_tuple(desc, values, nulls);
	row = (HeapTupleHeader) DatumGetPointer(HeapTupleGetDatum(tuple));

	if (likely(answer->loaded_bytes <=
			   (uint32) Max(cachethru_max_entry_size, MIN_BYTES_IN_MEMORY)))
	{
		answer->loaded_bytes += HeapTupleHeaderGetDatumLength(row);
		answer_add_row(answer, row);
		return;
	}
	spill_row(answer, row);
	if (row != tuple->t_data)
		pfree(row);
	heap_freetuple(tuple);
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
		pfree(json);
	}
	appendStringInfoChar(&array, ']');
	return cstring_to_text_with_len(array.data, array.len);
}
