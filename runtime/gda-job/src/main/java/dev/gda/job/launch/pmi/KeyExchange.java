package dev.gda.job.launch.pmi;

import dev.gda.api.GdaException;
import dev.gda.link.Secret;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.MessageDigest;
import java.security.spec.X509EncodedKeySpec;
import javax.crypto.Cipher;
import javax.crypto.KeyAgreement;
import javax.crypto.spec.SecretKeySpec;

/** Passes a secret through a channel that others may read but not change: X25519, then AES key wrap. */
public final class KeyExchange {
    private static final String CURVE = "X25519";

    private final KeyPair keys;

    public KeyExchange() {
        try {
            keys = KeyPairGenerator.getInstance(CURVE).generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JVM lacks " + CURVE, e);
        }
    }

    public byte[] publicKey() {
        return keys.getPublic().getEncoded();
    }

    public byte[] seal(Secret secret, byte[] receiversKey) {
        return apply(Cipher.ENCRYPT_MODE, secret.reveal().getBytes(StandardCharsets.UTF_8), receiversKey);
    }

    public Secret open(byte[] sealed, byte[] sendersKey) {
        byte[] text = apply(Cipher.DECRYPT_MODE, sealed, sendersKey);
        return Secret.of(new String(text, StandardCharsets.UTF_8), "rank 0's message");
    }

    private byte[] apply(int mode, byte[] bytes, byte[] othersKey) {
        try {
            KeyAgreement agreement = KeyAgreement.getInstance(CURVE);
            agreement.init(keys.getPrivate());
            agreement.doPhase(KeyFactory.getInstance(CURVE).generatePublic(new X509EncodedKeySpec(othersKey)), true);
            byte[] key = MessageDigest.getInstance("SHA-256").digest(agreement.generateSecret());
            Cipher cipher = Cipher.getInstance("AES/KWP/NoPadding");
            cipher.init(mode, new SecretKeySpec(key, "AES"));
            return cipher.doFinal(bytes);
        } catch (GeneralSecurityException e) {
            throw new GdaException(
                    "Cannot join the job: a key from another rank is damaged. Run the same release on all hosts.", e);
        }
    }
}
