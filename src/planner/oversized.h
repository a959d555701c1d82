/*
 * oversized.h
 *		The keys that this backend has lately found too large to store.
 */
#ifndef CACHETHRU_OVERSIZED_H
#define CACHETHRU_OVERSIZED_H

extern void oversized_note(uint64 key_hash);
extern bool oversized_any(void);
extern bool oversized_skip(uint64 key_hash);

#endif
