/*
 * dependencies.h
 *		From the tables that an exact cache reads to what it must watch there.
 */
#ifndef CACHETHRU_DEPENDENCIES_H
#define CACHETHRU_DEPENDENCIES_H

#include "analyze/analysis.h"

extern void dependencies_derive(Analysis *analysis);

#endif
