package ozonide.hadoop;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.ProviderUtils;
import org.apache.hadoop.security.UserGroupInformation;
import ozonide.hadoop.stream.Uploads;
import ozonide.hadoop.wire.Client;
import ozonide.hadoop.wire.Request;
import ozonide.hadoop.wire.Settings;

/** The part of the filesystem that sets it up, and turns Hadoop's paths into requests. */
abstract class BaseFileSystem extends FileSystem {
    private static final long BLOCK_BYTES = 128 << 20;

    Remote remote;
    Uploads uploads;
    /** The Hadoop user's short name, which is recorded as the owner of new files and directories. */
    String user;
    FsPermission umask;
    private volatile Path workingDirectory;

    @Override
    public void initialize(URI name, Configuration conf) throws IOException {
        super.initialize(name, conf);
        setConf(conf);
        Root root = new Root(getScheme(), name);
        // A key store on this filesystem could not be read without the key.
        Configuration safe = ProviderUtils.excludeIncompatibleCredentialProviders(conf, BaseFileSystem.class);
        Settings settings = new Settings(safe, root.address, System::getenv);
        remote = new Remote(root, new Client(settings), statistics);
        uploads = new Uploads(remote.client, settings);
        user = UserGroupInformation.getCurrentUser().getShortUserName();
        umask = FsPermission.getUMask(conf);
        workingDirectory = getHomeDirectory();
    }

    @Override
    public URI getUri() {
        return remote.root.uri;
    }

    @Override
    public Path getHomeDirectory() {
        return new Path(getScheme(), getUri().getAuthority(), "/user/" + user);
    }

    @Override
    public Path getWorkingDirectory() {
        return workingDirectory;
    }

    @Override
    public void setWorkingDirectory(Path directory) {
        workingDirectory = makeQualified(directory);
    }

    /** There are no delegation tokens: each task signs with a key. */
    @Override
    public String getCanonicalServiceName() {
        return null;
    }

    @Override
    @SuppressWarnings("deprecation")
    public long getDefaultBlockSize() {
        return BLOCK_BYTES;
    }

    @Override
    public void close() throws IOException {
        try {
            if (uploads != null) {
                uploads.close();
            }
        } finally {
            super.close();
        }
    }

    /** The server's path for one of this filesystem's. */
    String locate(Path path) {
        checkPath(path);
        return remote.root.toServer(fixRelativePart(path));
    }

    Request query(String operation, Path path) {
        return remote.query(operation, locate(path));
    }

    Request put(String operation, Path path) {
        return remote.change("PUT", operation, locate(path));
    }

    Request post(String operation, Path path) {
        return remote.change("POST", operation, locate(path));
    }

    static String octal(FsPermission permission) {
        return Integer.toOctalString(permission.toShort());
    }
}
