package ozonide.hadoop;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import ozonide.hadoop.wire.Client;
import ozonide.hadoop.wire.Json;
import ozonide.hadoop.wire.Request;

/** The cluster as one filesystem sees it. It counts the operations. Paths given as strings are the server's. */
final class Remote {
    /** A file up to this size is read sooner than a task can be placed near it. */
    private static final long NO_LOCALITY_BYTES = 1 << 20;

    final Root root;
    final Client client;
    private final FileSystem.Statistics statistics;

    Remote(Root root, Client client, FileSystem.Statistics statistics) {
        this.root = root;
        this.client = client;
        this.statistics = statistics;
    }

    Request query(String operation, String path) {
        statistics.incrementReadOps(1);
        return new Request("GET", operation, path);
    }

    Request change(String method, String operation, String path) {
        statistics.incrementWriteOps(1);
        return new Request(method, operation, path).idempotent();
    }

    Json call(Request request) throws IOException {
        return client.call(request);
    }

    /** For an operation with no parameters, whose reply has one field. */
    Json ask(String operation, String path, String field) throws IOException {
        return call(query(operation, path)).object(field);
    }

    /** Asks only about a file that is worth it. */
    BlockLocation[] blocks(Path file, long fileLength, long start, long length) throws IOException {
        return fileLength > NO_LOCALITY_BYTES
                ? blocks(root.toServer(file), start, length)
                : anywhere(fileLength, start);
    }

    BlockLocation[] blocks(String path, long start, long length) throws IOException {
        Json reply = call(query("GETFILEBLOCKLOCATIONS", path).with("offset", start).with("length", length));
        List<Json> blocks = reply.object("BlockLocations").list("BlockLocation", Json.class);
        BlockLocation[] locations = new BlockLocation[blocks.size()];
        for (int i = 0; i < locations.length; i++) {
            Json block = blocks.get(i);
            locations[i] = new BlockLocation(texts(block, "names"), texts(block, "hosts"),
                    texts(block, "topologyPaths"), block.number("offset"), block.number("length"));
        }
        return locations;
    }

    /** One block on "localhost", which is how Hadoop's filesystems say that any host will do. */
    static BlockLocation[] anywhere(long fileLength, long start) {
        String[] hosts = {"localhost"};
        return start < fileLength
                ? new BlockLocation[] {new BlockLocation(hosts, hosts, 0, fileLength)}
                : new BlockLocation[0];
    }

    private static String[] texts(Json json, String name) throws IOException {
        return json.list(name, String.class).toArray(new String[0]);
    }
}
