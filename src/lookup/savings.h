/*
 * savings.h
 *		How much time a cache has saved, net of what it has cost.
 */
#ifndef CACHETHRU_SAVINGS_H
#define CACHETHRU_SAVINGS_H

#include "nodes/pg_list.h"

extern void savings_count_load(int64 *counts, List *lookups, int64 elapsed);
extern double savings_estimate(uint16 number);

#endif
