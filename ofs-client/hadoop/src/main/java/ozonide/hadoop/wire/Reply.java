package ozonide.hadoop.wire;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;

/** An HTTP/1.1 reply. Its connection is given back when the body has been read, or else by {@link #close}. */
public final class Reply {
    private static final int MAX_HEADERS = 200;
    private static final int MAX_WHOLE_BYTES = 256 << 20;
    /** Reading up to this much that nobody wants is cheaper than a new connection. */
    private static final int DRAIN_BYTES = 128 << 10;

    final int status;
    private final Map<String, String> headers = new HashMap<>();
    private final Consumer<Connection> pool;
    private final boolean chunked;
    /** Null once the body has ended. */
    private Connection connection;
    /** Of the body, or of its current chunk. */
    private long left;

    Reply(Connection connection, Consumer<Connection> pool) throws IOException {
        this.connection = connection;
        this.pool = pool;
        String line = connection.readLine();
        if (!line.startsWith("HTTP/1.") || line.length() < 12) {
            throw new ProtocolException("The reply is not HTTP");
        }
        status = (int) number(line.substring(9, 12), 10);
        readHeaders();
        chunked = "chunked".equalsIgnoreCase(headers.get("transfer-encoding"));
        if (chunked) {
            startChunk();
        } else if (status < 400 || headers.containsKey("content-length")) {
            left = number("content-length");
        } else {
            headers.put("connection", "close");
        }
        releaseIfEnded();
    }

    /** The value of a header that must be there, by its name in lower case. */
    public String header(String name) throws IOException {
        String value = headers.get(name);
        if (value == null) {
            throw new ProtocolException("The reply has no " + name + " header");
        }
        return value;
    }

    /** The value of a header that must be a count. */
    public long number(String name) throws IOException {
        return number(header(name), 10);
    }

    /** Reads at least one byte into a target that has room, or returns -1 at the body's end. */
    public int read(ByteBuffer target) throws IOException {
        if (connection == null) {
            return -1;
        }
        int position = target.position();
        try {
            int count = connection.read(target, (int) Math.min(left, target.remaining()));
            left -= count;
            if (chunked && left == 0) {
                connection.readLine();
                startChunk();
            }
            releaseIfEnded();
            return count;
        } catch (IOException e) {
            target.position(position);
            IOException failure = connection.failed(e);
            connection = null;
            throw failure;
        }
    }

    /** Reads the rest of the body. */
    public byte[] readAll() throws IOException {
        byte[] bytes = {};
        int count = 0;
        while (connection != null) {
            if (count + left > MAX_WHOLE_BYTES) {
                close();
                throw new ProtocolException("The reply is too long");
            }
            if (count + left > bytes.length) {
                bytes = Arrays.copyOf(bytes, (int) Math.max(count + left, 2L * count));
            }
            count += read(ByteBuffer.wrap(bytes, count, bytes.length - count));
        }
        return count == bytes.length ? bytes : Arrays.copyOf(bytes, count);
    }

    /** Drops the rest of the body. */
    public void close() {
        if (connection != null && (chunked || left > DRAIN_BYTES)) {
            connection.close();
            connection = null;
        }
        try {
            readAll();
        } catch (IOException ignored) {
            // The connection has been closed, and the bytes were not wanted.
        }
    }

    private void readHeaders() throws IOException {
        int count = 0;
        for (String line = connection.readLine(); !line.isEmpty(); line = connection.readLine()) {
            int colon = line.indexOf(':');
            if (colon < 0 || ++count > MAX_HEADERS) {
                throw new ProtocolException("The reply's headers are malformed");
            }
            headers.put(line.substring(0, colon).toLowerCase(Locale.ROOT), line.substring(colon + 1).trim());
        }
    }

    private void startChunk() throws IOException {
        left = number(connection.readLine().split(";", 2)[0], 16);
        if (left == 0) {
            readHeaders();
        }
    }

    private void releaseIfEnded() {
        if (left > 0) {
            return;
        }
        if ("close".equalsIgnoreCase(headers.get("connection"))) {
            connection.close();
        } else {
            pool.accept(connection);
        }
        connection = null;
    }

    private static long number(String text, int radix) throws ProtocolException {
        try {
            long value = Long.parseLong(text, radix);
            if (value >= 0 && value < Long.MAX_VALUE / 2) {
                return value;
            }
        } catch (NumberFormatException ignored) {
            // Reported below.
        }
        throw new ProtocolException("The reply has a malformed number");
    }
}
