# Completion for fish. `tallyho complete` knows the commands, their options and the events.

function __tallyho_complete
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -l answer (command $typed[1] complete -- $typed[2..] "$current" 2>/dev/null)
    set -l path (string replace -r -- '^--[^=]*=' '' "$current")
    switch "$answer[1]"
        case words
            string join \n -- $answer[2..]
        case files
            __fish_complete_path "$path"
        case folders
            __fish_complete_directories "$path"
        case 'command *'
            set -l first (math (string sub -s 9 $answer[1]) + 1)
            complete -C (string join ' ' -- (string escape -- $typed[$first..]) "$current")
    end
end

complete -c tallyho -f -a '(__tallyho_complete)'
