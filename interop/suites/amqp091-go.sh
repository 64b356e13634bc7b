#!/usr/bin/env bash
# amqp091-go's tests that need a broker.
# shellcheck source=interop/suites/lib.sh
source "$(dirname "$0")/lib.sh"

package=github.com/rabbitmq/amqp091-go
export GOPATH=/usr/share/gocode GO111MODULE=off GOCACHE=$PWD/cache CGO_ENABLED=0
export AMQP_URL=amqp://guest:guest@127.0.0.1:5672/

# Debian's binary package has the tests.
download() {
    ls "$GOPATH/src/$package/integration_test.go"
}

test_names() {
    sed -n 's/^func \(Test[A-Za-z0-9_]*\)(t .*/\1/p' \
        "$GOPATH/src/$package"/{integration,connection}_test.go
    echo ExampleConnection_reconnect
}

# One process for each test, so that a panic, a hang or a leaked goroutine fails only that test.
# Some tests log from a goroutine that may outlive them, which panics on any broker: only that is
# tried again.
run_one() {
    for _ in 1 2 3 4 5; do
        timeout 190 ./suite -test.v -test.timeout 180s -test.run "^$1\$" >output 2>&1 && return
        grep -q '^--- PASS' output && grep -q '^panic: Log in goroutine after' output || return
    done
    return 1
}

run() {
    go test -c -vet=off -tags integration -o suite "$package" >&2
    local name
    for name in $(test_names); do
        if ! run_one "$name"; then
            echo "FAIL $name"
            cat output >&2
        elif grep -q '^--- PASS' output; then
            echo "PASS $name"
        else
            echo "SKIP $name"
        fi
    done
}

"$1"
