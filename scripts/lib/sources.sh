# Lists the files to lint and format, new ones included. Needs common.sh.

# Prints the checkout's files that match the patterns, each followed by a NUL.
project_files() {
    local file
    git -C "$ROOT" ls-files -z --cached --others --exclude-standard -- "$@" |
        while IFS= read -rd '' file; do
            [[ ! -f $ROOT/$file ]] || printf '%s\0' "$file"
        done
}

# files_in_language SUFFIX INTERPRETER: by name, or by the first line for programs without a suffix.
files_in_language() {
    local file
    project_files | while IFS= read -rd '' file; do
        if [[ $file == *"$1" ]] || { [[ -x $ROOT/$file ]] && has_interpreter "$ROOT/$file" "$2"; }; then
            printf '%s\0' "$file"
        fi
    done
}

has_interpreter() {
    [[ $(head -n 1 "$1") =~ ^#!.*[/\ ]($2)$ ]]
}

c_files() {
    project_files '*.c' '*.h'
}

shell_files() {
    files_in_language .sh 'bash|sh'
}

python_files() {
    files_in_language .py python3
}
