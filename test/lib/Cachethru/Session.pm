package Cachethru::Session;

# A psql that stays connected.  PostgreSQL's own helper for this differs from
# one version to the next.  An error does not end the session: it shows in the
# output as "ERROR:  <sqlstate>".

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;

my $END = '-- end of output --';

sub new {
	my ($class, $connection) = @_;
	my $self = bless { input => '', output => '' }, $class;

	$self->{timer} =
	  IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	$self->{psql} = IPC::Run::start(
		[ 'psql', '-XAtq', '--set=VERBOSITY=sqlstate', $connection ],
		'<', \$self->{input}, '>', \$self->{output}, '2>&1', $self->{timer});
	$self->{pid} = $self->run('SELECT pg_backend_pid()');
	return $self;
}

sub pid {
	my ($self) = @_;
	return $self->{pid};
}

# Sends statements, and does not wait for them.
sub start {
	my ($self, $statements) = @_;

	$self->{timer}->start;
	$self->{input} .= "$statements;\n\\echo '$END'\n";
	$self->{psql}->pump_nb while length $self->{input};
	return;
}

# Waits for what start() sent, and returns its output.
sub result {
	my ($self) = @_;

	$self->{timer}->start;
	$self->{psql}->pump until $self->{output} =~ /\Q$END\E\n/;
	(my $result, $self->{output}) = split /\n?\Q$END\E\n/, $self->{output}, 2;
	return $result;
}

sub run {
	my ($self, $statements) = @_;

	$self->start($statements);
	return $self->result;
}

sub quit {
	my ($self) = @_;

	$self->{timer}->start;
	$self->{psql}->finish;
	return;
}

1;
