/*
 * answer.h
 *		The rows of one key, in a backend's own memory.
 */
#ifndef CACHETHRU_ANSWER_H
#define CACHETHRU_ANSWER_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef struct Answer
{
	int64 row_count;
	HeapTupleHeader first_row; /* composite datums */
	List *later_rows;
	struct Spill *spill; /* any rows after those, if no entry could hold them */
	text *json;
	uint32 loaded_bytes;
	bool is_outdated; /* see latelocks.c */
} Answer;

extern void answer_add_row(Answer *answer, HeapTupleHeader row);
extern void answer_add_values(Answer *answer, TupleDesc desc, Datum *values,
							  bool *nulls);
extern HeapTupleHeader answer_read_spilled(struct Spill *spill, int64 index);
extern text *answer_row_json(HeapTupleHeader row);
extern text *answer_all_json(const Answer *answer);

/*
 * Read the rows in order, as often as need be.  One from the spill is good only
 * until the next call.
 */
static inline HeapTupleHeader
answer_row(const Answer *answer, int64 index)
{
	if (index == 0)
		return answer->first_row;
	if (index <= list_length(answer->later_rows))
		return list_nth(answer->later_rows, (int) index - 1);
	return answer_read_spilled(answer->spill,
							   index - 1 - list_length(answer->later_rows));
}

#endif
