/*
 * builtins.h
 *		What the results of PostgreSQL's own functions depend on.
 */
#ifndef CACHETHRU_BUILTINS_H
#define CACHETHRU_BUILTINS_H

#include "catalog/pg_proc.h"

typedef enum Builtin
{
	BUILTIN_PURE,	/* its arguments and the usual settings */
	BUILTIN_ZONED,	/* and the time zone or date style */
	BUILTIN_PRINTS, /* and the text of its arguments' types */
	BUILTIN_PARSES, /* and the input functions of a row's fields */
	BUILTIN_ROLE,
	BUILTIN_SESSION_ROLE,
	BUILTIN_DATABASE_NAME,
	BUILTIN_SETTING,
	BUILTIN_ENCODING, /* the client's, and perhaps the catalogs */
	BUILTIN_TEMP_SCHEMA,
	BUILTIN_CLOCK,
	BUILTIN_VOLATILE, /* but the same for every role and session */
	BUILTIN_RUNS_SQL,
	BUILTIN_SESSION,	 /* the state of the session or its transaction */
	BUILTIN_SIDE_EFFECT, /* it changes something */
	BUILTIN_OTHER		 /* the catalogs or the server */
} Builtin;

extern Builtin builtin_classify(const FormData_pg_proc *function, Node *call);
extern bool builtin_path_has_datetimes(Node *path);
extern bool function_is_in_c(Oid function);

#endif
