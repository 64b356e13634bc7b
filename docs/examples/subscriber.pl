# Sees every notification, whoever else subscribes. The argument is this subscriber's name.
use Mojo::Base -strict, -signatures;
use Mojo::IOLoop;
use Mojo::Pg;

my $name = shift // die "usage: $0 NAME\n";
my $pg = Mojo::Pg->new;    # from PGHOST, PGDATABASE and the like
binmode STDOUT, ':utf8';
STDOUT->autoflush;

# A batch may be empty, so next_batch says when there are no more. ack finishes the whole batch, so
# receive must return all of it.
sub drain (@) {
    my $db = $pg->db;
    while (my $batch = $db->query(q{select pgque.next_batch('notifications', ?)}, $name)->array->[0]) {
        my $events = $db->query(q{
            select e.routing_key, e.body_text
            from pgque.receive('notifications', ?, 2147483647) m,
                 pgque_amqp.decode_event(m.type, m.payload, m.extra1) e}, $name)->hashes;
        say "$_->{routing_key} $_->{body_text}" for @$events;
        $db->query('select pgque.ack(?)', $batch) if @$events;
    }
}

$pg->db->query(q{select pgque.subscribe('notifications', ?)}, $name);
$pg->pubsub->listen(pgque_notifications => \&drain);
$pg->pubsub->on(reconnect => \&drain);
drain();
Mojo::IOLoop->start;
