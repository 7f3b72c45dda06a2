# shellcheck shell=bash
# Completion for bash. `tallyho complete` knows the commands, their options and the events.

_tallyho() {
    local typed answer current
    # Bash breaks words at = and :, which options and events contain.
    read -ra typed <<<"${COMP_LINE:0:COMP_POINT}"
    [[ ${COMP_LINE:COMP_POINT-1:1} != [[:space:]] ]] || typed+=("")
    current=${typed[-1]}
    mapfile -t answer < <("${1/#\~/$HOME}" complete -- "${typed[@]:1}" 2>/dev/null)

    COMPREPLY=()
    case ${answer[0]-} in
    words)
        COMPREPLY=("${answer[@]:1}")
        COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
        COMPREPLY=("${COMPREPLY[@]#"${current%"$2"}"}")
        ;;
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    command\ *)
        compopt -o default
        if ((${answer[0]#* } == ${#typed[@]} - 1)) && [[ $current != */* ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        fi
        ;;
    esac
}

complete -F _tallyho tallyho
