/*
 * repair.h
 *		Keeping definitions and triggers in step with users' DDL.
 */
#ifndef CACHETHRU_REPAIR_H
#define CACHETHRU_REPAIR_H

typedef enum Change
{
	CHANGE_COLUMN, /* of a table, perhaps its name or type */
	CHANGE_NEW_COLUMN,
	CHANGE_RELATION, /* created, or perhaps given another name or owner */
	CHANGE_VIEW,	 /* replaced */
	CHANGE_FUNCTION, /* replaced */
	CHANGE_FUNCTION_PROPERTY,
	CHANGE_TRIGGER /* enabled or disabled */
} Change;

extern void repair_note_change(Change change, Oid object);
extern void repair_note_drop(Oid relid);
extern void repair_prune_later(const char *cache_name);
extern uint64 repair_before_statement(void);
extern void repair_after_statement(uint64 start, bool may_change_columns);
extern void repair_before_commit(void);
extern void repair_end_subtransaction(SubTransactionId since);

#endif
