#!/usr/bin/env bash
# amqplib's test files that talk to a broker.
# shellcheck source=interop/suites/lib.sh
source "$(dirname "$0")/lib.sh"

version=0.10.9 # the tarballs of later releases have no tests
omitted=('Connect API ipv6' 'Connect API Connection refused') # they dial other addresses

download() {
    tar -xzf "$(timeout 120 npm pack --silent "amqplib@$version")" --strip-components=1
    timeout 240 npm install --ignore-scripts --no-audit --no-fund
}

run() {
    rm -f report.json
    URL=amqp://127.0.0.1:5672 timeout 300 node_modules/.bin/mocha --check-leaks --ui tdd --exit \
        --timeout 20000 --invert --grep "^($(IFS='|' && echo "${omitted[*]}"))\$" \
        --reporter json --reporter-option output=report.json \
        test/channel_api.js test/callback_api.js test/connect.js >&2 || true
    node -e 'const { passes, failures, pending } = require("./report.json");
        for (const test of passes) console.log("PASS", test.fullTitle);
        for (const test of pending) console.log("SKIP", test.fullTitle);
        for (const test of failures) {
            console.log("FAIL", test.fullTitle);
            console.error("===", test.fullTitle, test.err.stack);
        }'
    printf 'SKIP %s\n' "${omitted[@]}"
}

"$1"
