#compdef tallyho
# Completion for zsh. `tallyho complete` knows the commands, their options and the events.

local -a answer=("${(@f)$(${~words[1]} complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")

case $answer[1] in
words)
    local -a described=("${(@)${(@)answer[2,-1]//:/\\:}/$'\t'/:}")
    _describe tallyho described
    ;;
files) compset -P '--*='; _files ;;
folders) compset -P '--*='; _files -/ ;;
command\ *)
    local skipped=${answer[1]#* }
    shift $skipped words
    (( CURRENT -= skipped ))
    _normal
    ;;
esac
