use Mojo::Base -strict;
use Mojo::IOLoop;
use Mojo::RabbitMQ::Client;

my ($action, $host, $port, $queue, @bodies) = @ARGV;
my $client = Mojo::RabbitMQ::Client->new(url => "amqp://guest:guest\@$host:$port/");
my $channel = Mojo::RabbitMQ::Client::Channel->new;
my $consumer;

sub fail { warn "failed: @_\n"; exit 1 }

sub declare {
    my ($then) = @_;
    my $declare = $channel->declare_queue(queue => $queue, durable => 1);
    $declare->on(success => $then);
    $declare->deliver;
}

# The reply to a declare shows that the server has read all that came before it.
sub finish { declare(sub { Mojo::IOLoop->stop }) }

sub publish {
    $channel->publish(exchange => '', routing_key => $queue, body => $_)->deliver for @bodies;
    finish();
}

# With the client's default, no_ack: after an ack it mistakes the next reply for an answer to that.
sub consume {
    my $left = $bodies[0];
    $consumer = $channel->consume(queue => $queue);
    $consumer->on(message => sub {
        my (undef, $message) = @_;
        say $message->{body}->payload;
        finish() unless --$left;
    });
    $consumer->deliver;
}

$client->catch(\&fail);
$channel->catch(\&fail);
$channel->on(open => sub { declare($action eq 'publish' ? \&publish : \&consume) });
$client->on(open => sub { $client->open_channel($channel) });
$client->connect;
Mojo::IOLoop->start;
