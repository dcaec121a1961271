# Sets `words` to the line up to the cursor. Bash also splits at = and :, which this undoes.
_tracer_split() {
    local line=${COMP_LINE:0:COMP_POINT} index word
    for ((index = 0; index <= COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if ((index == 0)) || [[ $line == [[:space:]]* ]]; then words+=(''); fi
        line=${line#"${line%%[![:space:]]*}"}
        ((index == COMP_CWORD)) && word=$line
        words[-1]+=$word
        line=${line#"$word"}
    done
}

_tracer_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_tracer_offer_paths() {
    compopt -o filenames 2>/dev/null
    _tracer_offer "$1"
}

# compgen expands its words, so only those that look like ids get that far.
_tracer_run_ids() {
    "${words[0]}" runs "${location[@]}" 2>/dev/null | grep -oE '^[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}'
}

_tracer_values() {
    local kind
    for kind in $1; do
        case $kind in
        =*) _tracer_offer -W "${kind#=}" ;;
        file) _tracer_offer_paths -f ;;
        directory) _tracer_offer_paths -d ;;
        user) _tracer_offer -u ;;
        pid) _tracer_offer -W "$(cd /proc && echo [0-9]*)" ;;
        command) _tracer_offer_paths -c ;;
        run)
            _tracer_offer -W "$(_tracer_run_ids)"
            [[ -z $current || ${#COMPREPLY[@]} != 0 ]] || _tracer_offer_paths -f
            ;;
        esac
    done
}

_tracer() {
    local -a words=() location=()
    local -A flags=()
    local operands word awaiting='' ended='' count=0
    COMPREPLY=()
    _tracer_split
    local current=${words[-1]}
    if ((${#words[@]} == 2)); then
        _tracer_offer -W "$_tracer_commands --help --version"
        return
    fi
    _tracer_describe "${words[1]}" || return

    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $awaiting ]]; then
            word=$awaiting=$word awaiting=
        elif [[ $ended || $word != -?* ]]; then
            ((++count))
            [[ $operands == *command* ]] && ended=yes
        elif [[ $word == -- ]]; then
            ended=yes
        elif [[ ${flags[$word]-} ]]; then
            awaiting=$word
        fi
        [[ $word =~ ^--(data-root|cluster|node|log-dir)= ]] && location+=("$word")
    done

    if [[ $awaiting ]]; then
        _tracer_values "${flags[$awaiting]}"
    elif [[ ! $ended && $current == --*=* ]]; then
        word=${current%%=*} current=${current#*=}
        _tracer_values "${flags[$word]-}"
    elif [[ ! $ended && ($current == -* || ! $operands) ]]; then
        _tracer_offer -W "${!flags[*]}"
    elif [[ $operands == *command* ]] && ((count)); then
        _tracer_values file
    else
        _tracer_values "$operands"
    fi
}

complete -F _tracer tracer
