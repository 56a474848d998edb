# Runs pg_regress and its isolation twin against a throwaway server. Needs suite.sh.

build_and_start_server() {
    stage_extension
    run_make checkpoints
    scripts/server start "$server_state" 'fsync = off' "${TEST_SETTINGS[@]}" >/dev/null
    copy_checkpoints "$(readlink "$server_state/home")"
}

start_test_server() {
    scripts/setup build server
    server_state=$(mktemp -d)
    trap 'scripts/server stop "$server_state"' EXIT
    with_build_lock build_and_start_server
    # shellcheck source=/dev/null # scripts/server writes it
    source "$server_state/env"
    export MLCSEQ_CHECKPOINTS=$PGHOST/checkpoints
}

# run_on_server NAME DIFFS COMMAND...: reports the command as one test. A server process that
# crashed fails it too, since a worker's or an exiting backend's crash leaves no trace in the output.
run_on_server() {
    local name=$1 diffs=$2 log=$OUTPUT/$1.server.log log_size status=0
    log_size=$(stat --dereference --format=%s "$server_state/log")
    "${TIME_LIMIT[@]}" "${@:3}" >"$OUTPUT/$name.log" 2>&1 || status=$?
    tail -c "+$((log_size + 1))" "$server_state/log" >"$log"

    if grep -aqE "$CRASH_IN_LOG" "$log"; then
        report "$name" "$status" 0 1 "$diffs" "$log"
        wait_for_recovery
    elif [[ -s $diffs ]]; then
        report "$name" "$status" 0 1 "$diffs"
    else
        report "$name" "$status" "$((status == 0))" 0 "$OUTPUT/$name.log"
    fi
}

wait_for_recovery() {
    local deadline=$((SECONDS + 60))
    until "$("$PG_CONFIG" --bindir)/pg_isready" --quiet; do
        ((SECONDS < deadline)) || die "The server did not recover from its crash."
        sleep 0.2
    done
}

# run_each DRIVER INPUT_DIR TEST...: every test gets a new database, which proves it independent.
run_each() {
    local driver name
    driver=$(dirname "$("$PG_CONFIG" --pgxs)")/../test/$1
    for name in "${@:3}"; do
        run_on_server "$name" "$OUTPUT/$name/regression.diffs" "$driver" \
            --bindir="$("$PG_CONFIG" --bindir)" --inputdir="$2" --outputdir="$OUTPUT/$name" \
            --dbname=contrib_regression --encoding=UTF8 --no-locale "$name"
    done
}
