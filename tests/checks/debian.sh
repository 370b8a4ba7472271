#!/bin/bash
# Usage, as root: tests/checks/debian.sh FOLDER
# Installs the packages of `./quickstart package` in a fresh root of this machine's release, uses them as the README
# says, and removes them. It needs mmdebstrap, and takes a few minutes, so it is not among the usual tests.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

PACKAGES=$(readlink -f "${1:?name the folder of the packages}")
ROOT=$SCRATCH/root
ALL=(libzjms1 libzjms-dev zjms-dispatcher zjms-tools zjms-console zjms-doc)

# The namespaces take the mounts and any process that is left with them.
in_root() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --pid --fork --mount-proc="$ROOT/proc" sh -c 'mount -t tmpfs shm "$0/dev/shm" && exec "$@"' "$ROOT" \
        env -u TMPDIR DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$ROOT" "$@"
}

as_user() { in_root timeout 120 runuser -l user -c "set -e; $1"; }

apt_install() { quietly in_root apt-get install -y --no-install-recommends "$@"; }

files_of() { for package; do (cd "$ROOT" && echo ./packages/"$package"_*.deb); done; }

a_fresh_root_is_made() {
    quietly mmdebstrap --variant=apt --skip=cleanup/apt/lists --dpkgopt=force-unsafe-io \
        "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$ROOT"
    mkdir "$ROOT/packages"
    cp "$PACKAGES"/*.deb "$ROOT/packages"
    in_root useradd -m user
}

# Nothing else is there yet, so a missing dependency shows.
# installs_and_runs_by_itself PACKAGE COMMAND
installs_and_runs_by_itself() {
    apt_install "$(files_of "$1")"
    quietly as_user "$2"
}

the_service_has_its_user_and_is_not_enabled() {
    in_root id zjms >/dev/null
    in_root dpkg -L zjms-dispatcher | grep -c '/systemd/\(system\|user\)/zjms-dispatcher.service$' | grep -qx 2
    find "$ROOT/etc" -path '*.wants/zjms*'
}

the_readmes_examples_run() {
    local file files
    mapfile -t files < <(files_of libzjms1 libzjms-dev zjms-doc)
    apt_install "${files[@]}" g++ pkg-config
    for file in hello.c hello.cpp; do
        example_in "$ROOT/usr/share/doc/zjms/README.md" "$file" >"$ROOT/home/user/$file"
    done
    # shellcheck disable=SC2016 # for the user's shell
    as_user 'cc hello.c -o hello $(pkg-config --cflags --libs zjms); ./hello
        c++ -std=c++17 hello.cpp -o hello $(pkg-config --cflags --libs zjms); ./hello
        zjms-dispatcher --detach
        zjms-send queue:orders "one tin of beans"
        zjms-recv queue:orders --count 1' | diff - <(printf '%s\n' 'Hello, world' 'Hello, world' 'one tin of beans')
}

purging_leaves_only_the_users_messages() {
    quietly in_root apt-get purge -y "${ALL[@]}"
    in_root dpkg --audit
    find "$ROOT" \( -path "$ROOT/packages" -o -path "$ROOT/home" -o -path "$ROOT/var/cache/apt" \) -prune -o \
        -iname '*zjms*' -print
    ls "$ROOT/home/user/.local/state/zjms/store" >/dev/null
}

check a_fresh_root_is_made
if ((failed == 0)); then
    check installs_and_runs_by_itself zjms-dispatcher 'zjms-dispatcher --temporary -- true'
    check installs_and_runs_by_itself zjms-tools 'zjms-send topic:t tin; zjms-shell --version; zjms-admin --version'
    check the_service_has_its_user_and_is_not_enabled
    check the_readmes_examples_run
    check purging_leaves_only_the_users_messages
fi
finish
