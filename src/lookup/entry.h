/*
 * entry.h
 *		Answers as the values of entries.
 */
#ifndef CACHETHRU_ENTRY_H
#define CACHETHRU_ENTRY_H

#include "lookup/lookup.h"

extern bool entry_read(const Request *request, Lookup *lookup,
					   const EntryRef *entry);
extern bool entry_write(const Request *request, Lookup *lookup,
						TimestampTz load_started);

#endif
