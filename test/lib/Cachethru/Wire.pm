package Cachethru::Wire;

# Just enough of the extended query protocol to name a portal, which libpq
# cannot.  Each method returns the first column of the rows and any error's
# SQLSTATE, joined by spaces.

use strict;
use warnings;

use IO::Socket::UNIX;

my $PROTOCOL_3 = 3 << 16;

sub new {
	my ($class, $node) = @_;
	my $path   = $node->host . '/.s.PGSQL.' . $node->port;
	my $socket = IO::Socket::UNIX->new(Peer => $path) or die "$path: $!\n";
	my $self   = bless { socket => $socket }, $class;
	my $user   = $node->safe_psql('postgres', 'SELECT current_user');

	$self->exchange('', pack 'N (Z*)5', $PROTOCOL_3, user => $user, database => 'postgres', '');
	return $self;
}

sub receive {
	my ($self, $length) = @_;
	read($self->{socket}, my $bytes, $length) == $length or die "the server has gone\n";
	return $bytes;
}

# Sends pairs of a type and a body, and reads until the server is ready again.
sub exchange {
	my ($self, @messages) = @_;
	my @output;

	while (my ($type, $body) = splice @messages, 0, 2) {
		$self->{socket}->print($type, pack('N', 4 + length $body), $body);
	}
	while (1) {
		my ($type, $length) = unpack 'a N', $self->receive(5);
		my $body = $self->receive($length - 4);

		last if $type eq 'Z';
		push @output, unpack 'x2 N/a', $body if $type eq 'D';
		push @output, $body =~ /\0C(\w{5})\0/ if $type eq 'E';
	}
	return "@output";
}

sub query {
	my ($self, $text) = @_;
	return $self->exchange(Q => "$text\0");
}

sub prepare {
	my ($self, $name, $text) = @_;
	return $self->exchange(P => pack('Z* Z* n', $name, $text, 0), S => '');
}

# Binds a prepared statement's one parameter, and fetches up to $count rows.
sub open_portal {
	my ($self, $portal, $name, $value, $count) = @_;
	return $self->exchange(
		B => pack('Z* Z* n n N/a n', $portal, $name, 0, 1, $value, 0),
		E => pack('Z* N', $portal, $count),
		S => '');
}

1;
