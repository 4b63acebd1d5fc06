package dev.gda.cli.verify;

import dev.gda.job.fabric.LinkOutcome;
import dev.gda.job.fabric.LinkOutcome.Link;
import dev.gda.job.fabric.LinkOutcome.Verdict;
import dev.gda.job.fabric.NetworkCheck;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Shows what became of every rail between every two hosts, and names each broken link with its cure. */
public final class LinkMatrix {
    private static final int SHOWN_OF_A_KIND = 16;

    /** A link that has several faults is marked with the first. */
    private enum Fault {
        DOWN('D', "a port cannot be used", ""),
        CUT(
                'X',
                "nothing gets through",
                "Check the cable, the switch port, and both ends' addresses and MTU ('rdma link', 'ip address'). If rails are"
                        + " wired or named differently on these hosts, list them in one order in GDA_DEVICES. Until then"
                        + " a job goes without that rail."),
        ATOMICS(
                'A',
                "atomics fail",
                "Turn atomics on in the NICs' firmware, or update it. Until then a job emulates them; GDA_ATOMICS=emulated"
                        + " spares it the trial."),
        GPU(
                'G',
                "GPU memory is out of reach",
                "Load the GPU driver's peer-memory module, or use a kernel and drivers with dma-buf; turn ACS off on the"
                        + " PCIe switches, and set the IOMMU to pass-through.");

        final char mark;
        final String meaning;
        final String cure;

        Fault(char mark, String meaning, String cure) {
            this.mark = mark;
            this.meaning = meaning;
            this.cure = cure;
        }
    }

    private record Cell(int fromHost, int toHost, int rail) {}

    private final NetworkCheck check;
    private final List<String> hosts;
    private final int rails;
    private final Map<Cell, Fault> marks = new HashMap<>();
    private final Map<Fault, List<String>> broken = new EnumMap<>(Fault.class);

    /** {@code names} has each rank's host. */
    public LinkMatrix(NetworkCheck check, List<String> names) {
        this.check = check;
        this.hosts = IntStream.range(0, check.ports().size())
                .mapToObj(host -> names.get(check.hostOf().indexOf(host)))
                .toList();
        this.rails = check.ports().getFirst().size();
        for (int host = 0; host < hosts.size(); host++) {
            for (int rail = 0; rail < rails; rail++) {
                NetworkCheck.End end = check.ports().get(host).get(rail);
                if (!isUp(host, rail)) {
                    String problem = end.name().isEmpty()
                            ? "The other hosts have a NIC here. See whether 'lspci' and 'rdma link' list it."
                            : end.problem();
                    note(Fault.DOWN, "rail " + rail + ", " + nameOf(host, rail).strip() + ": " + problem);
                }
            }
        }
        // Host memory first: a link that is broken there needs no second line for the GPU.
        along(false).forEach(this::mark);
        along(true).forEach(this::mark);
    }

    /** Returns whether every link works. Rails that are isolated from each other are no fault. */
    public boolean show(Report report) throws IOException {
        report.show(hosts.size() + " hosts, " + rails + (rails == 1 ? " rail" : " rails") + " of " + check.provider()
                + ". A cell has a mark for each rail, from 0.");
        int width = Math.max(rails, Integer.toString(hosts.size()).length()) + 2;
        int label = hosts.stream().mapToInt(String::length).max().orElseThrow() + 12;
        report.show(row("from \\ to", label, width, Integer::toString));
        for (int host = 0; host < hosts.size(); host++) {
            int from = host;
            report.show(row(from + " " + hosts.get(from), label, width, to -> cell(from, to)));
        }
        report.show(". works"
                + broken.keySet().stream()
                        .map(fault -> ", " + fault.mark + " " + fault.meaning)
                        .collect(Collectors.joining()));
        if (along(true).isEmpty()) {
            report.show("GPU memory was not tried: no rank found a GPU that this provider takes.");
        }
        if (rails > 1) {
            report.show(crossings());
        }
        for (Map.Entry<Fault, List<String>> kind : broken.entrySet()) {
            showAll(report, kind.getKey(), kind.getValue());
        }
        for (String line : check.unusedNics()) {
            report.show(line);
        }
        return broken.isEmpty() && check.unusedNics().isEmpty();
    }

    private static void showAll(Report report, Fault fault, List<String> lines) throws IOException {
        for (String line : lines.subList(0, Math.min(lines.size(), SHOWN_OF_A_KIND))) {
            report.show(fault.mark + " " + line);
        }
        if (lines.size() > SHOWN_OF_A_KIND) {
            report.show(fault.mark + " and " + (lines.size() - SHOWN_OF_A_KIND) + " more, which the report names.");
            for (String line : lines.subList(SHOWN_OF_A_KIND, lines.size())) {
                report.add(fault.mark + " " + line);
            }
        }
        if (!fault.cure.isEmpty()) {
            report.show("  To do: " + fault.cure);
        }
    }

    /** A NIC that is cut off on its own rail says nothing of the switches. */
    private String crossings() {
        List<LinkOutcome> across = check.outcomes().stream()
                .filter(outcome -> outcome.link().fromRail() != outcome.link().toRail())
                .filter(outcome -> marks.get(
                                        cellOf(outcome.link(), outcome.link().fromRail()))
                                != Fault.CUT
                        && marks.get(cellOf(outcome.link(), outcome.link().toRail())) != Fault.CUT)
                .toList();
        long working = across.stream().filter(LinkOutcome::carriesData).count();
        return working + " of " + across.size() + " links from one rail to another work"
                + (across.isEmpty()
                        ? "."
                        : working == across.size()
                                ? ": the rails are routable."
                                : ": a job treats the rails as isolated.");
    }

    private List<LinkOutcome> along(boolean gpu) {
        return check.outcomes().stream()
                .filter(outcome -> outcome.link().fromRail() == outcome.link().toRail()
                        && outcome.link().gpu() == gpu)
                .toList();
    }

    private void mark(LinkOutcome outcome) {
        Link link = outcome.link();
        Cell cell = cellOf(link, link.fromRail());
        Fault fault = faultOf(outcome);
        Fault earlier = marks.get(cell);
        if (fault != null && fault != earlier && earlier != Fault.CUT) {
            marks.putIfAbsent(cell, fault);
            note(
                    fault,
                    "rail " + cell.rail + ", " + nameOf(cell.fromHost, cell.rail) + " to "
                            + nameOf(cell.toHost, cell.rail) + (link.gpu() ? ", in GPU memory: " : ": ")
                            + outcome.detail());
        }
    }

    private static @Nullable Fault faultOf(LinkOutcome outcome) {
        if (outcome.carriesData()) {
            return outcome.verdict() == Verdict.WORKS ? null : Fault.ATOMICS;
        }
        return outcome.link().gpu() ? Fault.GPU : Fault.CUT;
    }

    private void note(Fault fault, String line) {
        broken.computeIfAbsent(fault, _ -> new ArrayList<>()).add(line);
    }

    private Cell cellOf(Link link, int rail) {
        return new Cell(check.hostOf().get(link.from()), check.hostOf().get(link.to()), rail);
    }

    private String cell(int from, int to) {
        StringBuilder text = new StringBuilder();
        for (int rail = 0; rail < rails && from != to; rail++) {
            Fault fault = isUp(from, rail) && isUp(to, rail) ? marks.get(new Cell(from, to, rail)) : Fault.DOWN;
            text.append(fault == null ? '.' : fault.mark);
        }
        return text.toString();
    }

    private String row(String name, int label, int width, IntFunction<String> cells) {
        return IntStream.range(0, hosts.size())
                .mapToObj(host -> pad(cells.apply(host), width))
                .collect(Collectors.joining("", pad(name, label), ""))
                .stripTrailing();
    }

    private boolean isUp(int host, int rail) {
        NetworkCheck.End end = check.ports().get(host).get(rail);
        return !end.name().isEmpty() && end.problem().isEmpty();
    }

    private String nameOf(int host, int rail) {
        return hosts.get(host) + " " + check.ports().get(host).get(rail).name();
    }

    private static String pad(String text, int width) {
        return text + " ".repeat(width - text.length());
    }
}
