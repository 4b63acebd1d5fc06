package dev.gda.ep.kernel;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.ep.ScaleType;
import dev.gda.ep.TokenType;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.ManifestLayout;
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
            "numbers.h",
            "round.h",
            "pieces.h",
            "signals.h",
            "links.h",
            "routing.h",
            "dispatch.h",
            "combine.h",
            "kernel.cu");

    private static final String TEXT =
            sharedNumbers() + FILES.stream().map(KernelSource::read).collect(Collectors.joining());

    /** The kernel's structs and constants. */
    static final CDeclarations TYPES = new CDeclarations(TEXT);

    private KernelSource() {}

    static String text(int threads) {
        return "#define EP_THREADS " + threads + "\n" + TEXT;
    }

    /** Returns the kernel's number for a constant of {@link Step}, {@link CallKind}, {@link TokenType} or {@link ScaleType}. */
    @SuppressWarnings("EnumOrdinal")
    static long codeOf(Enum<?> constant) {
        return constant instanceof CallKind kind ? kind.code : constant.ordinal() + 1L;
    }

    private static String sharedNumbers() {
        Map<String, Integer> constants = new LinkedHashMap<>();
        constants.put("SLOTS", WindowLayout.SLOTS);
        constants.put("MOST_STEPS", Step.MOST);
        constants.put("ANNOUNCING", Step.ANNOUNCING);
        constants.put("CHOICES_PER_THREAD", Step.CHOICES_PER_THREAD);
        constants.put("SHARED_MARK_WORDS", Step.SHARED_MARK_WORDS);
        constants.put("ANNOUNCED", RoundSignals.ANNOUNCED);
        constants.put("RELAYED", RoundSignals.RELAYED);
        constants.put("FINISHED", RoundSignals.FINISHED);
        constants.put("STOPPED", RoundSignals.STOPPED);
        constants.put("ROWS", RoundSignals.ROWS);
        constants.put("RETURNS", RoundSignals.RETURNS);
        constants.put("TOKENS", WindowLayout.COUNT_TOKENS);
        constants.put("RECEIVED", WindowLayout.COUNT_RECEIVED);
        constants.put("LOST_TOKENS", WindowLayout.COUNT_LOST_TOKENS);
        constants.put("NETWORK_ROWS", WindowLayout.COUNT_NETWORK_ROWS);
        constants.put("NETWORK_BYTES", WindowLayout.COUNT_NETWORK_BYTES);
        constants.put("REQUESTS", WindowLayout.COUNT_REQUESTS);
        constants.put("EXPERTS", WindowLayout.COUNT_EXPERTS);
        constants.put("HEADER_BYTES", (int) ManifestLayout.HEADER_BYTES);
        constants.put("CHOICE_BYTES", ManifestLayout.CHOICE_BYTES);
        constants.put("EXPERT_LEVEL", ManifestLayout.EXPERT_LEVEL);
        constants.put("RANK_LEVEL", ManifestLayout.RANK_LEVEL);
        constants.put("HOST_LEVEL", ManifestLayout.HOST_LEVEL);
        constants.put("CHOSEN", ManifestLayout.CHOSEN);
        constants.put("LOST", ManifestLayout.LOST);
        constants.put("FLAG_BITS", ManifestLayout.FLAG_BITS);
        constants.put("TIERS", Links.TIERS);
        constants.put("NOT_SERVED", Links.NOT_SERVED);
        constants.put("DIRECT_HOP", Links.DIRECT);
        StringBuilder text = new StringBuilder("namespace ep {\n");
        constants.forEach((name, value) -> text.append("constexpr int " + name + " = " + value + ";\n"));
        return text + declare(Step.class, "") + declare(CallKind.class, "") + declare(TokenType.class, "")
                + declare(ScaleType.class, "SCALE_") + "}\n";
    }

    private static String declare(Class<? extends Enum<?>> type, String prefix) {
        return Stream.of(type.getEnumConstants())
                .map(constant -> prefix + constant.name() + " = " + codeOf(constant))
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
