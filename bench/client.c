/*
 * One load generator for every server, so that none gains from its harness.
 *
 *   client protocol=NAME port=N read=STATEMENT keys=N [name=value ...]
 *
 * Requests are for uniformly random keys from 1 to "keys".
 *
 *   skewed         if 1, key k is requested in proportion to about 1/k
 *   clients        connections, each with a thread
 *   batch          keys in a request
 *   depth          requests sent before their replies are read
 *   write          a statement that replaces write_percent of the reads
 *   seconds        length of the measurement, which follows a warm-up
 *   sample         in place of measuring, print the values that this many
 *                  reads return; their keys are the same in every run
 *
 * Prints the measured requests a second, and the keys read, warm-up included.
 */
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "protocol.h"

#define MAX_CLIENTS 200

/*
 * Lets new backends fill their catalog caches, map shared memory and settle on
 * a plan.  The warm-up lasts until every client has had both.
 */
#define WARM_UP_SECONDS 0.2
#define WARM_UP_ROUND_TRIPS 10

/* Aligned, so that no two threads write to one cache line. */
typedef struct Client
{
	_Alignas(64) pthread_t thread;
	void *connection;
	unsigned short random[3];
	atomic_long requests;
	long keys_read;
} Client;

static char **arguments;
static const Protocol *protocol;
static const char *statements[2];
static int key_range, skewed, batch, depth, write_percent;
static Client clients[MAX_CLIENTS];
static atomic_bool stopping;

static const char *
option(const char *name, const char *fallback)
{
	size_t length = strlen(name);

	for (char **argument = arguments; *argument; argument++)
		if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
			return *argument + length + 1;
	return fallback;
}

static int
int_option(const char *name, const char *fallback, int min, int max)
{
	long value = strtol(option(name, fallback), NULL, 10);

	if (value < min || value > max)
		errx(1, "%s must be between %d and %d", name, min, max);
	return (int) value;
}

static const Protocol *
find_protocol(const char *name)
{
	const Protocol *all[] = {&prepared_protocol, &simple_protocol,
							 &redis_protocol};

	for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)
		if (strcmp(all[i]->name, name) == 0)
			return all[i];
	errx(1, "unknown protocol \"%s\"", name);
}

static void
connect_client(Client *client)
{
	client->connection =
		protocol->connect(int_option("port", "0", 1, 65535), statements, depth);
}

static int
random_key(Client *client)
{
	if (skewed)
		return (int) pow(key_range + 1, erand48(client->random));
	return (int) (nrand48(client->random) % key_range) + 1;
}

static void
round_trip(Client *client, FILE *out)
{
	for (int request = 0; request < depth; request++)
	{
		bool write = nrand48(client->random) % 100 < write_percent;
		int keys[MAX_BATCH];

		for (int i = 0; i < batch; i++)
			keys[i] = random_key(client);
		protocol->send(client->connection, write ? WRITE : READ, keys, batch);
		client->keys_read += write ? 0 : batch;
	}
	protocol->receive(client->connection, depth, out);
	client->requests += depth;
}

static void *
run_client(void *client)
{
	while (!stopping)
		round_trip(client, NULL);
	return NULL;
}

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Returns the requests a second over the next period. */
static double
observe(int nclients, double seconds)
{
	double start = now();
	long requests = 0;

	for (int i = 0; i < nclients; i++)
		requests -= clients[i].requests;
	usleep((useconds_t) (seconds * 1e6));
	for (int i = 0; i < nclients; i++)
		requests += clients[i].requests;
	return requests / (now() - start);
}

static void
measure(int nclients, double seconds)
{
	long keys_read = 0;
	double rate;

	for (int i = 0; i < nclients; i++)
	{
		clients[i].random[1] = (unsigned short) getpid();
		clients[i].random[2] = (unsigned short) i;
		connect_client(&clients[i]);
	}
	for (int i = 0; i < nclients; i++)
		if (pthread_create(&clients[i].thread, NULL, run_client, &clients[i]))
			errx(1, "could not start a thread");
	observe(nclients, WARM_UP_SECONDS);
	for (int i = 0; i < nclients; i++)
		while (clients[i].requests < WARM_UP_ROUND_TRIPS * depth)
			usleep(1000);
	do
		rate = observe(nclients, seconds);
	while (rate == 0);
	stopping = true;
	for (int i = 0; i < nclients; i++)
	{
		pthread_join(clients[i].thread, NULL);
		keys_read += clients[i].keys_read;
	}
	printf("%f %ld\n", rate, keys_read);
}

static void
print_sample(int nrequests)
{
	write_percent = 0;
	connect_client(&clients[0]);
	while (clients[0].requests < nrequests)
		round_trip(&clients[0], stdout);
}

int
main(int argc, char **argv)
{
	arguments = argv;
	protocol = find_protocol(option("protocol", ""));
	statements[READ] = option("read", "");
	statements[WRITE] = option("write", NULL);
	key_range = int_option("keys", "0", 1, 1000000000);
	skewed = int_option("skewed", "0", 0, 1);
	batch = int_option("batch", "1", 1, MAX_BATCH);
	depth = int_option("depth", "1", 1, 1000);
	write_percent =
		statements[WRITE] ? int_option("write_percent", "100", 0, 100) : 0;

	if (option("sample", NULL))
		print_sample(int_option("sample", "", 1, 1000000));
	else
		measure(int_option("clients", "1", 1, MAX_CLIENTS),
				strtod(option("seconds", "1"), NULL));
	return 0;
}
