package ozonide.hadoop.stream;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import ozonide.hadoop.wire.Reply;

/** Reads one range of a file from its start. When a reply breaks off, it asks for the rest. */
final class RangeReader implements AutoCloseable {
    /** Reading through a gap up to this long is cheaper than another request. */
    static final int GAP_BYTES = 128 << 10;

    final long end;
    private final RemoteFile file;
    private long position;
    private Reply reply;

    /** The range must lie within the file. */
    RangeReader(RemoteFile file, long start, long end) {
        this.file = file;
        this.position = start;
        this.end = end;
    }

    /** Whether an offset is here or a little ahead. */
    boolean isNear(long offset) {
        return offset >= position && offset - position <= GAP_BYTES;
    }

    void skipTo(long offset) throws IOException {
        if (reply == null) {
            position = offset;
        } else if (offset > position) {
            readFully(ByteBuffer.allocate((int) (offset - position)));
        }
    }

    void readFully(ByteBuffer target) throws IOException {
        while (target.hasRemaining()) {
            read(target);
        }
    }

    /** Reads at least one byte. The target must have room, and the range must not have ended. */
    int read(ByteBuffer target) throws IOException {
        int count = readSome(target);
        position += count;
        return count;
    }

    private int readSome(ByteBuffer target) throws IOException {
        byte[] head = file.head;
        if (position < head.length) {
            int count = (int) Math.min(target.remaining(), Math.min(head.length, end) - position);
            target.put(head, (int) position, count);
            return count;
        }
        if (reply != null) {
            try {
                return readReply(reply, target);
            } catch (IOException e) {
                reply = null;
            }
        }
        // The first bytes are part of the exchange, so that one which brings none counts as a failed attempt.
        return file.client.exchange(file.request(position, end), fresh -> {
            int count = readReply(fresh, target);
            reply = fresh;
            return count;
        });
    }

    private int readReply(Reply from, ByteBuffer target) throws IOException {
        int count = from.read(target);
        if (count < 0) {
            throw new ProtocolException("The reply ends before byte " + end);
        }
        return count;
    }

    @Override
    public void close() {
        if (reply != null) {
            reply.close();
            reply = null;
        }
    }
}
