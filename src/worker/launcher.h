/*
 * launcher.h
 *		The process that starts a short-lived worker for each job.
 */
#ifndef CACHETHRU_LAUNCHER_H
#define CACHETHRU_LAUNCHER_H

extern void launcher_register(void);
extern PGDLLEXPORT void cachethru_launcher_main(Datum argument);

#endif
