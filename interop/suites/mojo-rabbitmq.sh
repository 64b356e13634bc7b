#!/usr/bin/env bash
# Mojo::RabbitMQ::Client's only test that talks to a broker. It dies on any broker after six
# assertions, through a fault of its own.
# shellcheck source=interop/suites/lib.sh
source "$(dirname "$0")/lib.sh"

download() {
    debian_upstream libmojo-rabbitmq-client-perl
}

run() {
    unset MOJO_RABBITMQ_URL
    TEST_RMQ=1 run_tap t/publisher.t
}

"$1"
