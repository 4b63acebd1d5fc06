package dev.gda.cli.verify;

import dev.gda.api.os.HostMemory;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The file to attach to a bug. Each line is written at once, so that an interrupted run leaves what it had found. */
public final class Report implements AutoCloseable {
    private static final Pattern SHOWN = Pattern.compile("(GDA|UCX|IBV|RDMAV)_.*|LD_LIBRARY_PATH|-D.*");
    private static final Pattern SECRET =
            Pattern.compile("(?i).*(secret|token|passw|credential|([._]|api|access)key$).*");

    private final Writer file;
    private final Map<String, String> settings = new TreeMap<>();
    private final List<String> secrets;

    public Report(Path path, Map<String, String> environment, List<String> jvmFlags) throws IOException {
        Map<String, String> all = new TreeMap<>(environment);
        jvmFlags.stream().map(flag -> flag.split("=", 2)).forEach(parts -> all.put(parts[0], parts[parts.length - 1]));
        secrets = all.entrySet().stream()
                .filter(entry -> SHOWN.matcher(entry.getKey()).matches())
                .filter(entry -> SECRET.matcher(entry.getKey()).matches())
                .map(Map.Entry::getValue)
                .filter(value -> !value.isEmpty())
                .toList();
        all.keySet().removeIf(name -> !SHOWN.matcher(name).matches());
        settings.putAll(all);
        file = Files.newBufferedWriter(path);
    }

    /** Writes what is known of this host, its JDK and the settings. */
    public void describeHost(String version) throws IOException {
        add(version + ", " + Instant.now());
        add("Java " + Runtime.version() + " from " + System.getProperty("java.vm.vendor"));
        add(System.getProperty("os.name") + " " + System.getProperty("os.version") + " on "
                + System.getProperty("os.arch") + ", " + Runtime.getRuntime().availableProcessors() + " processors, "
                + (HostMemory.total() >> 20) + " MiB of memory");
        for (String limit : Files.readAllLines(Path.of("/proc/self/limits"))) {
            if (limit.matches("Max (locked memory|open files).*")) {
                add(limit.replaceAll(" +", " "));
            }
        }
        describeNics();
        for (Map.Entry<String, String> setting : settings.entrySet()) {
            add(setting.getKey() + "=" + setting.getValue());
        }
    }

    /** Adds a line to the file, with any secret among the settings blanked out. */
    void add(String line) throws IOException {
        for (String secret : secrets) {
            line = line.replace(secret, "(hidden)");
        }
        file.write(line + "\n");
        file.flush();
    }

    /** Adds a line to the file and shows it to the user. */
    public void show(String line) throws IOException {
        System.out.println(line);
        add("== " + line);
    }

    @Override
    public void close() throws IOException {
        file.close();
    }

    private void describeNics() throws IOException {
        Path folder = Path.of("/sys/class/infiniband");
        String[] nics = folder.toFile().list();
        for (String nic : nics == null ? new String[0] : nics) {
            for (String attribute : List.of("hca_type", "board_id", "fw_ver", "ports/1/link_layer", "ports/1/state")) {
                try {
                    add(nic + " " + attribute + ": "
                            + Files.readString(folder.resolve(nic, attribute)).strip());
                } catch (IOException absent) {
                    // Each driver has its own choice of attributes.
                }
            }
        }
    }
}
