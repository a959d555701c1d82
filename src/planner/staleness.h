/*
 * staleness.h
 *		Where a TTL cache may answer a plain SELECT with old rows.
 */
#ifndef CACHETHRU_STALENESS_H
#define CACHETHRU_STALENESS_H

extern bool staleness_is_accepted(void);
extern void staleness_init(void);

#endif
