/*
 * subxact.h
 *		Running a step in a subtransaction, so that it may fail or be undone.
 */
#ifndef CACHETHRU_SUBXACT_H
#define CACHETHRU_SUBXACT_H

/* Returns whether to keep its changes and locks. */
typedef bool (*SubxactStep)(void *argument);

extern ErrorData *subxact_try(SubxactStep step, void *argument);
extern bool error_is_own_cancel(MemoryContext context);

#endif
