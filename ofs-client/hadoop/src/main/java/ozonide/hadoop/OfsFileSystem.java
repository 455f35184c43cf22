package ozonide.hadoop;

import org.apache.hadoop.fs.LeaseRecoverable;

/** A whole cluster: {@code ofs://HOST:PORT/VOLUME/BUCKET/PATH}. */
public class OfsFileSystem extends OzonideFileSystem {
    @Override
    public String getScheme() {
        return "ofs";
    }

    /** For {@code fs.ofs.impl}. It is not the default because it cannot be loaded before Hadoop 3.3.6. */
    public static final class Recoverable extends OfsFileSystem implements LeaseRecoverable {
        @Override
        boolean isLeaseRecoverable() {
            return true;
        }
    }
}
