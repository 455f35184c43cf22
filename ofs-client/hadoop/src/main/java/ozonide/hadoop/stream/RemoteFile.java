package ozonide.hadoop.stream;

import java.io.IOException;
import ozonide.hadoop.wire.Client;
import ozonide.hadoop.wire.Request;

/** A file as it was when it was opened. Its lineage keeps a reader from mixing its bytes with a successor's. */
public final class RemoteFile {
    private static final int HEAD_BYTES = 64 << 10;

    final Client client;
    final String path;
    final long length;
    private final String lineage;
    /** The first bytes, as far as they are at hand. */
    volatile byte[] head = {};

    /** For a file whose status is known. */
    public RemoteFile(Client client, String path, long length, String lineage) {
        this.client = client;
        this.path = path;
        this.length = length;
        this.lineage = lineage;
    }

    /** The request that finds the file brings its first bytes too, so a small file needs no other. */
    public static RemoteFile open(Client client, String path) throws IOException {
        return client.exchange(new Request("GET", "OPEN", path).with("length", HEAD_BYTES), reply -> {
            byte[] head = reply.readAll();
            RemoteFile file = new RemoteFile(client, path, reply.number("x-o3-length"), reply.header("x-o3-lineage"));
            file.head = head;
            return file;
        });
    }

    Request request(long start, long end) {
        Request request = new Request("GET", "OPEN", path).with("lineage", lineage);
        return request.with("offset", start).with("length", end - start);
    }
}
