/*
 * privileges.h
 *		May the caller see all that the source returns?
 */
#ifndef CACHETHRU_PRIVILEGES_H
#define CACHETHRU_PRIVILEGES_H

#include "nodes/parsenodes.h"

#include "define/definition.h"
#include "util/reasons.h"

/* The last check, which holds for that role until a catalog changes. */
typedef struct PrivilegeMemo
{
	Oid role;
	uint64 changes;
	bool are_held;
} PrivilegeMemo;

extern BypassReason privileges_check(const Definition *definition,
									 PrivilegeMemo *memo);
extern RangeTblEntry *privileges_make_entry(Oid relid);
extern void privileges_add_entry(const RelationUse *use, List **range_table,
								 List **permissions);

#endif
