# Bash completion for the zjms tools. It is installed once under each tool's name.

# The long options that a tool's --help lists, above its examples.
_zjms_options() {
    "$1" --help 2>/dev/null | sed '/^Example/,$d' | grep -oE -- '--[a-z][a-z-]*' | sort -u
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
    local word operands=()
    for word in "${words[@]:1}"; do
        [[ $word == -* ]] || operands+=("$word")
    done
    case ${operands[*]} in
    '') _zjms_offer_words status top metrics queue topic subscription bind unbind lookup names factory why keygen \
        peer xa store ;;
    queue) _zjms_offer_words list create delete purge move requeue set-owner ;;
    topic) _zjms_offer_words list subscribers create delete ;;
    factory) _zjms_offer_words list create delete ;;
    subscription) _zjms_offer_words list delete ;;
    peer) _zjms_offer_words list retire reidentify ;;
    xa) _zjms_offer_words list commit rollback ;;
    store) _zjms_offer_words check backup restore salvage ;;
    'queue delete' | 'queue purge' | 'queue move'* | 'queue requeue' | 'queue set-owner') _zjms_offer < <(_zjms_queues) ;;
    'topic delete') _zjms_offer < <(_zjms_topics) ;;
    'subscription delete') _zjms_offer < <(_zjms_column name subscription list) ;;
    'factory delete') _zjms_offer < <(_zjms_column name factory list) ;;
    'xa commit' | 'xa rollback') _zjms_offer < <(_zjms_column xid xa list) ;;
    unbind | lookup) _zjms_offer < <(_zjms_column name names) ;;
    why | 'bind '*) _zjms_offer < <(_zjms_destinations "$current") ;;
    keygen | 'store '* | 'factory create '*) _zjms_offer_files ;;
    esac
}

_zjms_complete_client() {
    case ${words[-1]} in
    --file | --ready-file | --exec) _zjms_offer_files ;;
    --on-slow) _zjms_offer_words block drop ;;
    --priority) _zjms_offer_words {0..9} ;;
    --durable | --shared) _zjms_offer < <(_zjms_column name subscription list) ;;
    -H | --property | --type | --correlation-id | --ttl | --delay | --timeout | --count | --idle-timeout | \
        --selector | --client-id | --retry-delay) ;;
    *) _zjms_offer < <(_zjms_destinations "$current") ;;
    esac
}

_zjms() {
    # COMP_WORDS splits queue:orders at its colon, so split the line at spaces instead.
    local line=${COMP_LINE:0:COMP_POINT} current words
    current=${line##*[[:space:]]}
    read -ra words <<<"${line%"$current"}"
    COMPREPLY=()

    if [[ $current == -* ]]; then
        _zjms_offer < <(_zjms_options "$1")
        return 0
    fi
    case ${1##*/} in
    zjms-admin) _zjms_complete_admin ;;
    zjms-send | zjms-recv) _zjms_complete_client ;;
    zjms-dispatcher) [[ ${words[-1]} == -- ]] && _zjms_offer < <(compgen -c -- "$current") ;;
    esac
    return 0
}

complete -F _zjms zjms-admin zjms-dispatcher zjms-recv zjms-send zjms-shell
