package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.InvalidKeyException;
import java.security.MessageDigest;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** SigV4's two hashes. Each thread keeps its own, since getInstance searches the providers and uses reflection. */
final class Sha256 {
    private static final String HMAC = "HmacSHA256";
    private static final ThreadLocal<Sha256> OWN = ThreadLocal.withInitial(Sha256::new);

    private final MessageDigest digest;
    private final Mac mac;

    private Sha256() {
        try {
            digest = MessageDigest.getInstance("SHA-256");
            mac = Mac.getInstance(HMAC);
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JVM cannot compute HMAC-SHA256", e);
        }
    }

    static byte[] of(String text) {
        return OWN.get().digest.digest(text.getBytes(UTF_8));
    }

    /** Java 8 has no HexFormat, and Hadoop's byteToHexString takes longer than a whole request should. */
    static String hex(byte[] hash) {
        char[] digits = new char[hash.length * 2];
        for (int i = 0; i < hash.length; i++) {
            digits[2 * i] = Character.forDigit(hash[i] >> 4 & 15, 16);
            digits[2 * i + 1] = Character.forDigit(hash[i] & 15, 16);
        }
        return new String(digits);
    }

    static byte[] hmac(byte[] key, String text) {
        Mac mac = OWN.get().mac;
        try {
            mac.init(new SecretKeySpec(key, HMAC));
        } catch (InvalidKeyException e) {
            throw new IllegalStateException("This JVM refuses the key for HMAC-SHA256", e);
        }
        return mac.doFinal(text.getBytes(UTF_8));
    }
}
