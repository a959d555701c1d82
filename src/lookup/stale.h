/*
 * stale.h
 *		Waiting for the reload of an entry that stale_if_error may serve.
 */
#ifndef CACHETHRU_STALE_H
#define CACHETHRU_STALE_H

#include "lookup/request.h"

extern List *stale_await_reloads(const Request *request, List *lookups);

#endif
