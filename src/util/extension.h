/*
 * extension.h
 *		Finding the extension's own SQL objects.
 */
#ifndef CACHETHRU_EXTENSION_H
#define CACHETHRU_EXTENSION_H

#define EXTENSION_NAME "cachethru"
#define INTERNAL_SCHEMA "cachethru"
#define TRIGGER_FUNCTION "note_write"

/* One of our functions, and where it was last found.  Keep it static. */
typedef struct OwnFunction
{
	const char *name;
	int argument_count;
	Oid argument_types[3];
	Oid oid;
	uint64 found_at; /* catalog_changes->all at the time */
} OwnFunction;

extern Oid extension_oid(void);
extern Oid extension_function(OwnFunction *function);
extern Oid extension_trigger_function(void);

#endif
