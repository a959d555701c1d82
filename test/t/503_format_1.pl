# A dump that version 1.0 wrote works under its install script, and after every
# update script.

use strict;
use warnings;

use Cachethru qw(start_node sql lookup);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('format');

sql($node, q{DROP EXTENSION cachethru; CREATE EXTENSION cachethru VERSION '1.0'});
sql($node, slurp_file('test/lib/format_1.sql'));

# Each watch: a lookup, a write that it must notice, the value after that, and a
# write that it must not notice.
my @watches = (
	[   'a table', q{'users', 1},
		q{UPDATE users SET name = 'Ann' WHERE id = 1},
		'{"id":1,"email":"Ada@x","name":"Ann"}',
		q{UPDATE users SET name = 'Bo' WHERE id = 2}
	],
	[   'key', q{'post_page', 10},
		q{UPDATE posts SET title = 'new' WHERE id = 10},
		'{"id":10,"title":"new","name":"Ann","banner":"hi"}',
		q{UPDATE posts SET title = 'new' WHERE id = 20}
	],
	[   'join', q{'post_page', 10},
		q{UPDATE users SET name = 'Amy' WHERE id = 1},
		'{"id":10,"title":"new","name":"Amy","banner":"hi"}',
		q{UPDATE users SET name = 'Bel' WHERE id = 2}
	],
	[   'all', q{'post_page', 10},
		q{UPDATE site SET banner = 'bye'},
		'{"id":10,"title":"new","name":"Amy","banner":"bye"}',
		q{UPDATE users SET email = 'ADA@x' WHERE id = 1}
	],
	[   'an expression, in a renamed view', q{'sign_in', 'ada@x'},
		q{UPDATE users SET name = 'Ava' WHERE id = 1},
		'{"email":"ada@x","name":"Ava"}',
		q{UPDATE users SET name = 'Bia' WHERE id = 2}
	],
	[   'part of a key', q{'score', 10, '2024-01-01'},
		q{UPDATE posts SET title = 'last' WHERE id = 10},
		'{"day":"2024-01-01","post_id":10,"title":"last","sum":3}',
		q{INSERT INTO votes VALUES (10, '2024-01-02', 1)}
	]);

sub works {
	my ($title) = @_;

	is(sql($node, <<'SQL'), <<'ROWS' =~ s/\n\z//r, "$title: options");
SELECT source, key, consistency, ttl, negative_ttl, jitter, hot_ttl, stale_if_error,
	refresh_every, bloom, admit_after, vary_by, trust_immutable, transparent, state
FROM cache_definitions ORDER BY source::text
SQL
headcount||ttl|01:00:00|00:01:00|0.1|02:00:00|03:00:00|00:30:00|f|1|app.tenant|f|f|active
post_page|id|exact||00:01:00|0.1||||f|1||t|t|active
score|post_id, day|exact||00:01:00|0.1||||f|1||f|f|active
sign_in|email|exact||00:01:00|0.1||||f|2||f|f|active
users|id|exact|01:00:00|00:00:05|0.25||||f|1||f|f|active
ROWS

	sql($node, <<'SQL');
TRUNCATE users, posts, votes, site;
INSERT INTO users VALUES (1, 'Ada@x', 'Ada'), (2, 'Bea@x', 'Bea');
INSERT INTO posts VALUES (10, 1, 'old'), (20, 2, 'old');
INSERT INTO votes VALUES (10, '2024-01-01', 3);
INSERT INTO site VALUES ('hi');
SQL
	for (@watches) {
		my ($name, $key, $write, $value, $unrelated) = @$_;
		my $load = "SELECT cache_get($key);" x 2;    # for admit_after

		sql($node, "$load $write");
		is(lookup($node, $key), "miss|$value", "$title: $name: a write shows");
		sql($node, "$load $unrelated");
		is(lookup($node, $key), "hit|$value", "$title: $name: another does not");
	}
	return;
}

works('version 1.0');
sql($node, 'ALTER EXTENSION cachethru UPDATE');
works('updated');

done_testing();
