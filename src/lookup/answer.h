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
	text *json;
} Answer;

extern void answer_add_row(Answer *answer, HeapTupleHeader row);
extern void answer_add_values(Answer *answer, TupleDesc desc, Datum *values,
							  bool *nulls);
extern text *answer_row_json(HeapTupleHeader row);
extern text *answer_all_json(const Answer *answer);

static inline HeapTupleHeader
answer_row(const Answer *answer, int64 index)
{
	return index == 0 ? answer->first_row :
						list_nth(answer->later_rows, (int) index - 1);
}

#endif
