package ozonide.hadoop.wire;

/** Hadoop's own byteToHexString formats each byte, which takes longer than a whole request should. */
public final class Hex {
    private Hex() { }

    /** In lower case. */
    public static String of(byte[] bytes) {
        char[] digits = new char[bytes.length * 2];
        for (int i = 0; i < bytes.length; i++) {
            digits[2 * i] = Character.forDigit(bytes[i] >> 4 & 15, 16);
            digits[2 * i + 1] = Character.forDigit(bytes[i] & 15, 16);
        }
        return new String(digits);
    }
}
