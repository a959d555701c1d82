/*
 * The ceiling for any extension: a function that returns its first argument.
 * An alias of a built-in would not do, since each execution looks that up by
 * name, which costs more than a cache hit.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(empty);

Datum
empty(PG_FUNCTION_ARGS)
{
	return PG_GETARG_DATUM(0);
}
