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
#include "storage/fd.h"
#include "utils/builtins.h"

#include "load/answer.h"
#include "settings.h"
#include "util/compat.h"

/* Less than this is not worth a file, however small entries have to be. */
#define MIN_BYTES_IN_MEMORY (1024 * 1024)

/* The file is written and read in pieces of about this size. */
#define SPILL_PIECE (64 * 1024)

/*
 * A temporary file of rows, closed with the answer's memory context.  A BufFile
 * would write as it is closed, and so could fail again while a transaction
 * aborts.
 */
typedef struct Spill
{
	File file;
	off_t size;
	StringInfoData unwritten; /* the rows that follow those in the file */

	int64 next_index;
	off_t read_offset;
	StringInfoData piece; /* read from the file, up to read_offset */
	StringInfoData row;	  /* the last that was returned */
	MemoryContextCallback on_reset;
} Spill;

static void
close_spill(void *argument)
{
	FileClose(((Spill *) argument)->file);
}

static Spill *
create_spill(void)
{
	Spill *spill = palloc0(sizeof(Spill));

	initStringInfo(&spill->unwritten);
	initStringInfo(&spill->piece);
	initStringInfo(&spill->row);
	enlargeStringInfo(&spill->piece, SPILL_PIECE);
	spill->file = OpenTemporaryFile(true);
	spill->on_reset =
		(MemoryContextCallback){.func = close_spill, .arg = spill};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &spill->on_reset);
	return spill;
}

static void
write_piece(Spill *spill)
{
	StringInfo piece = &spill->unwritten;

	if (piece->len > 0 &&
		FileWrite(spill->file, piece->data, piece->len, spill->size,
				  WAIT_EVENT_BUFFILE_WRITE) != piece->len)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not write to file \"%s\": %m",
							   FilePathName(spill->file))));
	spill->size += piece->len;
	resetStringInfo(piece);
}

static void
read_piece(Spill *spill)
{
	StringInfo piece = &spill->piece;

	piece->cursor = 0;
	piece->len = (int) FileRead(spill->file, piece->data, SPILL_PIECE,
								spill->read_offset, WAIT_EVENT_BUFFILE_READ);
	if (piece->len <= 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not read file \"%s\": %m",
							   FilePathName(spill->file))));
	spill->read_offset += piece->len;
}

static void
read_into_row(Spill *spill, int length)
{
	StringInfo piece = &spill->piece;

	while (spill->row.len < length)
	{
		int count;

		if (piece->cursor == piece->len)
			read_piece(spill);
		count = Min(length - spill->row.len, piece->len - piece->cursor);
		appendBinaryStringInfo(&spill->row, piece->data + piece->cursor, count);
		piece->cursor += count;
	}
}

HeapTupleHeader
answer_read_spilled(Spill *spill, int64 index)
{
	Assert(index == 0 || index == spill->next_index);
	CHECK_FOR_INTERRUPTS();
	if (index == 0)
	{
		write_piece(spill);
		resetStringInfo(&spill->piece);
		spill->read_offset = 0;
	}
	spill->next_index = index + 1;

	resetStringInfo(&spill->row);
	read_into_row(spill, VARHDRSZ);
	read_into_row(spill, (int) VARSIZE(spill->row.data));
	return (HeapTupleHeader) spill->row.data;
}

static void
spill_row(Answer *answer, HeapTupleHeader row)
{
	if (!answer->spill)
		answer->spill = create_spill();
	appendBinaryStringInfo(&answer->spill->unwritten, (char *) row,
						   (int) HeapTupleHeaderGetDatumLength(row));
	if (answer->spill->unwritten.len >= SPILL_PIECE)
		write_piece(answer->spill);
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
