# shellcheck shell=bash
# Shared by the scripts beside it. Progress goes to standard error, so that standard output is
# that of the program being run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() {
    printf '%s: %s\n' "$(basename "$0")" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the packages of the named lists in scripts/packages/.
listed_packages() {
    local list
    for list; do
        sed -e '/^#/d' -e '/^$/d' "$root/scripts/packages/$list.txt"
    done
}

missing_packages() {
    local installed
    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
    local package
    for package; do
        grep -qxF "installed $package" <<<"$installed" || echo "$package"
    done
}

# Debian's PostgreSQL package makes a system cluster, which we neither use nor need. The locale is
# set because that step fails on one that the machine lacks, as is common over ssh.
apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
        apt-get -q -o DPkg::Lock::Timeout=300 "$@")
    ((EUID == 0)) || command=(sudo "${command[@]}")
    "${command[@]}" >&2 </dev/null
}

# Installs those of the given packages that are missing, and needs no rights when none is.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get; assuming that the equivalents of scripts/packages/ are installed"
        return
    fi
    local missing
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    apt_get update || say "apt-get update failed; trying the package lists at hand"
    apt_get install --yes --no-remove --no-install-recommends "${missing[@]}" ||
        die "cannot install the packages; as root, run: apt-get install ${missing[*]}"
}

# Node is often installed from elsewhere, and Debian's packages would conflict with it.
install_node() {
    command -v node >/dev/null || install_packages nodejs
    command -v npm >/dev/null || install_packages npm
}

# configure DIRECTORY [CMAKE-OPTION]...
# Scripts share build directories. So each takes the lock, here and in `build`, and an option that
# it does not name is turned off, not left as the last script set it.
configure() {
    local directory=$1
    shift
    mkdir -p "$directory"
    flock "$directory" cmake -S "$root" -B "$directory" --log-level=WARNING \
        -DCMAKE_RULE_MESSAGES=OFF -D{BUILD_TESTING,STRICT,SANITIZE,FUZZ}=OFF "$@" >&2
}

# build DIRECTORY [CMAKE-OPTION]...
build() {
    configure "$@"
    flock "$1" cmake --build "$1" --parallel "$(nproc)" >&2
}
