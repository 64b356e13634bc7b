# The commands of test_perl.py, with AnyEvent::RabbitMQ.
use strict;
use warnings;
use AnyEvent;
use AnyEvent::RabbitMQ;
use JSON::PP;

my ($host, $port, $command, @arguments) = @ARGV;
my $client = AnyEvent::RabbitMQ->new->load_xml_spec;

# Calls a method and waits for its on_success.
sub call {
    my ($object, $method, @fields) = @_;
    my $done = AnyEvent->condvar;
    $object->$method(@fields,
        on_success => sub { $done->send(@_) },
        on_failure => sub { $done->croak("$method failed: @_") });
    return scalar $done->recv;
}

sub report { print encode_json({@_}), "\n" }

sub publish {
    my ($channel, $exchange, $key, $headers, @bodies) = @_;
    call($channel, 'confirm');
    my $done = AnyEvent->condvar;
    for my $body (@bodies) {
        my $returned;    # a return comes before its ack
        my $finish = sub { report(body => $body, outcome => shift); $done->end };
        $done->begin;
        $channel->publish(exchange => $exchange, routing_key => $key, body => $body, mandatory => 1,
            header => {headers => decode_json($headers)},
            on_return => sub { $returned = 1 },
            on_ack => sub { $finish->($returned ? 'return' : 'ack') },
            on_nack => sub { $finish->('nack') });
    }
    $done->recv;
}

sub consume {
    my ($channel, $queue, @verdicts) = @_;
    my $done = AnyEvent->condvar;
    call($channel, 'qos', prefetch_count => 1);
    call($channel, 'consume', queue => $queue, no_ack => 0, on_consume => sub {
        my ($message) = @_;
        my $verdict = shift @verdicts or return;
        my $deliver = $message->{deliver}->method_frame;
        my @tag = (delivery_tag => $deliver->delivery_tag);
        report(body => $message->{body}->payload, redelivered => 0 + $deliver->redelivered,
            headers => $message->{header}->headers // {});
        $verdict eq 'ack' ? $channel->ack(@tag) : $channel->reject(@tag, requeue => 0 + ($verdict eq 'requeue'));
        $done->send unless @verdicts;
    });
    $done->recv;
}

call($client, 'connect', host => $host, port => $port, user => 'guest', pass => 'guest', vhost => '/');
my %commands = (publish => \&publish, consume => \&consume);
$commands{$command}->(call($client, 'open_channel'), @arguments);
call($client, 'close');
