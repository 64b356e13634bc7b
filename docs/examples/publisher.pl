# Declares the topology, and publishes each argument as a confirmed order.
use v5.32;
use warnings;
use AnyEvent;
use FindBin;
use lib $FindBin::Bin;
use Blocking qw(call open_channel);

my ($client, $channel) = open_channel();
call($channel, 'declare_exchange', exchange => 'orders', type => 'topic', durable => 1);
my %modes = (notifications => 'sql-only', jobs => 'shared');
for my $queue (sort keys %modes) {
    call($channel, 'declare_queue',
        queue => $queue, durable => 1, arguments => {'x-pgque-mode' => $modes{$queue}});
    call($channel, 'bind_queue', queue => $queue, exchange => 'orders', routing_key => 'order.#');
}

call($channel, 'confirm');
for my $body (@ARGV) {
    my $confirmed = AnyEvent->condvar;
    $channel->publish(
        exchange => 'orders', routing_key => 'order.created', body => $body,
        on_ack  => sub { $confirmed->send },
        on_nack => sub { $confirmed->croak("not stored: $body") });
    $confirmed->recv;
}
call($client, 'close');
