_tracer_runs() {
    local flag
    local -a location ids expl
    for flag in --data-root --cluster --node --log-dir; do
        (($+opt_args[$flag])) && location+=("$flag=${(Q)opt_args[$flag]}")
    done
    ids=(${(f)"$($program runs $location 2>/dev/null)"})
    ids=(${(M)${ids%% *}:#[0-9]*Z-*})
    _wanted runs expl run compadd -a ids || { [[ -n $PREFIX ]] && _files }
}

_tracer_values() {
    local kind
    local -a expl
    local -i before=$compstate[nmatches]
    for kind in ${(u)=1}; do
        case $kind in
        (\=*) _wanted values expl value compadd -- ${kind#=} ;;
        (file) _files ;;
        (directory) _files -/ ;;
        (user) _users ;;
        (pid) _pids ;;
        (run) _tracer_runs ;;
        esac
    done
    ((compstate[nmatches] > before))
}

local program=$words[1] operands
local -a flags
local -A opt_args

if ((CURRENT == 2)); then
    _describe -t commands command _tracer_commands || compadd -- --help --version
    return
fi
_tracer_describe $words[2] || return
shift words
((CURRENT--))
if [[ $operands == *command* ]]; then
    _arguments -s -S $flags '(-)1:command:_command_names -e' '*:argument:_files'
elif [[ -n $operands ]]; then
    _arguments -s -S $flags '*:operand:{_tracer_values $operands}'
else
    _arguments -s -S $flags
fi
