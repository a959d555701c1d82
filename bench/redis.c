/*
 * Redis's protocol.  A statement is a command that takes the keys: GET, MGET.
 */
#include <err.h>
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <string.h>

#include "protocol.h"

typedef struct Connection
{
	redisContext *redis;
	const char *const *statements;
} Connection;

static void *
connect_redis(int port, const char *const *statements, int depth)
{
	Connection *connection = calloc(1, sizeof(Connection));

	connection->redis = redisConnect("127.0.0.1", port);
	connection->statements = statements;
	if (connection->redis->err)
		errx(1, "Redis: %s", connection->redis->errstr);
	return connection;
}

static char *
put_header(char *out, char type, int length)
{
	*out++ = type;
	return stpcpy(put_key(out, length), "\r\n");
}

static char *
put_argument(char *out, const char *argument)
{
	out = put_header(out, '$', (int) strlen(argument));
	return stpcpy(stpcpy(out, argument), "\r\n");
}

/* hiredis's own formatting would charge Redis a printf for each key. */
static void
send_redis(void *arg, Statement statement, const int *keys, int nkeys)
{
	Connection *connection = arg;
	char command[(MAX_BATCH + 2) * 2 * KEY_SIZE];
	char *end = put_header(command, '*', nkeys + 1);

	end = put_argument(end, connection->statements[statement]);
	for (int i = 0; i < nkeys; i++)
	{
		char key[KEY_SIZE];

		*put_key(key, keys[i]) = '\0';
		end = put_argument(end, key);
	}
	redisAppendFormattedCommand(connection->redis, command, end - command);
}

static void
take_reply(const redisReply *reply, FILE *out)
{
	if (reply->type == REDIS_REPLY_ARRAY)
		for (size_t i = 0; i < reply->elements; i++)
			take_reply(reply->element[i], out);
	else if (reply->type != REDIS_REPLY_STRING)
		errx(1, "Redis: %s", reply->str ? reply->str : "no value");
	else if (out)
		fprintf(out, "%s\n", reply->str);
}

static void
receive_redis(void *arg, int nrequests, FILE *out)
{
	Connection *connection = arg;

	for (int i = 0; i < nrequests; i++)
	{
		void *reply;

		if (redisGetReply(connection->redis, &reply) != REDIS_OK)
			errx(1, "Redis: %s", connection->redis->errstr);
		take_reply(reply, out);
		freeReplyObject(reply);
	}
}

const Protocol redis_protocol = {"redis", connect_redis, send_redis,
								 receive_redis};
