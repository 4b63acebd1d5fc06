# The part of ../compare that runs whole programs.

run=("${gda[@]}" run)
[[ $mode == shm ]] || run+=("${provider[@]}")

# Reads the peers' trials. Takes the fastest peer at each size, its start-up included, and of those the one that communicates
# for nearest to half of its time. Prints that peer, the size, and the rounds that fill PROGRAM_SECONDS.
sizing() {
    awk -v total="${PROGRAM_SECONDS:-5}e9" '
        $1 == "trial" { ns[$5, $2] = $3; share[$5, $2] = $4; next }
        { startup[$5] += $1 ~ /_command$/ ? $3 : -$3 }
        END {
            for (trial in ns) {
                split(trial, key, SUBSEP); size = key[2]; cost = ns[trial] * (total + startup[key[1]])
                if (!(size in who) || cost < least[size]) { who[size] = key[1]; least[size] = cost; off[size] = (share[trial] - 50) ^ 2 }
            }
            for (size in who) if (!best || off[size] < off[best]) best = size
            if (best) printf "%s %d %.0f\n", who[best], best, 1 + total / ns[who[best], best]
        }'
}

compare_program() {
    local c=$here/programs/$1.c java rows=$tmp/$1 arguments=${PROGRAM_ARGUMENTS:-} all peers chosen= name launch
    java=$here/programs/$(sed -E 's/(^|_)(.)/\u\2/g' <<<"$1").java
    all=$("$here/peers/run" "$mode")
    peers=$all
    if [[ $1 == first_steps ]]; then
        arguments=
    elif [[ -z $arguments ]]; then
        for name in $peers; do peer "$name" "$c" trial >>"$rows.trial"; done
        read -r peers arguments < <(sizing <"$rows.trial") || exit 1
    fi
    # Neither side's time includes compiling its source.
    quietly "${run[@]}" -n 1 "$java" 16 1 >/dev/null
    for ((launch = 1; launch <= launches; launch++)); do
        progress "$1${arguments:+ $arguments}: launch $launch"
        quietly "$here/programs/timed" "$1" "${run[@]}" -n "$COMPARE_RANKS" "$java" $arguments >>"$rows.gda"
        for name in $peers; do peer "$name" "$c" $arguments >>"$rows.peer"; done
        if [[ ! -s $rows.peer ]]; then
            # A peer can win the short trial, and then stall in every launch.
            for name in $(grep -vxF "$peers" <<<"$all"); do peer "$name" "$c" $arguments >>"$rows.peer"; done
        fi
        if [[ -z $chosen && -s $rows.peer ]]; then peers=$(winners <"$rows.peer" | cut -d' ' -f1) chosen=yes; fi
    done
    if (($(grep -h ^result "$rows".{gda,peer} | cut -f3 | sort -u | wc -l) != 1)); then
        echo "The results of $1 differ:" >&2
        grep -h ^result "$rows".{gda,peer} >&2
        exit 1
    fi
    grep "^$1" "$rows.gda" >>"$tmp/gda"
    grep "^$1" "$rows.peer" >>"$tmp/peer" || true
    [[ -z $arguments ]] || printf '%s_arguments\t0\t%s\t-\n' "$1" "${arguments// /x}" >>"$tmp/peer"
}

# A launch's value is the slowest call of all its jobs.
measure_first_call() {
    local launch first
    for ((launch = 1; launch <= launches; launch++)); do
        for first in ${FIRST_CALLS:-allReduce allToAll broadcast}; do
            progress "first_call $first: launch $launch"
            "${run[@]}" -n "$COMPARE_RANKS" "$here/programs/FirstCall.java" "$first" </dev/null
        done | sort -k3,3n | tail -1 >>"$tmp/gda"
    done
}
