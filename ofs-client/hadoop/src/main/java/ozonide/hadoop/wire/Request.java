package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.util.DataChecksum;

/** One WebHDFS operation. It can be sent any number of times. */
public final class Request {
    private static final Comparator<String[]> SIGNING_ORDER =
            Comparator.<String[], String>comparing(pair -> pair[0]).thenComparing(pair -> pair[1]);
    /** With a count, it makes an id unique. SecureRandom is too slow to ask each time, and takes a lock. */
    private static final String JVM_ID = UUID.randomUUID().toString().replace("-", "");
    private static final AtomicLong CHANGES = new AtomicLong();

    final String method;
    final String operation;
    final String path;
    ByteBuffer body = ByteBuffer.allocate(0);
    /** The body's CRC32C in base64, or null. */
    String checksum;
    boolean retries = true;
    private final List<String[]> parameters = new ArrayList<>();

    /** The path starts with the volume. */
    public Request(String method, String operation, String path) {
        this.method = method;
        this.operation = operation;
        this.path = path;
        with("op", operation);
    }

    /** Adds a parameter, unless its value is null. */
    public Request with(String name, Object value) {
        if (value != null) {
            parameters.add(new String[] {name, encode(value.toString(), false)});
        }
        return this;
    }

    /** Gives a change an id, so that it takes effect once however often it is sent. */
    public Request idempotent() {
        return with("requestid", System.currentTimeMillis() + "-" + JVM_ID + CHANGES.incrementAndGet());
    }

    /** Has it tried once at each endpoint, and no more. */
    public Request withoutRetries() {
        retries = false;
        return this;
    }

    /** Sets the body, which is not copied. */
    public Request body(byte[] bytes, int length) {
        // Hadoop picks the JDK's CRC32C, which is done in hardware, where there is one.
        DataChecksum crc = DataChecksum.newDataChecksum(DataChecksum.Type.CRC32C, Integer.MAX_VALUE);
        crc.update(bytes, 0, length);
        checksum = Base64.getEncoder().encodeToString(ByteBuffer.allocate(4).putInt((int) crc.getValue()).array());
        body = ByteBuffer.wrap(bytes, 0, length);
        return this;
    }

    String encodedPath() {
        return "/webhdfs/v1" + encode(path, true);
    }

    /** In the canonical form of SigV4. */
    String query() {
        parameters.sort(SIGNING_ORDER);
        StringJoiner query = new StringJoiner("&");
        for (String[] pair : parameters) {
            query.add(pair[0] + "=" + pair[1]);
        }
        return query.toString();
    }

    private static String encode(String text, boolean keepSlashes) {
        StringBuilder encoded = new StringBuilder(text.length() + 16);
        for (byte next : text.getBytes(UTF_8)) {
            boolean plain = next > 0 && (Character.isLetterOrDigit(next) || "-._~".indexOf(next) >= 0);
            if (plain || keepSlashes && next == '/') {
                encoded.append((char) next);
            } else {
                encoded.append('%').append("0123456789ABCDEF".charAt(next >> 4 & 15));
                encoded.append("0123456789ABCDEF".charAt(next & 15));
            }
        }
        return encoded.toString();
    }

    @Override
    public String toString() {
        return operation + " " + path;
    }
}
