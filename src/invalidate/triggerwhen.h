/*
 * triggerwhen.h
 *		Noting a statement's rows without queueing trigger events.
 */
#ifndef CACHETHRU_TRIGGERWHEN_H
#define CACHETHRU_TRIGGERWHEN_H

#include "executor/execdesc.h"

extern void triggerwhen_install(const QueryDesc *query);

#endif
