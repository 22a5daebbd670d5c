# shellcheck shell=bash
# Completion for tabletfs. Commands and options come from its --help, so none is listed here.

# The names that may follow -o, each with its = if it takes a value.
_tabletfs_options() {
    "$1" mount --help | sed -nE '/after -o/,$ s/^  ([a-z_]+(=[A-Z:]+)?(, [a-z_]+)*).*/\1/p' |
        sed -E 's/=.*/=/; s/, /\n/g'
}

_tabletfs() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 words prefix=
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help | sed -nE 's/^  tabletfs ([a-z]+) .*/\1/p')"
    elif [[ $previous == -o || $word == *,* ]]; then
        words=$(_tabletfs_options "$program")
        prefix=${word%"${word##*,}"}
        compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        words="--help $("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 1p | grep -oE -- '-[a-z-]+')"
    else
        return
    fi
    mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$words" -- "${word#"$prefix"}")
}

complete -o default -F _tabletfs tabletfs
