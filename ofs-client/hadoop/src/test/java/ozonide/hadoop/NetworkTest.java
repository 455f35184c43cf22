package ozonide.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Collections;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

final class NetworkTest extends Scratch {
    private static final String ENDPOINTS = "fs.o3.host.127.0.0.1.endpoints";
    private static final int PORT = Integer.parseInt(BUCKET.toUri().getAuthority().replaceFirst(".*:", ""));

    private FaultyRelay relay;

    @BeforeEach
    void goThroughARelay() throws IOException {
        relay = new FaultyRelay(PORT);
        reconnect(relay.url());
    }

    @AfterEach
    void closeTheRelay() throws IOException {
        relay.close();
    }

    private void reconnect(String endpoints) throws IOException {
        conf.set(ENDPOINTS, endpoints);
        fs.close();
        fs = another();
    }

    @Test
    void aCallIsOneRequestAndAllShareAConnection() throws Exception {
        Path moved = new Path(directory, "a/moved");
        fs.mkdirs(moved.getParent());
        write(file, 1000);
        fs.rename(file, moved);
        read(moved);
        FileStatus status = fs.listFiles(directory, true).next();
        fs.openFile(moved).withFileStatus(status).build().get().close();
        fs.delete(directory, true);
        assertThat(relay.operations)
                .containsExactly("MKDIRS", "OPENWRITER", "WRITE", "RENAME", "OPEN", "LISTTREE", "DELETE");
        assertThat(relay.connections).hasValue(1);
    }

    @Test
    void aScanTakesFewRequestsAndASeekKeepsTheConnection() throws IOException {
        write(file, 4 << 20);
        relay.operations.clear();
        int connections = relay.connections.get();
        read(file);
        assertThat(relay.operations.size()).isLessThanOrEqualTo(4);
        try (FSDataInputStream in = fs.open(file)) {
            for (int place = 3 << 20; place > 0; place -= 300_000) {
                in.seek(place);
                in.readInt();
            }
        }
        assertThat(relay.connections).hasValue(connections);
    }

    @Test
    void aChangeWhoseReplyIsLostTakesEffectOnce() throws IOException {
        AtomicInteger replies = new AtomicInteger();
        relay.onReply = reply -> replies.incrementAndGet() % 2 == 1 ? "" : reply;
        Path moved = new Path(directory, "moved");
        try (FSDataOutputStream out = fs.create(file, false)) {
            out.writeBytes("one ");
            out.hsync();
            out.writeBytes("two ");
        }
        assertThat(fs.rename(file, moved)).isTrue();
        try (FSDataOutputStream out = fs.create(file, false)) {
            out.writeBytes("three");
        }
        fs.concat(moved, new Path[] {file});
        assertArrayEquals("one two three".getBytes(), read(moved));
        assertThat(fs.delete(moved, false)).isTrue();
        assertThat(Collections.frequency(relay.operations, "RENAME")).isEqualTo(2);
    }

    @Test
    void aReplyThatBreaksOffIsResumed() throws IOException {
        byte[] bytes = write(file, 1_000_000);
        relay.onReply = reply -> reply.substring(0, Math.min(reply.length(), 90_000));
        assertArrayEquals(bytes, read(file));
        byte[] positioned = new byte[bytes.length];
        try (FSDataInputStream in = fs.open(file)) {
            in.readFully(0, positioned);
        }
        assertArrayEquals(bytes, positioned);
    }

    @Test
    void aProxyMaySendRepliesInChunks() throws IOException {
        relay.onReply = reply -> {
            String[] parts = reply.split("\r\n\r\n", 2);
            StringBuilder chunked = new StringBuilder(parts[0].replaceFirst("(?i)\r\ncontent-length: \\d+", ""));
            chunked.append("\r\nTransfer-Encoding: chunked\r\n\r\n");
            for (int at = 0; at < parts[1].length(); at += 100) {
                String chunk = parts[1].substring(at, Math.min(at + 100, parts[1].length()));
                chunked.append(Integer.toHexString(chunk.length())).append(";x\r\n").append(chunk).append("\r\n");
            }
            return chunked + "0\r\n\r\n";
        };
        assertArrayEquals(write(file, 300_000), read(file));
    }

    @Test
    void bytesChangedOnTheWayAreNotStored() throws IOException {
        relay.onRequest = request -> request.replace("right", "wrong");
        FSDataOutputStream out = fs.create(file);
        out.writeBytes("right");
        assertThatThrownBy(out::close).isInstanceOf(IOException.class);
        assertThat(read(file)).isEmpty();
        assertThat(((OzonideFileSystem) fs).isFileClosed(file)).isTrue();
    }

    @Test
    void anIdleWriterRenewsItsLeaseUntilItIsClosed() throws Exception {
        relay.onReply = reply -> reply.replace("\"leaseSeconds\":60", "\"leaseSeconds\": 1");
        try (FSDataOutputStream out = fs.create(file)) {
            out.writeBytes("a");
            out.hflush();
            AtomicInteger accepted = new AtomicInteger();
            relay.onReply = reply -> {
                accepted.addAndGet(reply.startsWith("HTTP/1.1 200") ? 1 : -1000);
                return reply;
            };
            while (Math.abs(accepted.get()) < 2) {
                Thread.sleep(20);
            }
            assertThat(accepted.get()).isPositive();
            out.writeBytes("b");
        }
        assertArrayEquals("ab".getBytes(), read(file));
    }

    @Test
    void aSilentNodeHoldsFewRenewalsHoweverManyFilesAreOpen() throws Exception {
        relay.onReply = reply -> reply.replace("\"leaseSeconds\":60", "\"leaseSeconds\": 1");
        for (int number = 0; number < 20; number++) {
            fs.create(new Path(directory, "open" + number));
        }
        AtomicInteger held = new AtomicInteger();
        CompletableFuture<Void> silence = new CompletableFuture<>();
        relay.onReply = reply -> {
            held.incrementAndGet();
            silence.join();
            return reply;
        };
        try {
            while (held.get() < 8) {
                Thread.sleep(20);
            }
            Thread.sleep(700);
            assertThat(held).hasValue(8);
        } finally {
            silence.complete(null);
            fs.close();
        }
    }

    @Test
    void aNodeThatHangsOrIsDownIsLeftForAnother() throws IOException {
        conf.set("fs.o3.timeout", "2s");
        conf.set("fs.o3.write.chunk", "16m");
        try (ServerSocket hung = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
                FaultyRelay down = new FaultyRelay(PORT)) {
            down.onReply = reply -> "HTTP/1.1 502 Bad Gateway\r\n\r\n";
            reconnect(String.join(",", "http://127.0.0.1:" + hung.getLocalPort(), down.url(), relay.url()));
            // The good node fails once, so the others get their turn, with more bytes than a socket takes unread.
            AtomicInteger replies = new AtomicInteger();
            FSDataOutputStream out = fs.create(file);
            relay.onReply = reply -> replies.incrementAndGet() == 1 ? "HTTP/1.1 503 Busy\r\n\r\n" : reply;
            byte[] bytes = noise(12 << 20);
            out.write(bytes);
            out.close();
            assertArrayEquals(bytes, read(file));
            assertThat(down.operations).isNotEmpty();
        }
    }

    @Test
    void plainHttpToATlsPortFailsAtOnce() {
        String decodeErrorAlert = "\25\3\3\0\2\2\62";
        relay.onReply = reply -> decodeErrorAlert;
        assertThatThrownBy(() -> fs.getFileStatus(file)).hasMessageContaining("fs.o3.tls");
        assertThat(relay.operations).hasSize(1);
    }

    @Test
    void whenNoNodeAnswersTheErrorNamesOne() throws IOException {
        conf.set("fs.o3.retry.time", "1s");
        reconnect(relay.url());
        relay.onReply = reply -> "";
        assertThatThrownBy(() -> fs.getFileStatus(file)).hasMessageContaining("failed at " + relay.url());
        assertThat(relay.operations.size()).isGreaterThan(1);
    }
}
