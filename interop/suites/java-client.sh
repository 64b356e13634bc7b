#!/usr/bin/env bash
# The RabbitMQ Java client's functional suite. It needs an empty vhost.
# shellcheck source=interop/suites/lib.sh
source "$(dirname "$0")/lib.sh"

package=com.rabbitmq.client.test.functional
folder=src/test/java/${package//.//}
classpath=classes:$(printf '/usr/share/java/%s.jar:' amqp-client junit4 hamcrest slf4j-{api,nop})
# These restart the broker or change the guest user.
omitted='.*[.]restartingExpiry|UserIDHeader.impersonatedUserId'

download() {
    debian_upstream rabbitmq-java-client
}

# ConnectionRecovery and Metrics need Awaitility, which Debian lacks. They and Policies also drive
# rabbitmqctl.
test_files() {
    grep -l '@Test\|extends .*\(Base\|RequeueOnClose\|TTLHandling\)' "$folder"/*.java |
        xargs grep -LE '^(public )?abstract class' |
        grep -vE '/(ConnectionRecovery|Metrics|Policies|BindingLifecycleBase|ClusteredTestBase)\.'
}

run() {
    local files file class
    mapfile -t files < <(test_files)
    mkdir -p classes
    javac -nowarn -d classes -cp "$classpath" -sourcepath src/test/java \
        "$(dirname "$0")/RunOne.java" "${files[@]}" >&2
    for file in "${files[@]}"; do
        class=$(basename "$file" .java)
        timeout 120 java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$classpath" \
            RunOne "$omitted" "$package.$class" || echo "FAIL $class exit status $?"
    done
}

"$1"
