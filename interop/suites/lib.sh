# shellcheck shell=bash
# Sourced by each suite's script, which is called as `NAME.sh STEP` in a folder of its own:
#
#   download   fetches the tests into the folder, which is empty and is kept on success
#   run        builds them and runs them against guest@127.0.0.1:5672. Prints one line for each test,
#              "PASS|FAIL|SKIP name", and everything else to standard error
#
# Use run.py, which gives `run` a network in which that address is the chosen broker.
set -euo pipefail

# debian_upstream SOURCE-PACKAGE: unpacks the upstream tarball, without Debian's patches. It works
# on a private copy of the machine's apt sources, so it needs no rights and changes nothing.
debian_upstream() {
    local apt=$PWD/.apt file
    mkdir -p "$apt"/{parts,lists/partial,cache}
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ ! -f $file ]] ||
            sed '/^deb-src /d; s/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" \
                >"$apt/parts/${file##*/}"
    done
    local options=(-qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$apt/parts"
        -o "Dir::State::lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o Acquire::Retries=3)
    # Only the upstream tarball matters, and tar fails without it.
    timeout 120 apt-get "${options[@]}" update || true
    (cd "$apt" && timeout 120 apt-get "${options[@]}" source --download-only --only-source "$1") ||
        true
    tar -xf "$apt/$1"_*.orig.tar.?z --strip-components=1
    rm -r "$apt"
}

# run_tap FILE...: runs Perl tests, with a result for each top-level assertion. A file that dies,
# hangs or breaks its plan adds a failure of its own.
run_tap() {
    local file status
    for file; do
        status=0
        timeout 120 perl "$file" >output.tap || status=$?
        cat output.tap >&2
        awk -v file="$file" '/^1\.\.0/ || /^ok.*# *(skip|SKIP)/ { print "SKIP", file, $0; next }
            /^ok/ { print "PASS", file, $0 } /^not ok/ { print "FAIL", file, $0 }' output.tap
        ((status == 0)) || echo "FAIL $file exit status $status"
    done
}
