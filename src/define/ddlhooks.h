/*
 * ddlhooks.h
 *		What users' DDL and transaction commands mean for caches.
 */
#ifndef CACHETHRU_DDLHOOKS_H
#define CACHETHRU_DDLHOOKS_H

#include "catalog/objectaccess.h"
#include "tcop/utility.h"

/* A utility command that is running. */
typedef struct Command
{
	uint64 first_change; /* from repair_before_statement() */
	bool may_change_columns;
	bool is_subcommand;
	List *marked; /* from twophase_list_marked() */
} Command;

extern void ddlhooks_note_access(ObjectAccessType access, Oid class, Oid object,
								 int column);
extern Command ddlhooks_begin_command(Node *statement,
									  ProcessUtilityContext context);
extern void ddlhooks_end_command(const Command *command);

#endif
