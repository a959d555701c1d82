/*
 * sqlbody.h
 *		Analysis of the body of a function that is written in SQL.
 */
#ifndef CACHETHRU_SQLBODY_H
#define CACHETHRU_SQLBODY_H

#include "analyze/functions.h"

extern void sqlbody_visit(const Call *call);

#endif
