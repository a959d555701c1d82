/*
 * rowkey.h
 *		Hashing the key of a table's row.
 */
#ifndef CACHETHRU_ROWKEY_H
#define CACHETHRU_ROWKEY_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef struct RowKey RowKey;

typedef enum RowKeyResult
{
	ROWKEY_HASHED,
	ROWKEY_NULL,   /* in some part, so no lookup or join matches the row */
	ROWKEY_UNKNOWN /* an expression could not be evaluated */
} RowKeyResult;

extern Form_pg_attribute rowkey_stored_column(Relation table, const char *name);
extern char *rowkey_column_term(Oid relid, AttrNumber attno);
extern char *rowkey_expression_term(Oid relid, Node *expression);
extern bool rowkey_has_expression(List *terms);
extern RowKey *rowkey_compile(List *terms, Relation table);
extern RowKeyResult rowkey_hash(RowKey *key, TupleTableSlot *row,
								uint64 *hashes);

#endif
