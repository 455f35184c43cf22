package ozonide.hadoop.stream;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.hadoop.fs.ByteBufferPositionedReadable;
import org.apache.hadoop.fs.ByteBufferReadable;
import org.apache.hadoop.fs.CanUnbuffer;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.StreamCapabilities;

/**
 * Reads a file. After a seek it asks for little, and for more each time that the reader goes straight on, so it suits
 * scans and random reads alike. Positioned reads take no lock.
 */
public final class FileInput extends FSInputStream
        implements ByteBufferReadable, ByteBufferPositionedReadable, CanUnbuffer, StreamCapabilities {
    private static final int FIRST_WINDOW_BYTES = 32 << 10;
    private static final int WINDOW_GROWTH = 8;
    private static final int LARGEST_WINDOW_BYTES = 128 << 20;
    private static final List<String> CAPABILITIES =
            Arrays.asList(READBYTEBUFFER, PREADBYTEBUFFER, UNBUFFER, VECTOREDIO);

    private final RemoteFile file;
    private final FileSystem.Statistics statistics;
    private final ByteBuffer oneByte = ByteBuffer.allocate(1);
    private RangeReader window;
    private long windowBytes;
    private long position;
    private volatile boolean closed;

    public FileInput(RemoteFile file, FileSystem.Statistics statistics) {
        this.file = file;
        this.statistics = statistics;
    }

    @Override
    public synchronized int read() throws IOException {
        oneByte.clear();
        return read(oneByte) < 0 ? -1 : oneByte.get(0) & 0xff;
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        return read(ByteBuffer.wrap(bytes, offset, length));
    }

    /** Fills the target unless the file ends: many programs take a short read for the end. */
    @Override
    public synchronized int read(ByteBuffer target) throws IOException {
        int count = readable(position, target);
        if (count <= 0) {
            return count;
        }
        long start = position;
        long end = start + count;
        int room = target.position();
        try {
            while (position < end) {
                moveWindow(end - position);
                position += window.read(target);
            }
        } catch (IOException e) {
            // The caller is not told of a part that was read, so another attempt must start where this one did.
            position = start;
            target.position(room);
            closeWindow();
            throw e;
        }
        statistics.incrementBytesRead(count);
        return count;
    }

    private void moveWindow(long wanted) throws IOException {
        boolean goesOn = window != null && window.isNear(position);
        if (goesOn && position < window.end) {
            window.skipTo(position);
            return;
        }
        closeWindow();
        windowBytes = Math.max(wanted, goesOn ? windowBytes * WINDOW_GROWTH : FIRST_WINDOW_BYTES);
        windowBytes = Math.min(windowBytes, LARGEST_WINDOW_BYTES);
        window = new RangeReader(file, position, Math.min(position + windowBytes, file.length));
    }

    private void closeWindow() {
        if (window != null) {
            window.close();
            window = null;
        }
    }

    @Override
    public int read(long start, byte[] bytes, int offset, int length) throws IOException {
        validatePositionedReadArgs(start, bytes, offset, length);
        return read(start, ByteBuffer.wrap(bytes, offset, length));
    }

    @Override
    public int read(long start, ByteBuffer target) throws IOException {
        int count = readable(start, target);
        if (count > 0) {
            try (RangeReader range = new RangeReader(file, start, start + count)) {
                for (int done = 0; done < count;) {
                    done += range.read(target);
                }
            }
            statistics.incrementBytesRead(count);
        }
        return count;
    }

    @Override
    public void readFully(long start, ByteBuffer target) throws IOException {
        read(start, target);
        if (target.hasRemaining()) {
            throw new EOFException(FSExceptionMessages.EOF_IN_READ_FULLY);
        }
    }

    /** What a read will return. */
    private int readable(long start, ByteBuffer target) throws IOException {
        checkOpen();
        if (start < 0) {
            throw new EOFException(FSExceptionMessages.NEGATIVE_SEEK);
        }
        if (!target.hasRemaining()) {
            return 0;
        }
        return start >= file.length ? -1 : (int) Math.min(target.remaining(), file.length - start);
    }

    @Override
    public void readVectored(List<? extends FileRange> ranges, IntFunction<ByteBuffer> allocate) throws IOException {
        readVectored(ranges, allocate, buffer -> { });
    }

    @Override
    public void readVectored(List<? extends FileRange> ranges, IntFunction<ByteBuffer> allocate,
            Consumer<ByteBuffer> release) throws IOException {
        checkOpen();
        statistics.incrementBytesRead(new VectoredRead(file, Objects.requireNonNull(release)).start(ranges, allocate));
    }

    @Override
    public synchronized void seek(long target) throws IOException {
        checkOpen();
        if (target < 0) {
            throw new EOFException(FSExceptionMessages.NEGATIVE_SEEK + ": " + target);
        }
        if (target > file.length) {
            throw new EOFException(FSExceptionMessages.CANNOT_SEEK_PAST_EOF + ": " + target);
        }
        position = target;
    }

    @Override
    public synchronized long skip(long count) throws IOException {
        long skipped = Math.max(0, Math.min(count, file.length - position));
        seek(position + skipped);
        return skipped;
    }

    @Override
    public synchronized long getPos() {
        return position;
    }

    @Override
    public synchronized int available() throws IOException {
        checkOpen();
        return (int) Math.min(file.length - position, Integer.MAX_VALUE);
    }

    @Override
    public boolean seekToNewSource(long target) {
        return false;
    }

    @Override
    public synchronized void unbuffer() {
        closeWindow();
        file.head = new byte[0];
    }

    @Override
    public boolean hasCapability(String capability) {
        return CAPABILITIES.contains(capability.toLowerCase(Locale.ROOT));
    }

    @Override
    public void close() {
        closed = true;
        unbuffer();
    }

    private void checkOpen() throws IOException {
        if (closed) {
            throw new IOException(file.path + ": " + FSExceptionMessages.STREAM_IS_CLOSED);
        }
    }
}
