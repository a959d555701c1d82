# META.json follows version 1.0 of PGXN's meta spec, and all files that name the
# release agree.

use strict;
use warnings;

use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $meta = decode_json(slurp_file('META.json'));
my $semver = qr/(?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2}/;
my $term = qr{^[^\s[:cntrl:]/\\]{2,}$};
my $bound = qr/(?:(?:[<>]=?|[=!]=) *)?$semver/;

# The spec's rules for the fields that we use.  Each is a pattern, a list of one
# rule, or a map of rules; and "*" stands for any key that is a term.
my %rules = (
	name => $term,
	abstract => qr/\S/,
	description => qr/\S/,
	version => qr/^$semver$/,
	maintainer => qr/^\S.* <\S+@\S+>$/,
	license => qr/^postgresql$/,
	provides =>
	  { '*' => { file => qr/\S/, docfile => qr/\S/, version => qr/^$semver$/ } },
	prereqs =>
	  { runtime => { requires => { '*' => qr/^(?:0|$bound(?:, *$bound)*)$/ } } },
	tags => [qr{^[^[:cntrl:]/\\]{2,255}$}],
	'meta-spec' => { version => qr/^1\.0\.\d+$/ });

sub check {
	my ($value, $rule, $path) = @_;

	if (ref $rule eq 'ARRAY') {
		check($_, $rule->[0], $path) for @$value;
	}
	elsif (ref $rule ne 'HASH') {
		like($value, $rule, $path);
	}
	elsif ($rule->{'*'}) {
		check([ keys %$value ], [$term], "$path: key");
		check($value->{$_}, $rule->{'*'}, "$path/$_") for sort keys %$value;
	}
	else {
		is_deeply([ sort keys %$value ], [ sort keys %$rule ], "$path: fields");
		check($value->{$_}, $rule->{$_}, "$path/$_") for sort keys %$rule;
	}
	return;
}
check($meta, \%rules, 'META.json');

my $provided = $meta->{provides}{cachethru};
ok(-f $provided->{$_}, "the $_ exists") for qw(file docfile);

my ($version) = slurp_file('cachethru.control') =~ /^default_version = '(.*)'/m;
like($_, qr/^\Q$version\E\.\d+$/, 'the version in META.json')
  for $meta->{version}, $provided->{version};
like(slurp_file('debian/changelog'), qr/\Acachethru \(\Q$version\E[-.]/,
	'in debian/changelog');
like(slurp_file('CHANGELOG.md'), qr/^## \Q$version\E$/m, 'in CHANGELOG.md');

done_testing();
