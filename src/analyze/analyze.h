/*
 * analyze.h
 *		Finds everything that a source's results depend on.
 */
#ifndef CACHETHRU_ANALYZE_H
#define CACHETHRU_ANALYZE_H

#include "analyze/analysis.h"

extern void analyze_source(Analysis *analysis, Source source);

#endif
