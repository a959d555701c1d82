/*
 * hit.h
 *		Answering a key without its source.
 */
#ifndef CACHETHRU_HIT_H
#define CACHETHRU_HIT_H

#include "lookup/request.h"

extern void hit_prepare(const Request *request, Lookup *lookup);
extern bool hit_find(const Request *request, Lookup *lookup);

#endif
