# A replica that has left AMQP. The argument is its name in the group `amqp`.
use Mojo::Base -strict, -signatures;
use Mojo::IOLoop;
use Mojo::Pg;

my $name = shift // die "usage: $0 NAME\n";
my $pg = Mojo::Pg->new;
binmode STDOUT, ':utf8';
STDOUT->autoflush;

sub drain (@) {
    my $db = $pg->db;
    while ($db->query(
        q{select pgque.next_batch('jobs', 'amqp', ?, interval '30 seconds')}, $name)->array->[0])
    {
        my $jobs = $db->query(q{
            select pgque_amqp.body_text(m) as body, m.batch_id
            from pgque.receive_coop('jobs', 'amqp', ?, 2147483647) m}, $name)->hashes;
        next unless @$jobs;
        my $transaction = $db->begin;    # the job's own writes commit with its ack
        say $_->{body} for @$jobs;
        $db->query('select pgque.ack(?)', $jobs->[0]{batch_id});
        $transaction->commit;
    }
}

$pg->db->query(q{select pgque.subscribe_subconsumer('jobs', 'amqp', ?)}, $name);
$pg->pubsub->listen(pgque_jobs => \&drain);
Mojo::IOLoop->recurring(5 => \&drain);    # no notification announces a dead worker's batch
drain();
Mojo::IOLoop->start;
