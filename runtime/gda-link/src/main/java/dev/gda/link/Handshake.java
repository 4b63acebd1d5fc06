package dev.gda.link;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.security.MessageDigest;
import java.util.function.Consumer;

/**
 * Both ends prove that they hold the secret. The listener challenges first and proves itself last, so a stranger who
 * connects gets nothing to guess the secret against.
 */
final class Handshake {
    static final int MAX_FRAME = 128;

    private static final int MAGIC_AND_VERSION = 0x47444103;
    private static final int NONCE_BYTES = 16;

    private final Secret secret;
    private final boolean listening;
    private final Consumer<byte[]> sender;
    private final byte[] nonce = Secret.randomBytes(NONCE_BYTES);
    private byte[] peerNonce = new byte[0];

    Handshake(Secret secret, boolean listening, Consumer<byte[]> sender) {
        this.secret = secret;
        this.listening = listening;
        this.sender = sender;
    }

    void start() {
        if (listening) {
            sender.accept(greeting().toBytes());
        }
    }

    /** Takes the peer's next frame, and returns whether the peer is now trusted. */
    boolean accept(byte[] frame) {
        WireReader in = new WireReader(frame, "greeting");
        if (peerNonce.length > 0) {
            if (!in.getBoolean() || !proves(in, "listener")) {
                throw new WrongSecretException();
            }
            return true;
        }
        if (in.getInt() != MAGIC_AND_VERSION) {
            throw in.damaged("the other end is not this release of GDA");
        }
        peerNonce = in.getBytes();
        if (peerNonce.length != NONCE_BYTES) {
            throw in.damaged("its challenge has the wrong length");
        }
        if (!listening) {
            sender.accept(greeting()
                    .putBytes(secret.prove("caller", peerNonce, nonce))
                    .toBytes());
            return false;
        }
        if (!proves(in, "caller")) {
            sender.accept(new WireWriter().putBoolean(false).toBytes());
            throw new WrongSecretException();
        }
        byte[] proof = secret.prove("listener", peerNonce, nonce);
        sender.accept(new WireWriter().putBoolean(true).putBytes(proof).toBytes());
        return true;
    }

    private WireWriter greeting() {
        return new WireWriter().putInt(MAGIC_AND_VERSION).putBytes(nonce);
    }

    private boolean proves(WireReader in, String role) {
        return MessageDigest.isEqual(in.getBytes(), secret.prove(role, nonce, peerNonce));
    }

    /** The two ends hold different secrets. */
    static final class WrongSecretException extends IllegalArgumentException {
        private static final long serialVersionUID = 1;

        WrongSecretException() {
            super("the two ends hold different secrets");
        }
    }
}
