CFLAGS = -O2
CPPFLAGS = -isystem /usr/include/postgresql
LDLIBS = -lpq -lhiredis -pthread

client: client.c postgres.c redis.c protocol.h
	$(CC) $(CFLAGS) $(CPPFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)
