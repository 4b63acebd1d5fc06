# awk -v mode=MODE [-v ranks=N] -f ratios.awk targets.txt side=peer ROWS side=gda ROWS
# ROWS has a line for each launch of each row. Prints the median of the launches on both sides, with the least and the
# greatest, the ratio of the medians and its target. A ! marks a side of which a launch cost over twice the median.
# Of several peers, those with the most launches count, and of those the best median. Status 1 if a target is missed.
# With -v tsv=FILE -v label=TEXT, also appends the rows to that file, each led by the label.

BEGIN { if (ranks == "") ranks = 2 }
/^#/ || NF == 0 { next }
side == "" { if ($1 == mode && ($2 == "*" || ranks_match($2))) target[++targets] = $0; next }
$1 ~ /_arguments$/ { arguments[$1] = $3; next }
{
    row = $1 SUBSEP $2; who = side == "gda" ? "gda" : $5; series = row SUBSEP who
    if (!(series in launches)) {
        if (side == "gda") order[++rows] = row; else peers[row] = peers[row] " " who
    }
    unit[row] = $4
    for (i = ++launches[series]; i > 1 && value[series, i - 1] > $3 + 0; i--) value[series, i] = value[series, i - 1]
    value[series, i] = $3 + 0
}

function ranks_match(rule) { return rule ~ /\+$/ ? ranks + 0 >= rule + 0 : ranks + 0 == rule + 0 }
function least(series) { return value[series, 1] }
function greatest(series) { return value[series, launches[series]] }
function median(series, n) { n = launches[series]; return (value[series, int((n + 1) / 2)] + value[series, int(n / 2) + 1]) / 2 }
function unsteady(series, is_time) { return is_time ? greatest(series) > 2 * median(series) : 2 * least(series) < median(series) }

function best_peer(row, is_time,    names, count, p, series, best) {
    count = split(peers[row], names)
    for (p = 1; p <= count; p++) {
        series = row SUBSEP names[p]
        if (best == "" || launches[series] > launches[best] ||
            (launches[series] == launches[best] && (median(series) < median(best)) == is_time)) best = series
    }
    return best
}

# A whole program's peer is named with the arguments that both sides got, and its share of communication.
function describe(series,    key, program, text) {
    split(series, key, SUBSEP); program = key[1]; sub(/_command$/, "", program); text = key[3]
    series = program "_share" SUBSEP 0 SUBSEP key[3]
    if (series in launches) text = text sprintf(", %s, %.0f%% communication", arguments[program "_arguments"], median(series))
    return text
}

function figures(series, is_time) {
    if (series == "") return "\t\t\t"
    return sprintf("%.3f\t%.3f\t%.3f\t%s", median(series), least(series), greatest(series), unsteady(series, is_time) ? "!" : "")
}

function shown(series, is_time, scale) {
    if (series == "") return ""
    return sprintf("%.4g (%.4g-%.4g)%s", median(series) / scale, least(series) / scale, greatest(series) / scale,
        unsteady(series, is_time) ? "!" : "")
}

END {
    format = "%-19s %5s %9s %-6s %24s %24s %6s  %-8s %-6s %s\n"
    printf format, "test", "ranks", "bytes", "unit", "gda", "other", "ratio", "target", "", "the other is"
    for (r = 1; r <= rows; r++) {
        row = order[r]; split(row, field, SUBSEP); test = field[1]; bytes = field[2]; is_time = unit[row] == "ns"
        against = "peer"; bound = limit = steady = verdict = ratio = ""
        for (t = 1; t <= targets; t++) {
            split(target[t], rule)
            if ((rule[3] == "*" || rule[3] == test) && (rule[4] == "*" || rule[4] == bytes)) {
                against = rule[5]; bound = rule[6]; limit = rule[7]; steady = rule[8]
                break
            }
        }
        ours = row SUBSEP "gda"
        other = against == "peer" ? best_peer(row, is_time) : against SUBSEP bytes SUBSEP "gda"
        if (against ~ /^[0-9.]+$/) { launches[other] = 1; value[other, 1] = against + 0; against = "a fixed figure" }
        if (other in launches) {
            exact = median(ours) / median(other); ratio = sprintf("%.2f", exact)
            if (bound != "") verdict = (bound == "<=" ? exact <= limit + 0 : exact >= limit + 0) ? "met" : "MISSED"
        } else other = ""
        if (steady != "" && unsteady(ours, is_time)) verdict = "MISSED"
        if (verdict == "MISSED") missed = 1
        versus = other == "" ? "not measured" : against == "peer" ? describe(other) : against
        goal = bound == "" ? "" : bound " " limit
        if (tsv != "")
            printf "%s\t%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", label, ranks, test, bytes, unit[row], launches[ours],
                figures(ours, is_time), figures(other, is_time), ratio, goal, verdict, versus >>tsv
        scale = !is_time || median(ours) < 3e3 ? 1 : median(ours) < 3e6 ? 1e3 : median(ours) < 3e9 ? 1e6 : 1e9
        printf format, test, ranks, bytes, scale == 1 ? unit[row] : scale == 1e3 ? "us" : scale == 1e6 ? "ms" : "s",
            shown(ours, is_time, scale), shown(other, is_time, scale), ratio, goal, verdict, versus
    }
    exit missed
}
