package ozonide.hadoop.wire;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ProtocolException;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sends requests to a cluster, and tries again, at other nodes too, until one answers. Safe for many threads. */
public final class Client {
    private static final Logger LOG = LoggerFactory.getLogger(Client.class);
    private static final int FIRST_PAUSE_MILLIS = 50;
    private static final int LONGEST_PAUSE_MILLIS = 2000;
    private static final Comparator<Endpoint> LEAST_RECENTLY_FAILED = Comparator.comparingLong(Endpoint::sinceFailure);

    /** Those on this machine first, since a task is placed on a node that holds its blocks. */
    private final List<Endpoint> endpoints = new ArrayList<>();
    private final Signer signer;
    private final long retryNanos;

    /** Takes what it wants of a successful reply. If it fails, the request is sent again. */
    public interface Reader<T> {
        /** Must read the body to its end, close the reply, or keep it to do so later. */
        T read(Reply reply) throws IOException;
    }

    /** Checks the settings, and connects to nothing yet. */
    public Client(Settings settings) throws IOException {
        List<String> urls = new ArrayList<>(settings.endpoints());
        Collections.shuffle(urls);
        for (String url : urls) {
            Endpoint endpoint = Endpoint.of(url, settings.caFile(), settings.timeoutMillis());
            endpoints.add(urls.size() > 1 && endpoint.isOnThisMachine() ? 0 : endpoints.size(), endpoint);
        }
        signer = settings.signer();
        retryNanos = TimeUnit.MILLISECONDS.toNanos(settings.retryMillis());
    }

    /** For a reply that is a JSON object, or empty. */
    public Json call(Request request) throws IOException {
        return Json.parse(exchange(request, Reply::readAll));
    }

    /** For any reply. An error reply is thrown as the exception that Hadoop's programs expect. */
    public <T> T exchange(Request request, Reader<T> reader) throws IOException {
        long started = System.nanoTime();
        long pauseMillis = FIRST_PAUSE_MILLIS;
        int misconfigured = 0;
        for (int attempts = 1; ; attempts++) {
            Endpoint endpoint = Collections.max(endpoints, LEAST_RECENTLY_FAILED);
            ErrorReply error;
            try {
                Reply reply = endpoint.send(request, signer);
                if (reply.status / 100 == 2) {
                    return reader.read(reply);
                }
                error = new ErrorReply(reply);
                error.throwIfTransient();
            } catch (IOException e) {
                endpoint.noteFailure();
                misconfigured = isMisconfiguration(e) ? misconfigured + 1 : 0;
                boolean late = !request.retries || System.nanoTime() - started >= retryNanos;
                String message = request + " failed at " + endpoint + ": " + e;
                if (late && attempts >= endpoints.size() || misconfigured >= endpoints.size()) {
                    throw new IOException(message, e);
                }
                if (attempts == 1) {
                    LOG.warn("{}. Trying again.", printable(message));
                }
                if (attempts % endpoints.size() == 0) {
                    pause(pauseMillis, message);
                    pauseMillis = Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS);
                }
                continue;
            }
            throw error.toException(request);
        }
    }

    /** A retry does not help with these. TLS also wraps plain failures of the network, which are transient. */
    private static boolean isMisconfiguration(IOException failure) {
        return failure instanceof UnknownHostException || failure instanceof ProtocolException
                || failure instanceof SSLException && !(failure.getCause() instanceof IOException);
    }

    private static String printable(String text) {
        return text.replaceAll("\\p{Cntrl}", "?");
    }

    private static void pause(long millis, String why) throws InterruptedIOException {
        try {
            Thread.sleep(ThreadLocalRandom.current().nextLong(millis / 2, millis));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted after " + why);
        }
    }
}
