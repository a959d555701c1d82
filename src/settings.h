/*
 * settings.h
 *		The cachethru.* settings.  They are defined in cachethru.c.
 */
#ifndef CACHETHRU_SETTINGS_H
#define CACHETHRU_SETTINGS_H

/* An entry's history is one 64-bit word of 16-bit ticks. */
#define MAX_K 4

extern int cachethru_memory; /* kB */
extern int cachethru_max_entries;
extern int cachethru_k;
extern int cachethru_max_entry_size; /* bytes */
extern int cachethru_wait_timeout;	 /* ms */
extern int cachethru_stale_timeout;	 /* ms */
extern int cachethru_max_workers;
extern bool cachethru_enabled;

#endif
