package ozonide.hadoop;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import ozonide.hadoop.wire.Background;

/** Stands between a client and the real server, notes the operations, and lets a test change whole messages. */
final class FaultyRelay implements Closeable {
    private static final Pattern LENGTH = Pattern.compile("(?i)\r\ncontent-length: (\\d+)");
    private static final Pattern OPERATION = Pattern.compile("[?&]op=(\\w+)");

    final List<String> operations = new CopyOnWriteArrayList<>();
    final AtomicInteger connections = new AtomicInteger();
    volatile UnaryOperator<String> onRequest = UnaryOperator.identity();
    /** The connection is cut after a reply that this has made shorter. */
    volatile UnaryOperator<String> onReply = UnaryOperator.identity();
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

    FaultyRelay(int serverPort) throws IOException {
        Background.WORKERS.submit(() -> {
            while (true) {
                Socket client = listener.accept();
                connections.incrementAndGet();
                Background.WORKERS.submit(() -> serve(client, serverPort));
            }
        });
    }

    String url() {
        return "http://127.0.0.1:" + listener.getLocalPort();
    }

    private Void serve(Socket client, int serverPort) throws IOException {
        try (client; Socket server = new Socket(InetAddress.getLoopbackAddress(), serverPort)) {
            InputStream requests = new BufferedInputStream(client.getInputStream());
            InputStream replies = new BufferedInputStream(server.getInputStream());
            while (true) {
                String request = message(requests);
                operations.add(OPERATION.matcher(request).results().findFirst().orElseThrow().group(1));
                server.getOutputStream().write(onRequest.apply(request).getBytes(ISO_8859_1));
                String reply = message(replies);
                String changed = onReply.apply(reply);
                client.getOutputStream().write(changed.getBytes(ISO_8859_1));
                if (changed.length() < reply.length()) {
                    return null;
                }
            }
        }
    }

    private static String message(InputStream in) throws IOException {
        StringBuilder head = new StringBuilder();
        while (head.indexOf("\r\n\r\n", head.length() - 4) < 0) {
            int next = in.read();
            if (next < 0) {
                throw new EOFException();
            }
            head.append((char) next);
        }
        Matcher length = LENGTH.matcher(head);
        return head + new String(in.readNBytes(length.find() ? Integer.parseInt(length.group(1)) : 0), ISO_8859_1);
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
