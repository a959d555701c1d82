/*
 * flight.h
 *		Single flight: one backend loads a key while the others wait for it.
 */
#ifndef CACHETHRU_FLIGHT_H
#define CACHETHRU_FLIGHT_H

#include "datatype/timestamp.h"

/*
 * One backend's state while it loads a key or waits for another to.  Start with
 * all but the hash zero.
 */
typedef struct Flight
{
	uint64 hash;
	uint16 round;		/* how many times wait_timeout has passed */
	uint8 times_unheld; /* the lock was refused, yet had no holder */
	bool is_held;		/* we have the lock, and so are the loader */
	bool has_tried;
	uint64 earlier_failure; /* the last one before its first try */
	TimestampTz round_started;
	TimestampTz loader_blocked_since;
} Flight;

/* What a parallel worker tells its leader; see observer.c. */
typedef enum Report
{
	REPORT_UNFIT,
	REPORT_ROLE_USE
} Report;

#define REPORT_COUNT (REPORT_ROLE_USE + 1)

extern void flight_attach(bool create);
extern bool flight_is_unstorable(const Flight *flight);
extern void flight_mark_unstorable(const Flight *flight);
extern bool flight_try_begin(Flight *flight);
extern void flight_end(Flight *flight, bool can_be_stored);
extern void flight_fail(const Flight *flight);
extern bool flight_has_failed(const Flight *flight);
extern bool flight_wait(Flight *flight);

extern void flight_report_to_leader(Report report);
extern uint32 flight_count_reports(Report report);

#endif
