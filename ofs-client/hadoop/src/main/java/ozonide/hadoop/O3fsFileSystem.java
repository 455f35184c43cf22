package ozonide.hadoop;

import org.apache.hadoop.fs.LeaseRecoverable;

/** One bucket: {@code o3fs://BUCKET.VOLUME.HOST:PORT/PATH}. */
public class O3fsFileSystem extends OzonideFileSystem {
    static final String SCHEME = "o3fs";

    @Override
    public String getScheme() {
        return SCHEME;
    }

    /** For {@code fs.o3fs.impl}. It is not the default because it cannot be loaded before Hadoop 3.3.6. */
    public static final class Recoverable extends O3fsFileSystem implements LeaseRecoverable {
        @Override
        boolean isLeaseRecoverable() {
            return true;
        }
    }
}
