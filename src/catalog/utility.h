/*
 * utility.h
 *		The hooks through which users' DDL and transaction commands are seen.
 */
#ifndef CACHETHRU_UTILITY_H
#define CACHETHRU_UTILITY_H

extern void utility_init(void);

#endif
