use strict;
use warnings;
use AnyEvent;
use AnyEvent::RabbitMQ;

my ($action, $host, $port, $queue, @bodies) = @ARGV;
my $client = AnyEvent::RabbitMQ->new->load_xml_spec;

# Calls a method and waits for its on_success.
sub call {
    my ($object, $method, @arguments) = @_;
    my $done = AnyEvent->condvar;
    $object->$method(@arguments,
        on_success => sub { $done->send(@_) },
        on_failure => sub { $done->croak("$method failed: @_") });
    return scalar $done->recv;
}

# This client has no default account.
call($client, 'connect', host => $host, port => $port, user => 'guest', pass => 'guest', vhost => '/');
my $channel = call($client, 'open_channel');
call($channel, 'declare_queue', queue => $queue, durable => 1);

if ($action eq 'publish') {
    $channel->publish(exchange => '', routing_key => $queue, body => $_) for @bodies;
}
else {
    my ($left, $done) = ($bodies[0], AnyEvent->condvar);
    call($channel, 'consume', queue => $queue, no_ack => 0, on_consume => sub {
        my ($message) = @_;
        print $message->{body}->payload, "\n";
        $channel->ack(delivery_tag => $message->{deliver}->method_frame->delivery_tag);
        $done->send unless --$left;
    });
    $done->recv;
}
call($client, 'close');
