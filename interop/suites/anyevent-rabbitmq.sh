#!/usr/bin/env bash
# AnyEvent::RabbitMQ's xt/ tests.
# shellcheck source=interop/suites/lib.sh
source "$(dirname "$0")/lib.sh"

download() {
    debian_upstream libanyevent-rabbitmq-perl
}

run() {
    run_tap xt/04_anyevent.t xt/05_multi_channel.t xt/06_close.t
}

"$1"
