# awk -v mode=MODE -f ratios.awk targets.txt side=peer ROWS side=gda ROWS
# Prints the best value of each row on both sides, with the ratio and its target. Status 1 if a target is missed.
# With -v tsv=FILE -v label=TEXT, also appends the rows to that file, each led by the label.

/^#/ || NF == 0 { next }
side == "" { if ($1 == mode) target[++targets] = $0; next }
{
    row = side SUBSEP $1 SUBSEP $2
    if (side == "gda" && !(row in best)) order[++rows] = $1 " " $2 " " $4
    if (!(row in best) || ($4 == "ns" ? $3 < best[row] : $3 > best[row])) { best[row] = $3 + 0; who[row] = $5 }
}

END {
    format = "%-18s %9s %-6s %12s %12s %6s  %-8s %-6s %s\n"
    printf format, "test", "bytes", "unit", "gda", "other", "ratio", "target", "", "the other is"
    for (r = 1; r <= rows; r++) {
        split(order[r], field); test = field[1]; bytes = field[2]
        against = "peer"; bound = limit = verdict = ratio = other = ""
        for (t = 1; t <= targets; t++) {
            split(target[t], rule)
            if ((rule[2] == "*" || rule[2] == test) && (rule[3] == "*" || rule[3] == bytes)) {
                against = rule[4]; bound = rule[5]; limit = rule[6]
                break
            }
        }
        ours = best["gda", test, bytes]
        row = against == "peer" ? "peer" SUBSEP test SUBSEP bytes : "gda" SUBSEP against SUBSEP bytes
        if (against ~ /^[0-9.]+$/) best[row] = against + 0
        if (row in best) {
            other = sprintf("%.3f", best[row]); exact = ours / best[row]; ratio = sprintf("%.2f", exact)
            if (bound != "") verdict = (bound == "<=" ? exact <= limit + 0 : exact >= limit + 0) ? "met" : "MISSED"
        }
        if (verdict == "MISSED") missed = 1
        versus = other == "" ? "not measured" : against == "peer" ? who[row] : against
        if (tsv != "")
            printf "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", label, test, bytes, field[3], ours, other, ratio,
                (bound == "" ? "" : bound " " limit), verdict, versus >>tsv
        printf format, test, bytes, field[3], sprintf("%.3f", ours), other, ratio, bound " " limit, verdict, versus
    }
    exit missed
}
