package ozonide.hadoop.wire;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.apache.hadoop.net.NetUtils;

/** A node's address, its idle connections and its last failure. All filesystems of a JVM share them. */
final class Endpoint {
    private static final Pattern URL =
            Pattern.compile("(https?)://((?:\\[([\\p{XDigit}:.]+)]|([\\w.-]+))(?::(\\d{1,5}))?)/?");
    private static final long BACKOFF_NANOS = TimeUnit.MINUTES.toNanos(5);
    private static final Map<List<Object>, Endpoint> KNOWN = new HashMap<>();

    private final String url;
    private final String authority;
    private final String host;
    private final int port;
    private final SSLSocketFactory tls;
    private final int timeoutMillis;
    private final Deque<Connection> idle = new ConcurrentLinkedDeque<>();
    private volatile long failedNanos = System.nanoTime() - BACKOFF_NANOS;

    private Endpoint(String url, String caFile, int timeoutMillis) throws IOException {
        Matcher parts = URL.matcher(url);
        if (!parts.matches() || parts.group(5) != null && Integer.parseInt(parts.group(5)) > 65535) {
            throw new IOException("The endpoint " + url.replaceFirst("[^/]*//.*@", "")
                    + " is not http://HOST[:PORT] or https://HOST[:PORT]");
        }
        boolean secure = parts.group(1).equals("https");
        this.url = url;
        this.timeoutMillis = timeoutMillis;
        authority = parts.group(2);
        host = parts.group(3) == null ? parts.group(4) : parts.group(3);
        port = parts.group(5) != null ? Integer.parseInt(parts.group(5)) : secure ? 443 : 80;
        tls = secure ? trusting(caFile) : null;
    }

    static synchronized Endpoint of(String url, String caFile, int timeoutMillis) throws IOException {
        List<Object> key = Arrays.asList(url, caFile, timeoutMillis);
        if (!KNOWN.containsKey(key)) {
            KNOWN.put(key, new Endpoint(url, caFile, timeoutMillis));
        }
        return KNOWN.get(key);
    }

    private static SSLSocketFactory trusting(String caFile) throws IOException {
        if (caFile == null) {
            return (SSLSocketFactory) SSLSocketFactory.getDefault();
        }
        try (InputStream pem = Files.newInputStream(Paths.get(caFile))) {
            KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
            store.load(null, null);
            for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                store.setCertificateEntry(Integer.toString(store.size()), certificate);
            }
            if (store.size() == 0) {
                throw new CertificateException("there are none");
            }
            TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(store);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context.getSocketFactory();
        } catch (GeneralSecurityException | IOException e) {
            throw new IOException("Cannot read the certificates in " + caFile + ": " + e, e);
        }
    }

    /** Returns when the reply's head has come. */
    Reply send(Request request, Signer signer) throws IOException {
        byte[] head = signer.head(request, authority);
        Connection kept = idle.pollFirst();
        while (kept != null && !kept.isReusable()) {
            kept.close();
            kept = idle.pollFirst();
        }
        if (kept != null) {
            try {
                return exchange(kept, head, request);
            } catch (SocketTimeoutException e) {
                throw e;
            } catch (IOException ignored) {
                // The server may have closed it while it was idle, which says nothing about the server now.
            }
        }
        return exchange(new Connection(host, port, tls, timeoutMillis), head, request);
    }

    private Reply exchange(Connection connection, byte[] head, Request request) throws IOException {
        boolean written = true;
        try {
            connection.write(head, request.body);
        } catch (IOException e) {
            // A server that refuses a request stops reading it. Its reply says why; without one, the read fails too.
            written = false;
        }
        try {
            return new Reply(connection, written ? idle::addFirst : Connection::close);
        } catch (IOException e) {
            throw connection.failed(e);
        }
    }

    void noteFailure() {
        failedNanos = System.nanoTime();
    }

    /** In nanoseconds. All that have not failed lately give the same. */
    long sinceFailure() {
        return Math.min(System.nanoTime() - failedNanos, BACKOFF_NANOS);
    }

    boolean isOnThisMachine() {
        try {
            return NetUtils.isLocalAddress(InetAddress.getByName(host));
        } catch (UnknownHostException e) {
            return false;
        }
    }

    @Override
    public String toString() {
        return url;
    }
}
