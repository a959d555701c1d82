/*
 * arguments.h
 *		The source and key arguments that the SQL functions share.
 */
#ifndef CACHETHRU_ARGUMENTS_H
#define CACHETHRU_ARGUMENTS_H

#include "utils/arrayaccess.h"

#include "lookup/key.h"
#include "util/compat.h"

/* What one place in a query remembers between its calls, in fn_extra. */
typedef struct CallSite
{
	/* Valid while these match xact_state and the reader. */
	uint64 epoch;
	uint64 verdict_number;
	Reader *reader;
	KeyInput *only_input; /* if there is one key argument, once it is known */

	text *source_name; /* if given by a name that can change between calls */
	bool is_outdated;  /* the snapshot predates DDL; see latelocks.c */
} CallSite;

/* A walk over the elements of an array argument, which may be NULL. */
typedef struct Elements
{
	int count;
	int next;
	Oid type;
	array_iter position;
	int16 length;
	bool by_value;
	char alignment;
} Elements;

extern CallSite *arguments_open_site(FunctionCallInfo fcinfo, Form form);
extern Oid arguments_relation(FunctionCallInfo fcinfo);
extern void arguments_key(FunctionCallInfo fcinfo, Reader *reader,
						  Lookup *lookup);
extern Elements arguments_key_array(FunctionCallInfo fcinfo,
									const Reader *reader);
extern Lookup *arguments_next_keys(Elements *keys, Reader *reader, int count);
extern void arguments_require_owner(Oid relid);

static inline bool
arguments_name_is_same(const CallSite *site, FunctionCallInfo fcinfo)
{
	text *name = PG_ARGISNULL(0) ? NULL : PG_GETARG_TEXT_PP(0);

	return name &&
		   VARSIZE_ANY_EXHDR(name) == VARSIZE_ANY_EXHDR(site->source_name) &&
		   memcmp(VARDATA_ANY(name), VARDATA_ANY(site->source_name),
				  VARSIZE_ANY_EXHDR(name)) == 0;
}

/*
 * The call site, with a current reader for the first argument: a name for JSON,
 * and a row type for rows.  PL/pgSQL keeps fn_extra across snapshots and roles,
 * so it is checked on every call.
 */
static inline CallSite *
arguments_site(FunctionCallInfo fcinfo, Form form)
{
	CallSite *site = fcinfo->flinfo->fn_extra;

	if (likely(site && site->epoch == xact_state->epoch &&
			   site->verdict_number == site->reader->verdict_number &&
			   reader_is_current(site->reader) &&
			   (!site->source_name || arguments_name_is_same(site, fcinfo))))
		return site;
	return arguments_open_site(fcinfo, form);
}

#endif
