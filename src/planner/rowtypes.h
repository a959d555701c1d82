/*
 * rowtypes.h
 *		Tying a statement to a source that it names by its row type.
 */
#ifndef CACHETHRU_ROWTYPES_H
#define CACHETHRU_ROWTYPES_H

#include "parser/parse_node.h"

#include "analyze/analysis.h"

extern bool rowtypes_tie(ParseState *state, Query *query);
extern void rowtypes_require_layout(const Analysis *analysis,
									TupleDesc expected);

#endif
