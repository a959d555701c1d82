/*
 * inert.h
 *		Looking at users' objects without running their code.
 */
#ifndef CACHETHRU_INERT_H
#define CACHETHRU_INERT_H

#include "catalog/attempt.h"

/* What a step fails with if it would have run a function. */
#define ERRCODE_NOT_INERT ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED

extern void inert_init(void);
extern ErrorData *inert_attempt(AttemptStep step, void *argument);

#endif
