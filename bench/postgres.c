/*
 * PostgreSQL's protocols.  $1 in a statement is the key, sent untyped and as
 * text, as drivers do; a batch is an array literal.
 */
#include <err.h>
#include <libpq-fe.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "protocol.h"

#define PARAMETER_SIZE (MAX_BATCH * KEY_SIZE + 2)

typedef struct Connection
{
	PGconn *pg;
	const char *const *statements;
	bool pipelined;
} Connection;

static const char *const statement_names[] = {"read", "write"};

static void
require(const Connection *connection, bool success)
{
	if (!success)
		errx(1, "%s", PQerrorMessage(connection->pg));
}

static void
expect_status(Connection *connection, PGresult *result, ExecStatusType status)
{
	require(connection, PQresultStatus(result) == status);
	PQclear(result);
}

static void *
connect_simple(int port, const char *const *statements, int depth)
{
	Connection *connection = calloc(1, sizeof(Connection));
	char options[80];

	snprintf(options, sizeof(options),
			 "host=127.0.0.1 port=%d user=bench dbname=postgres", port);
	connection->pg = PQconnectdb(options);
	connection->statements = statements;
	require(connection, PQstatus(connection->pg) == CONNECTION_OK);
	return connection;
}

static void *
connect_prepared(int port, const char *const *statements, int depth)
{
	Connection *connection = connect_simple(port, statements, depth);

	for (int i = READ; i <= WRITE && statements[i]; i++)
		expect_status(connection,
					  PQprepare(connection->pg, statement_names[i],
								statements[i], 0, NULL),
					  PGRES_COMMAND_OK);
	connection->pipelined = depth > 1;
	if (connection->pipelined)
		require(connection, PQenterPipelineMode(connection->pg));
	return connection;
}

static void
put_parameter(char *out, const int *keys, int nkeys)
{
	for (int i = 0; i < nkeys; i++)
	{
		if (nkeys > 1)
			*out++ = i == 0 ? '{' : ',';
		out = put_key(out, keys[i]);
	}
	strcpy(out, nkeys > 1 ? "}" : "");
}

static void
send_simple(void *arg, Statement statement, const int *keys, int nkeys)
{
	Connection *connection = arg;
	const char *text = connection->statements[statement];
	const char *marker = strstr(text, "$1");
	char parameter[PARAMETER_SIZE];
	char query[2 * PARAMETER_SIZE];

	if (!marker)
		errx(1, "no $1 in %s", text);
	put_parameter(parameter, keys, nkeys);
	snprintf(query, sizeof(query), "%.*s'%s'%s", (int) (marker - text), text,
			 parameter, marker + 2);
	require(connection, PQsendQuery(connection->pg, query));
}

static void
send_prepared(void *arg, Statement statement, const int *keys, int nkeys)
{
	Connection *connection = arg;
	char parameter[PARAMETER_SIZE];
	const char *values[] = {parameter};

	put_parameter(parameter, keys, nkeys);
	require(connection,
			PQsendQueryPrepared(connection->pg, statement_names[statement], 1,
								values, NULL, NULL, 0));
}

static void
print_rows(const PGresult *result, FILE *out)
{
	int nfields = PQnfields(result);

	for (int row = 0; row < PQntuples(result); row++)
		for (int field = 0; field < nfields; field++)
			fprintf(out, "%s%c", PQgetvalue(result, row, field),
					field + 1 < nfields ? ',' : '\n');
}

static void
receive(void *arg, int nrequests, FILE *out)
{
	Connection *connection = arg;

	if (connection->pipelined)
		require(connection, PQpipelineSync(connection->pg));
	for (int i = 0; i < nrequests; i++)
	{
		PGresult *result = PQgetResult(connection->pg);

		if (PQresultStatus(result) != PGRES_COMMAND_OK)
		{
			require(connection, PQresultStatus(result) == PGRES_TUPLES_OK);
			if (PQntuples(result) == 0 || PQgetisnull(result, 0, 0))
				errx(1, "no value from %s", connection->statements[READ]);
		}
		if (out)
			print_rows(result, out);
		PQclear(result);
		require(connection, PQgetResult(connection->pg) == NULL);
	}
	if (connection->pipelined)
		expect_status(connection, PQgetResult(connection->pg),
					  PGRES_PIPELINE_SYNC);
}

const Protocol simple_protocol = {"simple", connect_simple, send_simple,
								  receive};
const Protocol prepared_protocol = {"prepared", connect_prepared, send_prepared,
									receive};
