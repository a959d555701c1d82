PG_CONFIG ?= pg_config
CFLAGS = -O2

all: client empty.so

client: client.c postgres.c redis.c protocol.h
	$(CC) $(CFLAGS) -isystem /usr/include/postgresql -o $@ $(filter %.c,$^) \
		-lpq -lhiredis -lm -pthread

empty.so: empty.c
	$(CC) $(CFLAGS) -D_GNU_SOURCE -isystem $(shell $(PG_CONFIG) --includedir-server) \
		-shared -fPIC -o $@ $<
