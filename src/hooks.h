/*
 * hooks.h
 *		Where PostgreSQL calls the extension.
 */
#ifndef CACHETHRU_HOOKS_H
#define CACHETHRU_HOOKS_H

extern void hooks_install(void);
extern void xactend_register(void);

#endif
