#!/bin/sh
set -eu
action=$1 host=$2 port=$3 queue=$4
shift 4

amqp-declare-queue --server="$host" --port="$port" --queue="$queue" --durable >/dev/null
if [ "$action" = publish ]; then
    for body in "$@"; do
        amqp-publish --server="$host" --port="$port" --routing-key="$queue" --persistent --body="$body"
    done
else
    amqp-consume --server="$host" --port="$port" --queue="$queue" --count="$1" -- sh -c 'cat; echo'
fi
