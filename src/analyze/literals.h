/*
 * literals.h
 *		Analysis of constants that are kept as text, and parsed for each use.
 */
#ifndef CACHETHRU_LITERALS_H
#define CACHETHRU_LITERALS_H

#include "analyze/analysis.h"

extern bool literals_visit(Analysis *analysis, Oid type, const char *text,
						   Actor actor);

#endif
