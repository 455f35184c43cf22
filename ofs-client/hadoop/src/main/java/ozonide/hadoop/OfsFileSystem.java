package ozonide.hadoop;

import org.apache.hadoop.fs.LeaseRecoverable;

/** A whole cluster: {@code ofs://HOST:PORT/VOLUME/BUCKET/PATH}. */
public class OfsFileSystem extends OzonideFileSystem {
    static final String SCHEME = "ofs";

    @Override
    public String getScheme() {
        return SCHEME;
    }

    /** For {@code fs.ofs.impl}. It is not the default because it cannot be loaded before Hadoop 3.3.6. */
    public static final class Recoverable extends OfsFileSystem implements LeaseRecoverable {
        @Override
        boolean isLeaseRecoverable() {
            return true;
        }
    }
}
