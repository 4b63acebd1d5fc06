package dev.gda.ep.kernel;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.ep.TokenType;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.RoundSignals;
import dev.gda.gpu.layout.CDeclarations;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The kernel's files as one text, for a run-time compiler. The numbers that it shares with Java are declared here. */
final class KernelSource {
    /** Each after those that it includes. */
    private static final List<String> FILES = List.of(
            "numbers.h", "round.h", "pieces.h", "signals.h", "routing.h", "dispatch.h", "combine.h", "kernel.cu");

    private static final String TEXT =
            sharedNumbers() + FILES.stream().map(KernelSource::read).collect(Collectors.joining());

    /** The kernel's structs and constants. */
    static final CDeclarations TYPES = new CDeclarations(TEXT);

    private KernelSource() {}

    static String text(int threads) {
        return "#define EP_THREADS " + threads + "\n" + TEXT;
    }

    /** Returns the kernel's number for a constant of {@link Step}, {@link CallKind} or {@link TokenType}. */
    @SuppressWarnings("EnumOrdinal")
    static long codeOf(Enum<?> constant) {
        return constant instanceof CallKind kind ? kind.code : constant.ordinal() + 1L;
    }

    private static String sharedNumbers() {
        Map<String, Integer> constants = new LinkedHashMap<>();
        constants.put("SLOTS", WindowLayout.SLOTS);
        constants.put("STEP_BITS", Step.BITS);
        constants.put("ANNOUNCED", RoundSignals.ANNOUNCED);
        constants.put("RELAYED", RoundSignals.RELAYED);
        constants.put("FINISHED", RoundSignals.FINISHED);
        constants.put("STOPPED", RoundSignals.KINDS);
        constants.put("TOKENS", WindowLayout.COUNT_TOKENS);
        constants.put("RECEIVED", WindowLayout.COUNT_RECEIVED);
        constants.put("LOST_TOKENS", WindowLayout.COUNT_LOST_TOKENS);
        constants.put("NETWORK_ROWS", WindowLayout.COUNT_NETWORK_ROWS);
        constants.put("EXPERTS", WindowLayout.COUNT_EXPERTS);
        constants.put("HEADER_BYTES", (int) WindowLayout.HEADER_BYTES);
        constants.put("CHOICE_WORDS", WindowLayout.CHOICE_WORDS);
        StringBuilder text = new StringBuilder("namespace ep {\n");
        constants.forEach((name, value) -> text.append("constexpr int " + name + " = " + value + ";\n"));
        return text + declare(Step.class) + declare(CallKind.class) + declare(TokenType.class) + "}\n";
    }

    private static String declare(Class<? extends Enum<?>> type) {
        return Stream.of(type.getEnumConstants())
                .map(constant -> constant.name() + " = " + codeOf(constant))
                .collect(Collectors.joining(", ", "enum " + type.getSimpleName() + " : unsigned { ", " };\n"));
    }

    private static String read(String file) {
        try (InputStream in = Objects.requireNonNull(KernelSource.class.getResourceAsStream(file), file)) {
            return "#line 1 \"" + file + "\"\n"
                    + new String(in.readAllBytes(), UTF_8).replaceAll("(?m)^(#pragma once|#include \".*)$", "");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
