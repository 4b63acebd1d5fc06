package dev.gda.cli;

import dev.gda.api.Setting;
import dev.gda.cli.gpu.Checks;
import dev.gda.gpu.Gpu;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "gpu",
        description = {
            "Check that kernels can communicate on this host's first GPU.",
            "Ranks trade checked data by mapped stores, through the proxy, and through the rings of simulated NICs;"
                    + " and their waits must end on every kind of failure.%n"
        })
final class GpuCommand implements Callable<Integer> {
    @Option(names = "--rounds", paramLabel = "N", description = "How long each exchange is. Default: 12.")
    String rounds = "12";

    @Parameters(paramLabel = "CHECK", description = "Run only the checks whose names start like this.")
    List<String> names = new ArrayList<>();

    @Override
    public Integer call() {
        int length = Setting.integer("rounds", 1, 1, 1_000_000).parse(rounds, "--rounds");
        try (Gpu gpu = Gpu.open(0)) {
            System.out.println(gpu + ": " + gpu.name() + ", " + gpu.kind() + ", at " + gpu.pciAddress());
            Map<String, Checks.Check> checks = new Checks(gpu, length).byName();
            for (String name : names) {
                if (checks.keySet().stream().noneMatch(known -> known.startsWith(name))) {
                    throw new IllegalArgumentException("There is no check '" + name + "'. Choose from "
                            + String.join(", ", checks.keySet()) + ".");
                }
            }
            checks.keySet().removeIf(known -> !names.isEmpty() && names.stream().noneMatch(known::startsWith));
            long failed = checks.entrySet().stream()
                    .filter(check -> !passes(check.getKey(), check.getValue()))
                    .count();
            System.out.println(checks.size() - failed + " passed, " + failed + " failed");
            return failed == 0 ? 0 : 1;
        }
    }

    private static boolean passes(String name, Checks.Check check) {
        long start = System.nanoTime();
        try {
            check.run();
            System.out.printf("ok      %-26s %6d ms%n", name, (System.nanoTime() - start) / 1_000_000);
            return true;
        } catch (Exception e) {
            System.out.printf("FAILED  %-26s %s%n", name, e);
            LoggerFactory.getLogger(GpuCommand.class).info("{} failed", name, e);
            return false;
        }
    }
}
