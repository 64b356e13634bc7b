# AnyEvent::RabbitMQ's calls, made one after another.
package Blocking;
use v5.32;
use warnings;
use AnyEvent;
use AnyEvent::RabbitMQ;
use Exporter 'import';
our @EXPORT_OK = qw(call open_channel);

sub call {
    my ($object, $method, @arguments) = @_;
    my $done = AnyEvent->condvar;
    $object->$method(@arguments,
        on_success => sub { $done->send(@_) },
        on_failure => sub { $done->croak("$method failed: @_") });
    return scalar $done->recv;
}

sub open_channel {
    my $client = AnyEvent::RabbitMQ->new->load_xml_spec;
    call($client, 'connect', host => $ENV{AMQP_HOST} // '127.0.0.1', port => $ENV{AMQP_PORT} // 5672,
        user => 'guest', pass => 'guest', vhost => '/');
    return ($client, call($client, 'open_channel'));
}

1;
