# What any throwaway server needs: a private directory, a user other than root, and the
# settings that load the staged extension. Needs common.sh.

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

# Copies build/checkpoints into the given directory, and tells the tests of that copy.
copy_checkpoints() {
    export MLCSEQ_CHECKPOINTS=$1/checkpoints
    cp -R "$ROOT/build/checkpoints" "$MLCSEQ_CHECKPOINTS"
    give_to_server_user "$MLCSEQ_CHECKPOINTS"
}

# Copies build/stage into the given directory, since the server's user may be unable to read the
# checkout and a rebuild must not change a running server. Prints the settings that load the copy.
copy_staged_extension() {
    local copy=$1/stage sharedir libdir settings
    sharedir=$("$PG_CONFIG" --sharedir)
    libdir=$("$PG_CONFIG" --pkglibdir)
    [[ -f $ROOT/build/stage$sharedir/extension/mlcseq.control ]] ||
        die "The extension is not staged for $("$PG_CONFIG" --version). Run \"make stage\"."
    cp -R "$ROOT/build/stage" "$copy" || exit

    settings=$("$("$PG_CONFIG" --bindir)/postgres" --describe-config)
    if grep -q '^extension_control_path' <<<"$settings"; then
        echo "extension_control_path = '$copy$sharedir:\$system'"
        echo "dynamic_library_path = '$copy$libdir:\$libdir'"
    elif grep -q '^extension_destdir' <<<"$settings"; then
        echo "extension_destdir = '$copy'"
    else
        die "$("$PG_CONFIG" --version) loads extensions only from its own installation." \
            "A throwaway server needs PostgreSQL 18, or a Debian or Ubuntu build of 15 to 17;" \
            "PG_CONFIG selects one. With this build, use \"make install\" and \"make installcheck\"."
    fi
}
