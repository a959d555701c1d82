/*
 * key.h
 *		Keys: from a caller's values to a column's type, and on to bytes.
 */
#ifndef CACHETHRU_KEY_H
#define CACHETHRU_KEY_H

#include "lookup/request.h"

/* reasons.c states this number. */
#define MAX_KEY_BYTES 4096

/* How to take one key column from values of one type. */
typedef struct KeyInput KeyInput;

extern KeyInput *key_input(Reader *reader, int part, Oid type);
extern void key_begin(Lookup *lookup, int key_count);
extern void key_set(Lookup *lookup, KeyInput *input, Datum value, bool isnull);

extern void key_move(Lookup *to, const Lookup *from);

extern void key_hash(const Definition *definition, Lookup *lookup);
extern bool key_encode(const Request *request, Lookup *lookup);
extern bool key_decode(const Request *request, const StoreKey *key,
					   Lookup *lookup);

#endif
