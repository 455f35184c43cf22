package ozonide.hadoop.stream;

import java.io.IOException;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.io.MultipleIOException;
import ozonide.hadoop.wire.Background;
import ozonide.hadoop.wire.Client;
import ozonide.hadoop.wire.Request;
import ozonide.hadoop.wire.Settings;

/** What the writers of one filesystem share. Each holds up to one chunk; those being sent are limited here. */
public final class Uploads {
    private static final int PARALLEL_RENEWALS = 8;

    final Client client;
    final int chunkBytes;
    final int parallelism;
    final Set<FileOutput> open = ConcurrentHashMap.newKeySet();
    /** Of leases. They take no permit, so that slow chunks cannot cost an idle writer its file. */
    final ExecutorService renewals = Background.atMost(PARALLEL_RENEWALS);
    private final Semaphore permits;
    private final Queue<SoftReference<byte[]>> spareChunks;

    public Uploads(Client client, Settings settings) {
        this.client = client;
        chunkBytes = settings.chunkBytes();
        parallelism = settings.parallelWrites();
        permits = new Semaphore(parallelism, true);
        spareChunks = new ArrayBlockingQueue<>(parallelism);
    }

    byte[] takeChunk() {
        SoftReference<byte[]> spare = spareChunks.poll();
        byte[] chunk = spare == null ? null : spare.get();
        return chunk == null ? new byte[chunkBytes] : chunk;
    }

    void giveBack(byte[] buffer) {
        if (buffer.length == chunkBytes) {
            spareChunks.offer(new SoftReference<>(buffer));
        }
    }

    /** Waits for a permit, then sends a whole chunk in the background and keeps its array. */
    Future<?> send(Request write, byte[] chunk) throws InterruptedException {
        permits.acquire();
        try {
            return Background.WORKERS.submit(() -> {
                try {
                    return client.call(write.body(chunk, chunk.length));
                } finally {
                    giveBack(chunk);
                    permits.release();
                }
            });
        } catch (OutOfMemoryError noThread) {
            permits.release();
            throw noThread;
        }
    }

    /** Ends the writers that their owners left open. */
    public void close() throws IOException {
        List<IOException> failures = new ArrayList<>();
        for (FileOutput output : open) {
            try {
                output.closeUnfinished();
            } catch (IOException e) {
                failures.add(e);
            }
        }
        if (!failures.isEmpty()) {
            throw MultipleIOException.createIOException(failures);
        }
    }
}
