package ozonide.hadoop;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.NoSuchElementException;
import java.util.Queue;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.RemoteIterator;
import ozonide.hadoop.wire.Json;

/** A listing that holds one page at a time. It fetches the first at once, so that a missing path fails at once. */
final class Listing<T extends FileStatus> implements RemoteIterator<T> {
    private final Class<T> type;
    private final Remote remote;
    private final String path;
    private final boolean wholeTree;
    private final PathFilter filter;
    private final Queue<T> page = new ArrayDeque<>();
    /** Null after the last page. */
    private String cursor;

    private Listing(Class<T> type, Remote remote, String path, boolean wholeTree, PathFilter filter)
            throws IOException {
        this.type = type;
        this.remote = remote;
        this.path = path;
        this.wholeTree = wholeTree;
        this.filter = filter;
        fetch();
    }

    static <T extends FileStatus> Listing<T> children(Class<T> type, Remote remote, String path, PathFilter filter)
            throws IOException {
        return new Listing<>(type, remote, path, false, filter);
    }

    static <T extends FileStatus> Listing<T> filesBelow(Class<T> type, Remote remote, String path) throws IOException {
        return new Listing<>(type, remote, path, true, any -> true);
    }

    @Override
    public boolean hasNext() throws IOException {
        while (page.isEmpty() && cursor != null) {
            fetch();
        }
        return !page.isEmpty();
    }

    @Override
    public T next() throws IOException {
        if (!hasNext()) {
            throw new NoSuchElementException("No more entries in " + path);
        }
        return page.remove();
    }

    private void fetch() throws IOException {
        String operation = wholeTree ? "LISTTREE" : "LISTSTATUS_BATCH";
        Json listing = remote.call(remote.query(operation, path).with("cursor", cursor)).object("DirectoryListing");
        String parent = path.equals("/") ? path : path + "/";
        for (Json entry : listing.object("partialListing").object("FileStatuses").list("FileStatus", Json.class)) {
            if (!wholeTree || entry.text("type").equals("FILE")) {
                String name = entry.text("pathSuffix");
                Status status = Status.of(remote, name.isEmpty() ? path : parent + name, entry);
                if (filter.accept(status.getPath())) {
                    page.add(type.cast(status));
                }
            }
        }
        cursor = listing.number("remainingEntries") > 0 ? listing.text("cursor") : null;
    }
}
