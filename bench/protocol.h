/*
 * What the load generator needs of a server.  Every function exits on an error
 * or a reply without a value, so that no figure counts failed requests.
 */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stdio.h>

#define MAX_BATCH 1000

typedef enum Statement
{
	READ,
	WRITE
} Statement;

typedef struct Protocol
{
	const char *name;

	/* Connects on loopback.  statements[WRITE] may be NULL. */
	void *(*connect)(int port, const char *const *statements, int depth);

	/* Queues one request. */
	void (*send)(void *connection, Statement statement, const int *keys,
				 int nkeys);

	/* Awaits the queued requests; prints their values unless out is NULL. */
	void (*receive)(void *connection, int nrequests, FILE *out);
} Protocol;

extern const Protocol prepared_protocol;
extern const Protocol simple_protocol;
extern const Protocol redis_protocol;

/* Writes a key in decimal, unterminated, and returns the end. */
static inline char *
put_key(char *out, int key)
{
	if (key >= 10)
		out = put_key(out, key / 10);
	*out = (char) ('0' + key % 10);
	return out + 1;
}

/* Room for what put_key writes, and a separator. */
#define KEY_SIZE 11

#endif
