/*
 * verify.h
 *		Comparing a cache's entries with its source.
 */
#ifndef CACHETHRU_VERIFY_H
#define CACHETHRU_VERIFY_H

#include "lookup/request.h"

typedef void (*DifferenceCallback)(const Lookup *cached, const Answer *actual,
								   void *argument);

extern void verify_entries(Reader *reader, DifferenceCallback report,
						   void *argument);

#endif
