/*
 * attempt.h
 *		Running a step in a subtransaction, so that it may fail or be undone.
 */
#ifndef CACHETHRU_ATTEMPT_H
#define CACHETHRU_ATTEMPT_H

/* Returns whether to keep its changes and locks. */
typedef bool (*AttemptStep)(void *argument);

extern ErrorData *attempt(AttemptStep step, void *argument);

#endif
