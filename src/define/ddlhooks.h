/*
 * ddlhooks.h
 *		The hooks through which users' DDL and transaction commands are seen.
 */
#ifndef CACHETHRU_DDLHOOKS_H
#define CACHETHRU_DDLHOOKS_H

extern void ddlhooks_init(void);

#endif
