package dev.gda.link;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;

/** Finds the secret of a launch that brings none of its own. */
public final class Secrets {
    /** A variable only, never a property: a command line is there for every user of the host to read. */
    public static final String VARIABLE = "GDA_SECRET";

    public static final Setting<String> FILE = Setting.text("secret.file", "");

    private static final int LARGEST_FILE = 4096;
    private static final String MAKE_ONE = "(umask 077; head -c 32 /dev/urandom | base64 > FILE)";

    private Secrets() {}

    /** Returns the secret that the environment or the settings give, or throws what {@code refusal} makes of the cure. */
    public static Secret given(Settings settings, Function<String, RuntimeException> refusal) {
        String text = settings.environment().getOrDefault(VARIABLE, "");
        String file = settings.get(FILE);
        if (text.isBlank() && file.isEmpty()) {
            throw refusal.apply(
                    "Set " + FILE.variable() + " to a file that all of them can read, made with " + MAKE_ONE);
        }
        return text.isBlank() ? Secret.of(read(file), FILE.variable() + "'s file") : Secret.of(inUtf8(text), VARIABLE);
    }

    /** With no locale, as in most containers, the JVM replaces each byte beyond ASCII; the kernel still has them. */
    private static String inUtf8(String value) {
        if (value.indexOf('\uFFFD') < 0 || !value.equals(System.getenv(VARIABLE))) {
            return value;
        }
        try {
            for (String entry : Files.readString(Path.of("/proc/self/environ"), StandardCharsets.ISO_8859_1)
                    .split("\0", -1)) {
                if (entry.startsWith(VARIABLE + "=")) {
                    return decode(entry.substring(VARIABLE.length() + 1).getBytes(StandardCharsets.ISO_8859_1));
                }
            }
            throw new IOException("It was set after the process started");
        } catch (IOException e) {
            throw new GdaException("Cannot read " + VARIABLE + " as UTF-8 text. Set " + FILE.variable()
                    + " instead, to a file made with " + MAKE_ONE + ".");
        }
    }

    /** UTF-16 without a byte-order mark is valid UTF-8, but for its zeros. */
    private static String decode(byte[] bytes) throws CharacterCodingException {
        String text = StandardCharsets.UTF_8
                .newDecoder()
                .decode(ByteBuffer.wrap(bytes))
                .toString();
        if (text.indexOf(0) >= 0) {
            throw new CharacterCodingException();
        }
        return text;
    }

    /** Does not repeat the name in errors, in case the secret itself was given there by mistake. */
    private static String read(String file) {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            byte[] bytes = in.readNBytes(LARGEST_FILE + 1);
            if (bytes.length > LARGEST_FILE) {
                throw new GdaException("The file that " + FILE.variable() + " names has more than " + LARGEST_FILE
                        + " bytes, too many for a secret. Make one with " + MAKE_ONE + ".");
            }
            return decode(bytes);
        } catch (CharacterCodingException e) {
            throw new GdaException("The file that " + FILE.variable() + " names is not UTF-8 text. Save it as UTF-8,"
                    + " not as UTF-16 or raw bytes, or make one with " + MAKE_ONE + ".");
        } catch (IOException e) {
            throw new GdaException("Cannot read the file that " + FILE.variable() + " names ("
                    + e.getClass().getSimpleName() + "). It must exist on every host; make it with " + MAKE_ONE + ".");
        }
    }
}
