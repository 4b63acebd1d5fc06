package dev.gda.link;

import dev.gda.api.os.Threads;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** What the members of a job share. It proves itself by answering challenges, and is never sent or printed. */
public final class Secret {
    public static final int MIN_LENGTH = 16;

    private static final String ALGORITHM = "HmacSHA256";
    private static final AtomicBoolean LOADED = new AtomicBoolean();

    private final String text;

    private Secret(String text) {
        this.text = text;
    }

    /** Has another thread load the JDK's cryptography, for which the first handshake would wait a tenth of a second. */
    public static void loadAhead() {
        if (!LOADED.getAndSet(true)) {
            var _ = Threads.startDaemon("gda-load-ciphers", () -> random().forPurpose(""));
        }
    }

    public static Secret random() {
        return new Secret(HexFormat.of().formatHex(randomBytes(32)));
    }

    /**
     * Takes a secret that the user made. A byte-order mark, space around it and the kind of line ending make no
     * difference. {@code source} names it in an error.
     */
    public static Secret of(String text, String source) {
        String stripped =
                String.join("\n", text.replace("\uFEFF", "").strip().lines().toList());
        if (stripped.length() < MIN_LENGTH) {
            throw new IllegalArgumentException("The secret in " + source + " has " + stripped.length()
                    + " characters, and needs " + MIN_LENGTH + ". Make one with: head -c 32 /dev/urandom | base64");
        }
        return new Secret(stripped);
    }

    /** Returns a secret that is the same for equal purposes, and tells nothing of this one or of other purposes'. */
    public Secret forPurpose(String purpose) {
        byte[] derived = prove("purpose", purpose.getBytes(StandardCharsets.UTF_8), new byte[0]);
        return new Secret(HexFormat.of().formatHex(derived));
    }

    /** Returns the text, to hand to a member by a private way. */
    public String reveal() {
        return text;
    }

    @Override
    public String toString() {
        return "(secret)";
    }

    byte[] prove(String role, byte[] first, byte[] second) {
        try {
            Mac mac = Mac.getInstance(ALGORITHM);
            mac.init(new SecretKeySpec(text.getBytes(StandardCharsets.UTF_8), ALGORITHM));
            mac.update(role.getBytes(StandardCharsets.UTF_8));
            mac.update(first);
            return mac.doFinal(second);
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JVM lacks " + ALGORITHM, e);
        }
    }

    static byte[] randomBytes(int count) {
        byte[] bytes = new byte[count];
        new SecureRandom().nextBytes(bytes);
        return bytes;
    }
}
