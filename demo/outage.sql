-- For defences.sql: a rate is cached, its feed goes down, and it expires.

UPDATE feed SET is_up = 1;
SELECT cache_get('rates', 'EUR') \g /dev/null
UPDATE feed SET is_up = 0;
SELECT pg_sleep(1) \g /dev/null
SELECT read_in_outage();
