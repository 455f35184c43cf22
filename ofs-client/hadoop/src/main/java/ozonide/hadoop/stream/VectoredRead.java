package ozonide.hadoop.stream;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.hadoop.fs.FileRange;
import ozonide.hadoop.wire.Background;

/**
 * Reads many ranges in the background, with one request for each run of close ones. This class is loaded only when
 * Hadoop calls for it, so it may use what 3.3.0 lacks.
 */
final class VectoredRead {
    private static final int PARALLEL_REQUESTS = 4;
    private static final int LONGEST_RUN_BYTES = 8 << 20;

    private final RemoteFile file;
    private final Consumer<ByteBuffer> release;
    private final Queue<List<Part>> runs = new ConcurrentLinkedQueue<>();

    VectoredRead(RemoteFile file, Consumer<ByteBuffer> release) {
        this.file = file;
        this.release = release;
    }

    /** Returns the number of bytes that it will read. Allocators are not all safe for threads, so it allocates here. */
    long start(List<? extends FileRange> ranges, IntFunction<ByteBuffer> allocate) throws IOException {
        long total = 0;
        List<Part> run = null;
        for (FileRange range : sortAndCheck(ranges)) {
            Part part = new Part(range, allocate.apply(range.getLength()));
            if (run == null || part.start - run.get(run.size() - 1).end > RangeReader.GAP_BYTES
                    || part.end - run.get(0).start > LONGEST_RUN_BYTES) {
                run = new ArrayList<>();
                runs.add(run);
            }
            run.add(part);
            total += range.getLength();
        }
        for (int workers = Math.min(runs.size(), PARALLEL_REQUESTS); workers > 0; workers--) {
            Background.WORKERS.execute(this::readRuns);
        }
        return total;
    }

    private List<FileRange> sortAndCheck(List<? extends FileRange> ranges) throws EOFException {
        List<FileRange> sorted = new ArrayList<>(ranges);
        sorted.sort(Comparator.comparingLong(FileRange::getOffset).thenComparingInt(FileRange::getLength));
        long end = 0;
        for (FileRange range : sorted) {
            if (range.getLength() < 0) {
                throw new IllegalArgumentException("The length of " + range + " is negative");
            }
            if (range.getOffset() < 0 || range.getOffset() > file.length - range.getLength()) {
                throw new EOFException(range + " is outside the " + file.length + " bytes of " + file.path);
            }
            if (range.getOffset() < end) {
                throw new IllegalArgumentException(range + " overlaps another range");
            }
            end = range.getOffset() + range.getLength();
        }
        return sorted;
    }

    private void readRuns() {
        for (List<Part> run = runs.poll(); run != null; run = runs.poll()) {
            try (RangeReader reader = new RangeReader(file, run.get(0).start, run.get(run.size() - 1).end)) {
                for (Part part : run) {
                    part.buffer.limit(part.buffer.position() + (int) (part.end - part.start));
                    reader.skipTo(part.start);
                    reader.readFully(part.buffer.duplicate());
                    part.data.complete(part.buffer);
                }
            } catch (IOException | RuntimeException | Error e) {
                for (Part part : run) {
                    if (part.data.completeExceptionally(e)) {
                        release.accept(part.buffer);
                    }
                }
            }
        }
    }

    private static final class Part {
        final long start;
        final long end;
        final ByteBuffer buffer;
        final CompletableFuture<ByteBuffer> data = new CompletableFuture<>();

        Part(FileRange range, ByteBuffer buffer) {
            this.start = range.getOffset();
            this.end = start + range.getLength();
            this.buffer = buffer;
            range.setData(data);
        }
    }
}
