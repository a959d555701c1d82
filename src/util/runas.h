/*
 * runas.h
 *		Acting as another role for a while.
 */
#ifndef CACHETHRU_RUNAS_H
#define CACHETHRU_RUNAS_H

/* What to go back to.  After an error, the abort does that. */
typedef struct SavedRole
{
	Oid role;
	int security;
	int settings_level;
} SavedRole;

extern Oid relation_owner(Oid relid);
extern SavedRole runas_begin(Oid role, int security);
extern void runas_end(SavedRole previous);

#endif
