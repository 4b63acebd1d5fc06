package dev.gda.api;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;

/** Reads the values of settings as people type them. */
final class SettingForms {
    private static final String SIZES =
            "give a size such as 65536, 512K, 256M, 256MiB or 1.5g (units are powers of 1024)";
    private static final String DURATIONS = "give a time such as 500ms, 30s, 1.5m or 2h, or off";
    private static final long NO_UNIT = 0;

    private SettingForms() {}

    static long size(String text) {
        return scaled(text, SettingForms::bytesIn, SIZES);
    }

    static Duration duration(String text) {
        return switch (lower(text)) {
            case "off", "none", "never" -> Duration.ZERO;
            default -> Duration.ofNanos(scaled(text, SettingForms::nanosIn, DURATIONS));
        };
    }

    static boolean flag(String text) {
        return switch (lower(text)) {
            case "1", "true", "yes", "on" -> true;
            case "0", "false", "no", "off" -> false;
            default -> throw new IllegalArgumentException("give 1, true, yes or on, or 0, false, no or off");
        };
    }

    static long integer(String text, long min, long max) {
        String forms = "give a whole number from " + min + " to " + max;
        try {
            long value = lower(text).startsWith("0x") ? Long.decode(text) : Long.parseLong(text);
            if (value < min || value > max) {
                throw new IllegalArgumentException(forms);
            }
            return value;
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(forms, e);
        }
    }

    static <E extends Enum<E>> E choice(String text, Class<E> type) {
        for (E constant : type.getEnumConstants()) {
            if (constant.name().equalsIgnoreCase(text.replace('-', '_'))) {
                return constant;
            }
        }
        throw new IllegalArgumentException("give one of " + lower(Arrays.toString(type.getEnumConstants())));
    }

    static List<String> list(String text) {
        List<String> names = new ArrayList<>();
        for (String name : text.split(",", -1)) {
            if (!name.isBlank()) {
                names.add(name.strip());
            }
        }
        return List.copyOf(names);
    }

    static List<String> providers(String text) {
        List<String> names = list(lower(text));
        if (names.isEmpty() || (names.contains("auto") && names.size() > 1)) {
            throw new IllegalArgumentException("give auto, one provider such as shm, or a list such as shm,verbs");
        }
        return names.contains("auto") ? List.of() : names;
    }

    private static long scaled(String text, ToLongFunction<String> units, String forms) {
        int end = 0;
        while (end < text.length() && "0123456789.".indexOf(text.charAt(end)) >= 0) {
            end++;
        }
        long unit = units.applyAsLong(lower(text.substring(end).strip()));
        if (unit == NO_UNIT) {
            throw new IllegalArgumentException(forms);
        }
        try {
            return new BigDecimal(text.substring(0, end))
                    .multiply(BigDecimal.valueOf(unit))
                    .setScale(0, RoundingMode.CEILING)
                    .longValueExact();
        } catch (NumberFormatException | ArithmeticException e) {
            throw new IllegalArgumentException(forms, e);
        }
    }

    private static long bytesIn(String unit) {
        return switch (unit) {
            case "", "b" -> 1;
            case "k", "kb", "ki", "kib" -> 1L << 10;
            case "m", "mb", "mi", "mib" -> 1L << 20;
            case "g", "gb", "gi", "gib" -> 1L << 30;
            case "t", "tb", "ti", "tib" -> 1L << 40;
            default -> NO_UNIT;
        };
    }

    private static long nanosIn(String unit) {
        return switch (unit) {
            case "ns" -> 1;
            case "us", "µs" -> 1_000;
            case "ms" -> 1_000_000;
            case "", "s", "sec", "secs", "second", "seconds" -> 1_000_000_000;
            case "m", "min", "mins", "minute", "minutes" -> 60_000_000_000L;
            case "h", "hr", "hour", "hours" -> 3_600_000_000_000L;
            default -> NO_UNIT;
        };
    }

    private static String lower(String text) {
        return text.toLowerCase(Locale.ROOT);
    }
}
