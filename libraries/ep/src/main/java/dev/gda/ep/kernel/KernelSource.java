package dev.gda.ep.kernel;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.Setting;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;

/** The kernel's files as one text, for a run-time compiler. */
final class KernelSource {
    /** The threads of a block: fewer suit a GPU with few registers, or a stand-in for one. */
    static final Setting<Integer> THREADS = Setting.integer("ep.threads", 512, 64, 1024);

    /** Each after those that it includes. */
    private static final List<String> FILES = List.of(
            "numbers.h", "round.h", "pieces.h", "signals.h", "routing.h", "dispatch.h", "combine.h", "kernel.cu");

    private KernelSource() {}

    static String text(int threads) {
        StringBuilder text = new StringBuilder("#define EP_THREADS " + threads + "\n");
        for (String file : FILES) {
            try (InputStream in = Objects.requireNonNull(KernelSource.class.getResourceAsStream(file), file)) {
                text.append("#line 1 \"").append(file).append("\"\n");
                text.append(new String(in.readAllBytes(), UTF_8).replaceAll("(?m)^(#pragma once|#include \".*)$", ""));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        return text.toString();
    }
}
