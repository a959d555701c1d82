/*
 * nocalls.h
 *		Looking at users' objects without running their code.
 */
#ifndef CACHETHRU_NOCALLS_H
#define CACHETHRU_NOCALLS_H

#include "util/subxact.h"

/* What a step fails with if it would have run a function. */
#define ERRCODE_CALL_REFUSED ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED

extern void nocalls_check(Oid function);
extern ErrorData *nocalls_try(SubxactStep step, void *argument);

#endif
