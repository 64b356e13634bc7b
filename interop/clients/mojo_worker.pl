# The commands of test_perl.py, with Mojo::RabbitMQ::Client. It has no confirms, so `publish`
# reports only returns.
use Mojo::Base -strict;
use JSON::PP;
use Mojo::IOLoop;
use Mojo::RabbitMQ::Client;

my ($host, $port, $command, @arguments) = @ARGV;
my $client = Mojo::RabbitMQ::Client->new(url => "amqp://guest:guest\@$host:$port/");
my $channel = Mojo::RabbitMQ::Client::Channel->new;
my $consumer;

sub fail   { warn "failed: @_\n"; exit 1 }
sub stop   { Mojo::IOLoop->stop }
sub report { say encode_json({@_}) }

# Any reply shows that the server has read all that came before.
sub ask {
    my ($then) = @_;
    my $qos = $channel->qos(prefetch_count => 1);
    $qos->on(success => $then);
    $qos->deliver;
}

sub publish {
    my ($exchange, $key, $headers, @bodies) = @_;
    for my $body (@bodies) {
        my $publish = $channel->publish(exchange => $exchange, routing_key => $key, body => $body,
            mandatory => 1, header => {headers => decode_json($headers)});
        $publish->on(reject => sub { report(body => $_[1]{body}->payload, outcome => 'return') });
        $publish->deliver;
    }
    ask(\&stop);
}

# The client waits for an answer to an ack or a reject, and hands it the next reply as an error.
sub settle {
    my ($verdict, @tag) = @_;
    my $method = $verdict eq 'ack' ? $channel->ack(@tag)
                                   : $channel->reject(@tag, requeue => 0 + ($verdict eq 'requeue'));
    $method->on($_ => \&stop) for qw(success error);
    $method->deliver;
}

sub consume {
    my ($queue, @verdicts) = @_;
    $consumer = $channel->consume(queue => $queue, no_ack => 0);
    $consumer->on(message => sub {
        my (undef, $message) = @_;
        my $verdict = shift @verdicts or return;
        my $deliver = $message->{deliver}->method_frame;
        report(body => $message->{body}->payload, redelivered => 0 + $deliver->redelivered,
            headers => $message->{header}->headers // {});
        settle($verdict, delivery_tag => $deliver->delivery_tag);
        ask(\&stop) unless @verdicts;
    });
    ask(sub { $consumer->deliver });
}

my %commands = (publish => \&publish, consume => \&consume);
$client->catch(\&fail);
$channel->catch(\&fail);
$channel->on(open => sub { $commands{$command}->(@arguments) });
$client->on(open => sub { $client->open_channel($channel) });
$client->connect;
Mojo::IOLoop->start;
