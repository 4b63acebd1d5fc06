package dev.gda.api;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a device or a job. A value comes from the builder, else from a {@code gda.*} system property, else
 * from a {@code GDA_*} environment variable, else from its default. Immutable.
 */
public final class Settings {
    /** The providers to use, in order of preference. Empty, written {@code auto}, lets the library choose. */
    public static final Setting<List<String>> PROVIDER = Setting.of("provider", List.of(), SettingForms::providers);

    /** The devices to use, by name. Empty means all that are usable. */
    public static final Setting<List<String>> DEVICES = Setting.list("devices");

    /** The size of each rank's symmetric heap. Zero picks one from the host's memory. */
    public static final Setting<Long> HEAP = Setting.size("heap", 0);

    /** The limit on any one wait. Zero means none. */
    public static final Setting<Duration> TIMEOUT = Setting.duration("timeout", Duration.ZERO);

    /** The limit on joining a job and on connecting. Zero means none. */
    public static final Setting<Duration> STARTUP = Setting.duration("startup", Duration.ofMinutes(2));

    /** How long a peer may be silent before it counts as failed. Zero means for ever. */
    public static final Setting<Duration> LIVENESS = Setting.duration("liveness", Duration.ofSeconds(30));

    /** Whether operations go through the CPU proxy. */
    public static final Setting<Boolean> PROXY = Setting.flag("proxy", false);

    /** Whether {@code shmem} and {@code gin} deliver as late as they may, and report races. It is for testing. */
    public static final Setting<Boolean> CHECK = Setting.flag("check", false);

    private static final String PREFIX = "gda.";
    private static final List<Setting<?>> CORE =
            List.of(PROVIDER, DEVICES, HEAP, TIMEOUT, STARTUP, LIVENESS, PROXY, CHECK);
    private static final SettingNames NAMES = new SettingNames(CORE);

    private final Map<String, String> explicit;
    private final Map<String, String> properties = new HashMap<>();
    private final Map<String, String> environment;

    private Settings(Builder builder) {
        explicit = Map.copyOf(builder.values);
        environment = builder.environment;
        for (String property : System.getProperties().stringPropertyNames()) {
            if (property.startsWith(PREFIX)) {
                properties.put(property.substring(PREFIX.length()), System.getProperty(property, ""));
            }
        }
    }

    /** Returns the settings that the system properties and the environment give. */
    public static Settings defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    /** Returns a builder that starts from these settings. */
    public Builder toBuilder() {
        Builder builder = new Builder().environment(environment);
        builder.values.putAll(explicit);
        return builder;
    }

    /**
     * Returns the value of a setting.
     *
     * @throws IllegalArgumentException if its text is not valid, with the valid forms
     */
    public <T> T get(Setting<T> setting) {
        String name = setting.name();
        T value = read(setting, explicit.get(name), "the setting " + name);
        if (value == null) {
            value = read(setting, properties.get(name), "-D" + PREFIX + name);
        }
        if (value == null) {
            value = read(setting, environment.get(setting.variable()), setting.variable());
        }
        if (value == null && name.equals(HEAP.name())) {
            value = read(setting, environment.get("SHMEM_SYMMETRIC_SIZE"), "SHMEM_SYMMETRIC_SIZE");
        }
        return value == null ? setting.defaultValue() : value;
    }

    /** Returns the environment variables in use, which also tell how the process was launched. */
    public Map<String, String> environment() {
        return environment;
    }

    /** Returns a sentence on each {@code GDA_*} variable and {@code gda.*} property that looks like a misspelt setting. */
    public static List<String> misspeltNames() {
        return NAMES.nearMisses(System.getenv().keySet(), System.getProperties().stringPropertyNames());
    }

    private static <T> @Nullable T read(Setting<T> setting, @Nullable String text, String source) {
        return text == null || text.isBlank() ? null : setting.parse(text, source);
    }

    /** Collects settings. Not thread-safe. */
    public static final class Builder {
        private final Map<String, String> values = new HashMap<>();
        private Map<String, String> environment = System.getenv();

        private Builder() {}

        /** Sets {@code auto}, one provider's name, or a list such as {@code shm,verbs}. */
        public Builder provider(String names) {
            return set(PROVIDER.name(), names);
        }

        public Builder heap(long bytes) {
            return set(HEAP.name(), Long.toString(bytes));
        }

        public Builder timeout(Duration limit) {
            return set(TIMEOUT.name(), TimeUnit.NANOSECONDS.convert(limit) + "ns");
        }

        public Builder proxy(boolean on) {
            return set(PROXY.name(), Boolean.toString(on));
        }

        public Builder check(boolean on) {
            return set(CHECK.name(), Boolean.toString(on));
        }

        /**
         * Sets any setting by its name without the {@code gda.} prefix. A provider from elsewhere starts the names of
         * its own with its name and a dot.
         *
         * @throws IllegalArgumentException if no module on the path declares it, unless it starts with the word of a
         *     module that is absent
         */
        public Builder set(String name, String text) {
            NAMES.require(name);
            values.put(name, text);
            return this;
        }

        /** Uses these variables in place of the process's own. */
        public Builder environment(Map<String, String> variables) {
            environment = Map.copyOf(variables);
            return this;
        }

        /**
         * Returns the settings.
         *
         * @throws IllegalArgumentException if one of those declared in {@link Settings} is not valid
         */
        public Settings build() {
            Settings settings = new Settings(this);
            for (Setting<?> setting : CORE) {
                settings.get(setting);
            }
            return settings;
        }
    }
}
