# What any throwaway server needs: a private directory, a user other than root, and an
# installation with the staged extension in it. Needs common.sh.

# PostgreSQL refuses to run as root. Unlike "postgres", this user has no way into real clusters.
UNPRIVILEGED_USER=nobody

# PGHOSTADDR, PGSERVICE and the like would point our clients at somebody's real server.
forget_pg_environment() {
    local name
    for name in "${!PG@}"; do
        [[ $name == PG_* ]] || unset "$name"
    done
    unset PSQLRC
}

# Runs a command from the given directory, as the user who owns the servers.
as_server_user() (
    cd "$1" || exit
    shift
    if ((EUID == 0)); then
        HOME=$PWD USER=$UNPRIVILEGED_USER LOGNAME=$UNPRIVILEGED_USER exec setpriv --clear-groups \
            --reuid="$UNPRIVILEGED_USER" --regid="$(id -g "$UNPRIVILEGED_USER")" -- "$@"
    fi
    exec "$@"
)

# Prints the path of a new directory that only its owner can enter. TMPDIR is honoured if the
# server can write there, and its name needs no quoting and leaves room for a socket's 107 bytes.
make_private_directory() {
    local parent=${TMPDIR:-/tmp}
    if ! [[ $parent =~ ^/[A-Za-z0-9_./-]{0,50}$ ]] || ! as_server_user / test -w "$parent"; then
        parent=/tmp
    fi
    mktemp -d "$parent/mlcseq.XXXXXXXX"
}

give_to_server_user() {
    ((EUID != 0)) || chown -R "$UNPRIVILEGED_USER:" "$1"
}

copy_checkpoints() {
    cp -R "$ROOT/build/checkpoints" "$1/checkpoints"
    give_to_server_user "$1/checkpoints"
}

# link_entries DIRECTORY COPY: fills the copy with links to what it lacks, but no installed mlcseq.
link_entries() {
    local entry entries=()
    for entry in "$1"/*; do
        [[ ${entry##*/} == mlcseq* || -e $2/${entry##*/} ]] || entries+=("$entry")
    done
    ((${#entries[@]} == 0)) || ln -s --target-directory="$2" "${entries[@]}"
}

# move_conda_path PROGRAM PATH COPY: conda's servers do not look beside themselves, but at paths that
# conda writes into them, with NULs after each to leave room. This puts COPY before one of those.
move_conda_path() {
    OLD=$2 COPY=$3 perl -0777 -i -pe '
        my $room = "\0" x length $ENV{COPY};
        s/\Q$ENV{OLD}\E\0$room/$ENV{COPY}$ENV{OLD}\0/g or die "cannot move $ENV{OLD} in $ARGV\n"' "$1"
}

# sanitize_servers BINDIR: replaces pg_ctl with a script that preloads the sanitizers' runtime, so
# that the servers have it and the clients do not. The server itself is not instrumented: ASan knows
# the bounds of the core's memory and of the stack, but not those of a single palloc.
#
# A report must crash the process, which fails the test. The server leaves its memory to the exit,
# and measures its stack by the addresses of variables.
sanitize_servers() {
    local runtime
    runtime=$(run_make print-SANITIZER_RUNTIME) &&
        cp "$ROOT/build/start_asan.so" "$1" && mv "$1/pg_ctl" "$1/plain_pg_ctl" || return
    install --mode=755 /dev/stdin "$1/pg_ctl" <<END
#!/bin/sh
export ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0
export UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
LD_PRELOAD='$runtime $1/start_asan.so' exec '$1/plain_pg_ctl' "\$@"
END
}

# Builds what make_installation takes.
stage_extension() {
    run_make "stage${SANITIZE:+-sanitized}"
}

# Makes the given new directory an installation of the server with build/stage in it, and prints
# the directory of its programs. A server finds its files from its own program's real path, so only
# that and what starts it need be copied. The extension is copied, since the server's user may be
# unable to read the checkout and a rebuild must not change a running server.
make_installation() {
    local copy=$1 bindir sharedir pkglibdir directory
    bindir=$("$PG_CONFIG" --bindir)
    sharedir=$("$PG_CONFIG" --sharedir)
    pkglibdir=$("$PG_CONFIG" --pkglibdir)
    [[ -f $ROOT/build/stage$sharedir/extension/mlcseq.control ]] ||
        die "The extension is not staged for $("$PG_CONFIG" --version). Run \"make stage\"."

    cp -RT "$ROOT/build/stage" "$copy" && mkdir -p "$copy$bindir" &&
        cp "$bindir/postgres" "$bindir/pg_ctl" "$copy$bindir" || exit
    if [[ -d $bindir/../conda-meta ]]; then
        move_conda_path "$copy$bindir/postgres" "$sharedir" "$copy" &&
            move_conda_path "$copy$bindir/postgres" "$pkglibdir" "$copy" || exit
    fi
    [[ -z ${SANITIZE:-} ]] || sanitize_servers "$copy$bindir" || exit
    for directory in "$bindir" "$pkglibdir" "$sharedir" "$sharedir/extension"; do
        link_entries "$directory" "$copy$directory" || exit
    done
    echo "$copy$bindir"
}
