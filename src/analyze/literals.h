/*
 * literals.h
 *		Analysis of constants that are kept as text, and parsed for each use.
 */
#ifndef CACHETHRU_LITERALS_H
#define CACHETHRU_LITERALS_H

#include "analyze/walker.h"

extern bool literals_visit(Walker *walker, Oid type, const char *text,
						   EffectiveRoles roles);

#endif
