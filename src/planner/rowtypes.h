/*
 * rowtypes.h
 *		Tying a statement to a source that it names by its row type.
 */
#ifndef CACHETHRU_ROWTYPES_H
#define CACHETHRU_ROWTYPES_H

#include "analyze/analysis.h"

extern void rowtypes_init(void);
extern void rowtypes_require_layout(const Analysis *analysis,
									TupleDesc expected);

#endif
