/*
 * triggerwhen.h
 *		Noting a statement's rows as it writes them, past the trigger queue.
 */
#ifndef CACHETHRU_TRIGGERWHEN_H
#define CACHETHRU_TRIGGERWHEN_H

extern void triggerwhen_init(void);

#endif
