<?php
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;

[, $action, $host, $port, $queue] = $argv;
$bodies = array_slice($argv, 5);

// This client has no default account.
$connection = new AMQPStreamConnection($host, $port, 'guest', 'guest');
$channel = $connection->channel();
$channel->queue_declare($queue, durable: true, auto_delete: false);
if ($action === 'publish') {
    $channel->confirm_select();
    foreach ($bodies as $body) {
        $channel->basic_publish(new AMQPMessage($body, ['delivery_mode' => 2]), '', $queue);
    }
    $channel->wait_for_pending_acks();
} else {
    $left = (int) $bodies[0];
    $channel->basic_consume($queue, callback: function (AMQPMessage $message) use (&$left) {
        echo $message->body, "\n";
        $message->ack();
        $left--;
    });
    while ($left > 0) {
        $channel->wait();
    }
}
$channel->close();
$connection->close();
