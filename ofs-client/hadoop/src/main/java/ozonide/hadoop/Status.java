package ozonide.hadoop;

import java.io.IOException;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.EtagSource;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.permission.FsPermission;
import org.slf4j.LoggerFactory;
import ozonide.hadoop.wire.Json;

/** A file's status. Its block locations are fetched when they are first wanted, which in most listings is never. */
class Status extends LocatedFileStatus {
    /** EtagSource came with Hadoop 3.3.2. */
    static final boolean HAS_ETAGS = FileStatus.class.getResource("EtagSource.class") != null;
    private static final long serialVersionUID = 1;

    /** Null for a directory. */
    final String lineage;
    final boolean hasWriter;
    private final transient Remote remote;

    private Status(Remote remote, String path, Json json) throws IOException {
        super(json.number("length"), json.text("type").equals("DIRECTORY"), (int) json.number("replication"),
                json.number("blockSize"), json.number("modificationTime"), json.number("accessTime"),
                new FsPermission(Short.parseShort(json.text("permission"), 8)), json.text("owner"), json.text("group"),
                null, remote.root.fromServer(path), false, json.is("encBit"), false, null);
        this.remote = remote;
        lineage = isDirectory() ? null : json.text("lineage");
        hasWriter = json.is("open");
    }

    static Status of(Remote remote, String path, Json json) throws IOException {
        return HAS_ETAGS && json.has("etag") ? Tagged.create(remote, path, json) : new Status(remote, path, json);
    }

    /** Locations are only hints, and this method may not throw, so a failure gives none. */
    @Override
    public synchronized BlockLocation[] getBlockLocations() {
        if (super.getBlockLocations() == null && isFile()) {
            setBlockLocations(Remote.anywhere(getLen(), 0));
            try {
                if (remote != null) {
                    setBlockLocations(remote.blocks(getPath(), getLen(), 0, getLen()));
                }
            } catch (IOException e) {
                LoggerFactory.getLogger(Status.class).warn("Cannot find where a file's blocks are", e);
            }
        }
        return super.getBlockLocations();
    }

    private static final class Tagged extends Status implements EtagSource {
        private static final long serialVersionUID = 1;

        private final String etag;

        private Tagged(Remote remote, String path, Json json) throws IOException {
            super(remote, path, json);
            etag = json.text("etag");
        }

        /** Returns the plain type, or else verifying the caller would load this class. */
        static Status create(Remote remote, String path, Json json) throws IOException {
            return new Tagged(remote, path, json);
        }

        @Override
        public String getEtag() {
            return etag;
        }
    }
}
