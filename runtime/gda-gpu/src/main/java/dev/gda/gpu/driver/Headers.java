package dev.gda.gpu.driver;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The device headers in this jar. */
public final class Headers {
    private static final Pattern INCLUDE = Pattern.compile("#include <(gda/\\w+\\.h)>");

    private Headers() {}

    /** Returns each one's text by the name that includes it. A jar cannot be listed, so the includes are followed. */
    public static Map<String, String> read() {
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
