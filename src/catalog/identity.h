/*
 * identity.h
 *		Acting as another role for a while.
 */
#ifndef CACHETHRU_IDENTITY_H
#define CACHETHRU_IDENTITY_H

#include "catalog/label.h"

/* What to go back to.  After an error, the abort does that. */
typedef struct Identity
{
	Oid role;
	int security;
	int settings_level;
} Identity;

extern Oid identity_owner(Oid relid);
extern Identity identity_assume(Oid role, int security);
extern Identity identity_assume_owner(const Label *label);
extern void identity_restore(Identity previous);

#endif
