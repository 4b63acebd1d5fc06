package dev.gda.gpu.layout;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The device headers in this jar. */
public final class Headers {
    private static final Pattern INCLUDE = Pattern.compile("#include <(gda/\\w+\\.h)>");

    private static final Pattern KIND = Pattern.compile("KIND = QueueKind\\((\\d+)\\);");
    private static final Map<String, String> TEXTS = Collections.unmodifiableMap(followIncludes());

    /** What they declare. */
    public static final CDeclarations TYPES = new CDeclarations(String.join("\n", TEXTS.values()));

    /** Each {@code gda::QueueKind} by its name. A NIC family is named like its header. */
    public static final Map<String, Long> QUEUE_KINDS = Map.copyOf(queueKinds());

    private Headers() {}

    /** Returns each one's text by the name that includes it. */
    public static Map<String, String> read() {
        return TEXTS;
    }

    private static Map<String, Long> queueKinds() {
        Map<String, Long> kinds = new HashMap<>();
        TYPES.enumerators("QueueKind").forEach((kind, name) -> kinds.put(name.toLowerCase(Locale.ROOT), kind));
        TEXTS.forEach((file, text) -> KIND.matcher(text)
                .results()
                .forEach(found -> kinds.put(file.replaceAll("gda/|\\.h", ""), Long.valueOf(found.group(1)))));
        return kinds;
    }

    /** A jar cannot be listed. */
    private static Map<String, String> followIncludes() {
        Map<String, String> texts = new TreeMap<>();
        Queue<String> wanted = new ArrayDeque<>(List.of("gda/gin.h", "gda/shmem.h"));
        for (String name = wanted.poll(); name != null; name = wanted.poll()) {
            if (!texts.containsKey(name)) {
                String text = resource(name);
                texts.put(name, text);
                INCLUDE.matcher(text).results().forEach(found -> wanted.add(found.group(1)));
            }
        }
        return texts;
    }

    /** Leaves files that are up to date alone, and replaces the others in one step, so builds may run meanwhile. */
    public static void writeTo(Path folder) throws IOException {
        for (Map.Entry<String, String> header : read().entrySet()) {
            Path file = folder.resolve(header.getKey());
            if (!Files.exists(file) || !Files.readString(file).equals(header.getValue())) {
                Path draft = Files.createDirectories(folder.resolve("gda"))
                        .resolve("." + ProcessHandle.current().pid() + "-"
                                + Thread.currentThread().threadId());
                Files.move(Files.writeString(draft, header.getValue()), file, StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    private static String resource(String name) {
        try (InputStream in = Headers.class.getResourceAsStream("/dev/gda/gpu/include/" + name)) {
            return new String(Objects.requireNonNull(in, name).readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
