# Turns a Debian package index into COPY text: package, source, description and tags, for each
# package that has tags.

function copy_text(text) {
    gsub(/[\\\t\r]/, " ", text)
    return text
}

# An index lists a package once for each architecture, and only the first is kept.
function finish_package(    name, source) {
    name = field["Package"]
    if (field["Tag"] != "" && field["Description"] != "" && !(name in seen)) {
        seen[name] = 1
        source = field["Source"] == "" ? name : field["Source"]
        sub(/ .*/, "", source) # a version may follow the name
        print name "\t" source "\t" copy_text(field["Description"]) "\t" copy_text(field["Tag"])
    }
    split("", field)
}

/^$/ { finish_package(); next }

# Tags and long descriptions go on over indented lines, where a lone dot is a paragraph break.
/^[ \t]/ { if ($0 != " .") field[key] = field[key] $0; next }

{
    key = substr($0, 1, index($0, ":") - 1)
    value = substr($0, length(key) + 3)
    if (key == "Description-en")
        key = "Description"
    field[key] = value
}

END { finish_package() }
