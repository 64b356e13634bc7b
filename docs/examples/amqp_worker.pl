# A replica that still speaks AMQP. Nothing in it knows that the queue is shared.
use v5.32;
use warnings;
use AnyEvent;
use FindBin;
use lib $FindBin::Bin;
use Blocking qw(call open_channel);

STDOUT->autoflush;
my ($client, $channel) = open_channel();
call($channel, 'qos', prefetch_count => 1);
call($channel, 'consume', queue => 'jobs', no_ack => 0, on_consume => sub {
    my ($message) = @_;
    say $message->{body}->payload;
    $channel->ack(delivery_tag => $message->{deliver}->method_frame->delivery_tag);
});
AnyEvent->condvar->recv;
