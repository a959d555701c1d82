/*
 * writes.h
 *		The row trigger: from a written row to the words that it affects.
 */
#ifndef CACHETHRU_WRITES_H
#define CACHETHRU_WRITES_H

#include "commands/trigger.h"

extern void writes_note(const TriggerData *event, FmgrInfo *caller);

#endif
