package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.api.os.HostMemory;
import dev.gda.api.spi.GpuFinder;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Availability;
import dev.gda.mux.Providers;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What {@code gda info} finds.
 *
 * @param withinHost the provider that the settings lead to for ranks on this host, if any works
 * @param betweenHosts the same for ranks on other hosts
 */
record HostReport(
        List<Availability> providers,
        HostDevices devices,
        @Nullable String withinHost,
        @Nullable String betweenHosts) {
    private static final String INDENT = " ".repeat(15);
    private static final int WIDTH = 100;

    static HostReport probe(Providers providers, Settings settings) {
        List<Provider> candidates = providers.ranked(settings);
        List<Availability> found = providers.probe(settings);
        List<Provider> usable = candidates.stream()
                .filter(provider -> found.stream()
                        .anyMatch(one -> one.isAvailable() && one.provider().equals(provider.name())))
                .toList();
        return new HostReport(
                found,
                HostDevices.find(candidates, settings),
                usable.stream().map(Provider::name).findFirst().orElse(null),
                usable.stream()
                        .filter(Provider::crossesHosts)
                        .map(Provider::name)
                        .findFirst()
                        .orElse(null));
    }

    String text() {
        StringBuilder text = new StringBuilder(String.format(
                Locale.ROOT,
                "Java %s, %d processors, %.1f of %.1f GiB of memory free%n%n",
                Runtime.version(),
                Runtime.getRuntime().availableProcessors(),
                HostMemory.available() / 0x1p30,
                HostMemory.total() / 0x1p30));
        for (Availability provider : providers) {
            ProviderUnavailableException problem = provider.problem();
            text.append(String.format("%-10s %-4s", provider.provider(), problem == null ? "yes" : "no"));
            if (problem == null) {
                text.append(wrapped(String.join(", ", provider.devices())));
            } else {
                text.append(wrapped(problem.reason())).append(INDENT).append(wrapped("To do: " + problem.cure()));
            }
        }
        return text.append(devices.text())
                .append("\nRanks on this host would use ")
                .append(withinHost == null ? "nothing" : withinHost)
                .append(betweenHosts == null ? "; other hosts are out of reach" : ", and between hosts " + betweenHosts)
                .append(".\n")
                .toString();
    }

    String json() {
        List<String> entries = new ArrayList<>();
        for (Availability provider : providers) {
            ProviderUnavailableException problem = provider.problem();
            entries.add(String.format(
                    "    {\"name\": %s, \"available\": %b, \"devices\": %s, \"reason\": %s, \"cure\": %s}",
                    quoted(provider.provider()),
                    problem == null,
                    provider.devices().stream().map(HostReport::quoted).toList(),
                    quoted(problem == null ? null : problem.reason()),
                    quoted(problem == null ? null : problem.cure())));
        }
        return String.format(
                Locale.ROOT,
                """
                {
                  "java": %s,
                  "processors": %d,
                  "memoryBytes": %d,
                  "freeMemoryBytes": %d,
                  "withinHost": %s,
                  "betweenHosts": %s,
                  "gpus": %s,
                  "nics": %s,
                  "providers": [
                %s
                  ]
                }
                """,
                quoted(Runtime.version().toString()),
                Runtime.getRuntime().availableProcessors(),
                HostMemory.total(),
                HostMemory.available(),
                quoted(withinHost),
                quoted(betweenHosts),
                array(devices.gpus().stream().map(this::json)),
                array(devices.ports().stream().map(this::json)),
                String.join(",\n", entries));
    }

    private String json(GpuFinder.Found gpu) {
        return String.format(
                "{\"pciAddress\": %s, \"name\": %s, \"nearestNics\": %s}",
                quoted(gpu.pciAddress()),
                quoted(gpu.name()),
                devices.nearest(gpu).stream().map(port -> quoted(port.name())).toList());
    }

    private String json(NicPort port) {
        return String.format(
                Locale.ROOT,
                "{\"name\": %s, \"pciAddress\": %s, \"gigabits\": %d, \"ethernet\": %b, \"used\": %b, \"problem\": %s}",
                quoted(port.name()),
                quoted(port.pciAddress()),
                port.gigabits(),
                port.ethernet(),
                devices.isUsed(port),
                quoted(port.problem()));
    }

    private static String array(Stream<String> entries) {
        String lines = entries.collect(Collectors.joining(",\n    "));
        return lines.isEmpty() ? "[]" : "[\n    " + lines + "\n  ]";
    }

    private static String wrapped(String words) {
        StringBuilder text = new StringBuilder();
        int column = INDENT.length();
        for (String word : words.strip().split("\\s+", -1)) {
            if (!text.isEmpty()) {
                boolean fits = column + 1 + word.length() <= WIDTH;
                text.append(fits ? " " : "\n" + INDENT);
                column = fits ? column + 1 : INDENT.length();
            }
            text.append(word);
            column += word.length();
        }
        return text.append('\n').toString();
    }

    /** Escapes all but printable ASCII, so that the result does not depend on the output's encoding. */
    private static String quoted(@Nullable String text) {
        if (text == null) {
            return "null";
        }
        StringBuilder json = new StringBuilder("\"");
        text.chars().forEach(c -> {
            if (c < ' ' || c > '~') {
                json.append(String.format("\\u%04x", c));
            } else {
                json.append(c == '"' || c == '\\' ? "\\" : "").append((char) c);
            }
        });
        return json.append('"').toString();
    }
}
