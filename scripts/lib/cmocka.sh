# Runs the programs of test/unit. Needs suite.sh.

# run_cmocka NAME COMMAND...: reports each test of the program.
run_cmocka() {
    local name=$1 log=$OUTPUT/$1.log status=0 started passed skipped
    CMOCKA_MESSAGE_OUTPUT=STDOUT "${TIME_LIMIT[@]}" "${@:2}" >"$log" 2>&1 || status=$?

    # A test that starts and is neither passed nor skipped has failed, perhaps by crashing.
    started=$(count_lines '^\[ RUN +\]' "$log")
    passed=$(count_lines '^\[ +OK \]' "$log")
    skipped=$(awk '/^\[ RUN / { running = 1 } /^\[=+\]/ { running = 0 }
                   running && /^\[ +SKIPPED \]/ { n++ } END { print n + 0 }' "$log")
    if ((status != 0 || skipped == 0 || skipped < started)); then
        report "$name" "$status" "$passed" "$((started - passed - skipped))" "$log"
    fi
    ((skipped == 0)) || report_skipped "$name" "$skipped" "see $log"
}
