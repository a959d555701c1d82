# Autovacuum drops no entry, although it changes the catalogs.

use strict;
use warnings;

use Cachethru       qw(sql wait_until);
use Cachethru::Shop qw(start_shop works);
use Test::More;

my $node = start_shop('autovacuum', 'autovacuum_naptime = 1s');

# Dead rows at the end of each table, so that there are pages to cut off.
sql($node, <<'SQL');
CALL open_shop(bloom => false);
INSERT INTO cities SELECT generate_series(1000, 2000);
INSERT INTO users SELECT generate_series(1000, 2000);
INSERT INTO orders SELECT generate_series(110, 199);
DELETE FROM cities WHERE city IS NULL;
DELETE FROM users WHERE name IS NULL;
DELETE FROM orders WHERE total IS NULL;
SELECT health();
ALTER SYSTEM SET autovacuum = on;
SELECT pg_reload_conf();
SQL
wait_until($node, <<'SQL');
SELECT count(*) = 3 FROM pg_stat_user_tables WHERE autovacuum_count > 0 AND autoanalyze_count > 0
SQL
is(sql($node, 'SELECT dropped()'), 'nothing', 'every entry still hits');
works($node, 'and later writes are noticed');

done_testing();
