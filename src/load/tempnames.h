/*
 * tempnames.h
 *		A digest of the names of the session's temporary relations.
 */
#ifndef CACHETHRU_TEMPNAMES_H
#define CACHETHRU_TEMPNAMES_H

extern uint64 tempnames_digest(void);

#endif
