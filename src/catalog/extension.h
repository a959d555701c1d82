/*
 * extension.h
 *		Finding the extension's own SQL objects.
 */
#ifndef CACHETHRU_EXTENSION_H
#define CACHETHRU_EXTENSION_H

#define EXTENSION_NAME "cachethru"
#define INTERNAL_SCHEMA "cachethru"

extern Oid extension_oid(void);
extern Oid extension_function(const char *name, const Oid *types, int count);

#endif
