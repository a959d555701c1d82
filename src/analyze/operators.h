/*
 * operators.h
 *		Analysis of the functions that compare, sort and hash for a source.
 */
#ifndef CACHETHRU_OPERATORS_H
#define CACHETHRU_OPERATORS_H

#include "analyze/walker.h"

extern void operators_visit(Walker *walker, Oid opno, Node *call,
							EffectiveRoles roles);
extern void operators_visit_type(Walker *walker, Oid type,
								 EffectiveRoles roles);

#endif
