/*
 * flight.h
 *		Single flight: one backend loads a key while the others wait for it.
 */
#ifndef CACHETHRU_FLIGHT_H
#define CACHETHRU_FLIGHT_H

#include "datatype/timestamp.h"

/* One backend's attempt on one key.  Start with all but the hash zero. */
typedef struct Flight
{
	uint64 hash;
	uint16 round; /* how many times wait_timeout has passed */
	uint8 times_unheld;
	bool is_held;
	TimestampTz round_started;
	TimestampTz loader_blocked_since;
} Flight;

extern void flight_attach(bool create);
extern bool flight_is_futile(const Flight *flight);
extern bool flight_try_begin(Flight *flight);
extern void flight_end(Flight *flight, bool can_be_stored);
extern bool flight_wait(Flight *flight);

#endif
