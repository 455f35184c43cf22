package ozonide.hadoop.wire;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import org.apache.hadoop.io.IOUtils;

/**
 * A buffered socket, for one thread at a time. It is closed when no byte has moved for its timeout: that ends a read
 * or write that is stuck, and frees a connection that is idle or forgotten.
 */
final class Connection {
    private static final int BUFFER_BYTES = 64 << 10;
    private static final int WRITE_BYTES = 256 << 10;
    private static final int MAX_CONNECT_MILLIS = 5000;
    /** The first byte of a TLS server's answer to plain HTTP. */
    private static final byte TLS_ALERT = 21;
    private static final Set<Connection> OPEN = ConcurrentHashMap.newKeySet();

    static {
        Background.every(500, () -> OPEN.forEach(Connection::closeIfSilent));
    }

    private final Socket socket = new Socket(Proxy.NO_PROXY);
    private final int timeoutMillis;
    private final InputStream in;
    private final OutputStream out;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private int start;
    private int end;
    private volatile long activeNanos = System.nanoTime();
    private volatile boolean timedOut;

    /** With a null factory, it is plain TCP. */
    Connection(String host, int port, SSLSocketFactory tls, int timeoutMillis) throws IOException {
        this.timeoutMillis = timeoutMillis;
        OPEN.add(this);
        try {
            socket.setTcpNoDelay(true);
            socket.connect(new InetSocketAddress(host, port), Math.min(timeoutMillis, MAX_CONNECT_MILLIS));
            Socket stream = tls == null ? socket : secure(tls, host, port);
            in = stream.getInputStream();
            out = stream.getOutputStream();
        } catch (IOException e) {
            throw failed(e);
        }
    }

    private Socket secure(SSLSocketFactory tls, String host, int port) throws IOException {
        SSLSocket secure = (SSLSocket) tls.createSocket(socket, host, port, true);
        SSLParameters parameters = secure.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        secure.setSSLParameters(parameters);
        secure.startHandshake();
        return secure;
    }

    /** A small request goes in one packet. */
    void write(byte[] head, ByteBuffer body) throws IOException {
        int length = body.remaining();
        if (head.length + length <= buffer.length) {
            System.arraycopy(head, 0, buffer, 0, head.length);
            System.arraycopy(body.array(), 0, buffer, head.length, length);
            write(buffer, head.length + length);
        } else {
            write(head, head.length);
            write(body.array(), length);
        }
    }

    private void write(byte[] bytes, int length) throws IOException {
        for (int done = 0; done < length; done += WRITE_BYTES) {
            activeNanos = System.nanoTime();
            out.write(bytes, done, Math.min(WRITE_BYTES, length - done));
        }
    }

    /** Reads a line of a reply's head, without its end. */
    String readLine() throws IOException {
        int scanned = 0;
        while (true) {
            if (start < end && buffer[start] == TLS_ALERT) {
                throw new ProtocolException("The server wants TLS: set fs.o3.tls, or give https:// endpoints");
            }
            for (; start + scanned < end; scanned++) {
                if (buffer[start + scanned] == '\n') {
                    String line = new String(buffer, start, scanned, StandardCharsets.ISO_8859_1);
                    start += scanned + 1;
                    return line.trim();
                }
            }
            if (scanned == buffer.length || scanned > 0 && buffer[start] < '\n') {
                throw new ProtocolException("The reply is not HTTP");
            }
            fill();
        }
    }

    /** Reads at least one byte, and at most {@code most}, which must fit the target. */
    int read(ByteBuffer target, int most) throws IOException {
        if (start == end && most >= buffer.length && target.hasArray()) {
            int count = receive(target.array(), target.arrayOffset() + target.position(), most);
            target.position(target.position() + count);
            return count;
        }
        if (start == end) {
            fill();
        }
        int count = Math.min(most, end - start);
        target.put(buffer, start, count);
        start += count;
        return count;
    }

    private void fill() throws IOException {
        System.arraycopy(buffer, start, buffer, 0, end - start);
        end -= start;
        start = 0;
        end += receive(buffer, end, buffer.length - end);
    }

    private int receive(byte[] bytes, int offset, int most) throws IOException {
        activeNanos = System.nanoTime();
        int count = in.read(bytes, offset, most);
        if (count < 0) {
            throw new EOFException("The server closed the connection");
        }
        return count;
    }

    boolean isReusable() {
        return start == end && !socket.isClosed();
    }

    /** Closes it, and returns what to throw. */
    IOException failed(IOException cause) {
        close();
        return timedOut ? new SocketTimeoutException("Nothing came for " + timeoutMillis / 1000 + " s") : cause;
    }

    /** Closes the socket below TLS, which never blocks. */
    void close() {
        OPEN.remove(this);
        IOUtils.closeSocket(socket);
    }

    private void closeIfSilent() {
        if (System.nanoTime() - activeNanos > TimeUnit.MILLISECONDS.toNanos(timeoutMillis)) {
            timedOut = true;
            close();
        }
    }
}
