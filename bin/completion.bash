# Bash completion for the zjms tools. It is installed once under each tool's name.

# Options and commands are read from the tool's --help, above its examples.
_zjms_help() {
    local command=("$tool")
    [[ ${tool##*/} != zjms-admin || ${words[1]:-} != console ]] || command+=(console)
    "${command[@]}" --help 2>/dev/null | sed '/^Example/,$d'
}

_zjms_options() {
    _zjms_help | grep -oE -- '--[a-z][a-z-]*' | sort -u
}

# The help shows such an option with a word in capitals after it.
_zjms_takes_value() {
    [[ $1 =~ ^--?[A-Za-z][a-z-]*$ ]] && _zjms_help | grep -E -- "[[ ]$1(, --[a-z-]+)? [A-Z]" >/dev/null
}

# The words of zjms-admin's commands that may follow $1, which may be empty.
_zjms_commands_after() {
    _zjms_help | sed -nE 's/^  ([a-z][a-z-]*( [a-z][a-z-]*)?)( [^a-z].*)?$/\1/p' |
        awk -v first="$1" 'first == "" { print $1 } first == $1 && NF > 1 { print $2 }' | uniq
}

# One string column of a zjms-admin listing. Completion must not wait for a dispatcher that is down.
_zjms_column() {
    local column=$1
    shift
    ZJMS_CONNECT_TIMEOUT=200ms zjms-admin "$@" --json 2>/dev/null |
        sed -n 's/.*[{,] *"'"$column"'": *"\([^"\\]*\)"[,}].*/\1/p'
}

_zjms_queues() {
    _zjms_column name queue list | sed 's/^queue://'
}

_zjms_topics() {
    _zjms_column name topic list | sed 's/^topic://'
}

_zjms_destinations() {
    case $1 in
    queue:*) _zjms_queues | sed 's/^/queue:/' ;;
    topic:*) _zjms_topics | sed 's/^/topic:/' ;;
    *)
        printf '%s\n' queue: topic:
        _zjms_column name names | grep -v 'ConnectionFactory$'
        ;;
    esac
}

# Offer the lines of stdin that start with the current word. Names may hold any character, so they never go through
# compgen -W, which would expand them.
_zjms_offer() {
    local candidate kept=
    # Readline replaces only what follows the word's last colon.
    [[ $current == *:* && $COMP_WORDBREAKS == *:* ]] && kept=${current%:*}:
    while IFS= read -r candidate; do
        [[ $candidate == "$current"* ]] || continue
        candidate=${candidate#"$kept"}
        [[ $candidate ]] && printf -v candidate %q "$candidate"
        COMPREPLY+=("$candidate")
    done
    [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *: ]] && compopt -o nospace 2>/dev/null
}

_zjms_offer_words() {
    _zjms_offer < <(printf '%s\n' "$@")
}

_zjms_offer_files() {
    compopt -o default 2>/dev/null
}

_zjms_complete_admin() {
    local i operands=()
    for ((i = 1; i < ${#words[@]}; i++)); do
        if _zjms_takes_value "${words[i]}"; then
            ((++i < ${#words[@]})) || return
        elif [[ ${words[i]} != -* ]]; then
            operands+=("${words[i]}")
        fi
    done
    case ${operands[*]} in
    'queue delete' | 'queue purge' | 'queue move'* | 'queue requeue' | 'queue set-owner') _zjms_offer < <(_zjms_queues) ;;
    'queue pause' | 'queue resume' | 'consumer list') _zjms_offer < <(_zjms_queues) ;;
    'topic delete') _zjms_offer < <(_zjms_topics) ;;
    'subscription delete' | 'subscription purge' | 'subscription pause' | 'subscription resume')
        _zjms_offer < <(_zjms_column name subscription list)
        ;;
    'user passwd' | 'user grant' | 'user revoke' | 'user remove') _zjms_offer < <(_zjms_column name user list) ;;
    'user grant '*' '* | 'user revoke '*' '*) _zjms_offer < <(_zjms_destinations "$current") ;;
    'user grant '* | 'user revoke '*) _zjms_offer < <(printf '%s\n' send receive manage) ;;
    'factory delete') _zjms_offer < <(_zjms_column name factory list) ;;
    'xa commit' | 'xa rollback' | 'xa forget') _zjms_offer < <(_zjms_column xid xa list) ;;
    unbind | lookup) _zjms_offer < <(_zjms_column name names) ;;
    why | 'config show' | 'bind '*) _zjms_offer < <(_zjms_destinations "$current") ;;
    keygen | 'store '* | 'factory create '*) _zjms_offer_files ;;
    *) _zjms_offer < <(_zjms_commands_after "${operands[*]}") ;;
    esac
}

_zjms_complete_client() {
    case ${words[-1]} in
    --file | --ready-file | --exec) _zjms_offer_files ;;
    --on-slow) _zjms_offer_words block conflate drop ;;
    --priority) _zjms_offer_words {0..9} ;;
    --durable | --shared) _zjms_offer < <(_zjms_column name subscription list) ;;
    --reply-to) _zjms_offer < <(_zjms_destinations "$current") ;;
    *) _zjms_takes_value "${words[-1]}" || _zjms_offer < <(_zjms_destinations "$current") ;;
    esac
}

_zjms() {
    # COMP_WORDS splits queue:orders at its colon, so split the line at spaces instead.
    local tool=$1 line=${COMP_LINE:0:COMP_POINT} current words
    current=${line##*[[:space:]]}
    read -ra words <<<"${line%"$current"}"
    COMPREPLY=()

    if [[ $current == -* ]]; then
        _zjms_offer < <(_zjms_options)
        return 0
    fi
    case ${tool##*/} in
    zjms-admin) _zjms_complete_admin ;;
    zjms-send | zjms-recv) _zjms_complete_client ;;
    zjms-dispatcher) [[ ${words[-1]} == -- ]] && _zjms_offer < <(compgen -c -- "$current") ;;
    esac
    return 0
}

complete -F _zjms zjms-admin zjms-dispatcher zjms-recv zjms-send zjms-shell
