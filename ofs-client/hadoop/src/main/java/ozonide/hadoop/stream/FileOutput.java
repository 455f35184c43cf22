package ozonide.hadoop.stream;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.hadoop.fs.Syncable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import ozonide.hadoop.wire.Background;
import ozonide.hadoop.wire.Json;
import ozonide.hadoop.wire.Request;

/** Writes a file in chunks that are sent in parallel, and keeps its lease. After one failure, every call fails. */
public final class FileOutput extends OutputStream implements Syncable, StreamCapabilities {
    private static final Logger LOG = LoggerFactory.getLogger(FileOutput.class);
    private static final int FIRST_BUFFER_BYTES = 4096;
    private static final byte[] NO_BYTES = {};

    private final Uploads uploads;
    private final String path;
    private final String writer;
    private final boolean hidden;
    private final long firstOffset;
    private final Future<?> renewalTimer;
    /** Oldest first. Their number is how far this writer may be ahead of the file's end. */
    private final Queue<Future<?>> sent = new ArrayDeque<>();
    private byte[] buffer = NO_BYTES;
    private int buffered;
    private long offset;
    private IOException failure;
    private boolean closed;
    private boolean warned;
    /** Only the timer's thread uses it. */
    private Future<?> lastRenewal;

    private interface Step {
        void run() throws IOException, InterruptedException, ExecutionException;
    }

    /** Sends an OPENWRITER request. */
    public FileOutput(Uploads uploads, String path, Request open) throws IOException {
        Json opened = uploads.client.call(open).object("Writer");
        this.uploads = uploads;
        this.path = path;
        writer = opened.text("id");
        hidden = opened.is("hidden");
        firstOffset = opened.object("FileStatus").number("length");
        offset = firstOffset;
        renewalTimer = Background.every(opened.number("leaseSeconds") * 1000 / 3, this::renewLease);
        uploads.open.add(this);
    }

    /** The file's length when it was opened. */
    public long firstOffset() {
        return firstOffset;
    }

    @Override
    public synchronized void write(int value) throws IOException {
        makeRoom(1);
        buffer[buffered++] = (byte) value;
    }

    @Override
    public synchronized void write(byte[] bytes, int start, int length) throws IOException {
        ByteBuffer source = ByteBuffer.wrap(bytes, start, length);
        checkUsable();
        while (source.hasRemaining()) {
            makeRoom(source.remaining());
            int count = Math.min(source.remaining(), buffer.length - buffered);
            source.get(buffer, buffered, count);
            buffered += count;
        }
    }

    /** The buffer starts small, since most files are, and a job may have thousands open. */
    private void makeRoom(int wanted) throws IOException {
        checkUsable();
        if (buffered == uploads.chunkBytes) {
            attempt(() -> {
                awaitAllBut(uploads.parallelism - 1);
                sent.add(uploads.send(request(offset), buffer));
            });
            offset += buffered;
            buffered = 0;
            // The array is no longer this writer's, even if there is no memory for the next.
            buffer = NO_BYTES;
            buffer = uploads.takeChunk();
        } else if (buffered == buffer.length) {
            long size = Math.max(FIRST_BUFFER_BYTES, Math.max(2L * buffered, (long) buffered + wanted));
            buffer = Arrays.copyOf(buffer, (int) Math.min(size, uploads.chunkBytes));
        }
    }

    /** The server syncs all that it takes, so this is the same as hsync. */
    @Override
    public void hflush() throws IOException {
        hsync();
    }

    @Override
    public synchronized void hsync() throws IOException {
        checkUsable();
        if (hidden && !warned) {
            warned = true;
            LOG.warn("In a versioned bucket, hflush and hsync keep nothing: a file appears when it is closed.");
        }
        attempt(() -> {
            if (buffered > 0) {
                uploads.client.call(request(offset).body(buffer, buffered));
                offset += buffered;
                buffered = 0;
            }
            awaitAllBut(0);
        });
    }

    @Override
    public boolean hasCapability(String capability) {
        return !hidden && (capability.equalsIgnoreCase("hflush") || capability.equalsIgnoreCase("hsync"));
    }

    @Override
    public synchronized void close() throws IOException {
        if (closed) {
            return;
        }
        try {
            checkUsable();
            attempt(() -> {
                awaitAllBut(0);
                uploads.client.call(request(offset).with("close", true).idempotent().body(buffer, buffered));
            });
            uploads.giveBack(buffer);
        } finally {
            closed = true;
            end();
        }
    }

    /** Closing a hidden writer would put half a file in the place of a whole one. */
    synchronized void closeUnfinished() throws IOException {
        if (!hidden) {
            try {
                close();
            } finally {
                // So that the stream's owner hears of a failure from its own close.
                closed = failure == null;
            }
        } else if (!closed && failure == null) {
            fail(new IOException("The filesystem was closed before the stream"));
        }
    }

    private void awaitAllBut(int count) throws InterruptedException, ExecutionException {
        while (sent.size() > count || !sent.isEmpty() && sent.peek().isDone()) {
            sent.remove().get();
        }
    }

    private void attempt(Step step) throws IOException {
        try {
            step.run();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw fail(new InterruptedIOException("Interrupted while writing " + path));
        } catch (ExecutionException e) {
            throw fail(e.getCause());
        } catch (IOException | RuntimeException e) {
            throw fail(e);
        }
    }

    /** Gives up the lease, so that another attempt need not wait for it to run out. */
    private IOException fail(Throwable cause) {
        failure = cause instanceof IOException ? (IOException) cause : new IOException(cause.getMessage(), cause);
        end();
        try {
            uploads.client.call(new Request("POST", "ABANDON", path).with("writer", writer).withoutRetries());
        } catch (IOException | RuntimeException e) {
            failure.addSuppressed(e);
        }
        return failure;
    }

    private void end() {
        renewalTimer.cancel(false);
        uploads.open.remove(this);
        buffer = null;
    }

    /** If the lease is lost, the next WRITE says so. */
    private void renewLease() {
        if (lastRenewal == null || lastRenewal.isDone()) {
            lastRenewal = uploads.renewals.submit(() -> uploads.client.call(request(firstOffset).withoutRetries()));
        }
    }

    private Request request(long at) {
        return new Request("POST", "WRITE", path).with("writer", writer).with("offset", at);
    }

    private void checkUsable() throws IOException {
        if (failure != null) {
            throw new IOException("Writing " + path + " has failed: " + failure.getMessage(), failure);
        }
        if (closed) {
            throw new IOException(path + ": " + FSExceptionMessages.STREAM_IS_CLOSED);
        }
    }
}
