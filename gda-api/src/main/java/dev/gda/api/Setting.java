package dev.gda.api;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/**
 * One setting: its name, its default, and how its text is read. The name {@code a.b} is the system property
 * {@code gda.a.b} and the environment variable {@code GDA_A_B}. Immutable.
 */
public final class Setting<T> {
    private final String name;
    private final T defaultValue;
    private final Function<String, T> parser;

    private Setting(String name, T defaultValue, Function<String, T> parser) {
        this.name = name;
        this.defaultValue = defaultValue;
        this.parser = parser;
    }

    /** The parser gets trimmed text, and refuses it with an {@link IllegalArgumentException} that gives the valid forms. */
    public static <T> Setting<T> of(String name, T defaultValue, Function<String, T> parser) {
        return new Setting<>(name, defaultValue, parser);
    }

    public static Setting<String> text(String name, String defaultValue) {
        return of(name, defaultValue, Function.identity());
    }

    /** Names separated by commas; none by default. */
    public static Setting<List<String>> list(String name) {
        return of(name, List.of(), SettingForms::list);
    }

    /** A number of bytes, such as {@code 256M}, {@code 256MiB} or {@code 1.5g}. */
    public static Setting<Long> size(String name, long defaultValue) {
        return of(name, defaultValue, SettingForms::size);
    }

    /** A time, such as {@code 30s} or {@code 500ms}; {@code off} is zero. */
    public static Setting<Duration> duration(String name, Duration defaultValue) {
        return of(name, defaultValue, SettingForms::duration);
    }

    public static Setting<Boolean> flag(String name, boolean defaultValue) {
        return of(name, defaultValue, SettingForms::flag);
    }

    /** A whole number from {@code min} to {@code max}. The default may lie outside, to mean "not set". */
    public static Setting<Integer> integer(String name, int defaultValue, int min, int max) {
        return of(name, defaultValue, text -> (int) SettingForms.integer(text, min, max));
    }

    /** As {@link #integer}, for 64 bits. */
    public static Setting<Long> wholeNumber(String name, long defaultValue, long min, long max) {
        return of(name, defaultValue, text -> SettingForms.integer(text, min, max));
    }

    /** One of an enum's constants, in any case. */
    public static <E extends Enum<E>> Setting<E> choice(String name, E defaultValue) {
        return of(name, defaultValue, text -> SettingForms.choice(text, defaultValue.getDeclaringClass()));
    }

    public String name() {
        return name;
    }

    public T defaultValue() {
        return defaultValue;
    }

    /** Returns the name of the environment variable. */
    public String variable() {
        return variableOf(name);
    }

    /**
     * Reads {@code text}.
     *
     * @param source where the text came from, for the error message
     * @throws IllegalArgumentException with the valid forms
     */
    public T parse(String text, String source) {
        try {
            return parser.apply(text.strip());
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("'" + text + "' is not valid for " + source + ": " + e.getMessage(), e);
        }
    }

    static String variableOf(String name) {
        return "GDA_" + name.toUpperCase(Locale.ROOT).replace('.', '_');
    }
}
