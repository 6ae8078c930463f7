# Commands and options are read from the command's own help. Anything else is a file.
# shellcheck shell=bash
_opgraph() {
    local command=$1 word=$2 words
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$command" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        words=$("$command" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}
complete -o default -F _opgraph opgraph
