# Books each message of the queue `orders` exactly once.
use Mojo::Base -strict, -signatures;
use AnyEvent;
use FindBin;
use Mojo::Pg;
use lib $FindBin::Bin;
use Blocking qw(call open_channel);

my $pg = Mojo::Pg->new;
my ($client, $channel) = open_channel();
call($channel, 'qos', prefetch_count => 10);
call($channel, 'consume', queue => 'orders', no_ack => 0, on_consume => sub ($message) {
    my $db = $pg->db;
    my $transaction = $db->begin;
    $db->insert('booking', {body => $message->{body}->payload})
        if $db->query('select pgque_amqp.ack(?)', $message->{header}->headers->{'x-pgque-receipt'})->array->[0];
    $transaction->commit;
    $channel->ack(delivery_tag => $message->{deliver}->method_frame->delivery_tag);
});
AnyEvent->condvar->recv;
