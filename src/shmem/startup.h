/*
 * startup.h
 *		Reserving shared memory, and attaching each module to its share.
 */
#ifndef CACHETHRU_STARTUP_H
#define CACHETHRU_STARTUP_H

extern void startup_reserve_memory(void);

#endif
