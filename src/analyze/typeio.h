/*
 * typeio.h
 *		Analysis of conversions between values and text, JSON or XML.
 */
#ifndef CACHETHRU_TYPEIO_H
#define CACHETHRU_TYPEIO_H

#include "analyze/walker.h"

extern void typeio_visit_output(Walker *walker, Oid type);
extern void typeio_visit_input(Walker *walker, Oid type, EffectiveRoles roles);
extern void typeio_visit_checks(Walker *walker, Oid type, EffectiveRoles roles);

#endif
