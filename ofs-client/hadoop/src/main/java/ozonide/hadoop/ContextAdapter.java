package ozonide.hadoop;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.AbstractFileSystem;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.FsStatus;
import org.apache.hadoop.fs.InvalidPathException;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.impl.OpenFileParameters;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * The filesystem as FileContext wants it. Hadoop's DelegateToFileSystem would not do: it overwrites in two steps,
 * has no xattrs, and rejects an authority such as bucket.volume.127.0.0.1:9878.
 */
abstract class ContextAdapter extends AbstractFileSystem {
    private final OzonideFileSystem fs;

    ContextAdapter(OzonideFileSystem fs, URI uri, Configuration conf) throws IOException, URISyntaxException {
        super(new URI(fs.getScheme() + ":///"), fs.getScheme(), false, -1);
        this.fs = fs;
        fs.initialize(uri, conf);
    }

    /** Hadoop's own compares hosts, and would take any two buckets at an IP address for one. */
    @Override
    public void checkPath(Path path) {
        URI uri = path.toUri();
        boolean mine = uri.getScheme() == null
                ? uri.getAuthority() == null && path.isUriPathAbsolute()
                : uri.getScheme().equalsIgnoreCase(fs.getScheme())
                        && String.valueOf(uri.getAuthority()).equalsIgnoreCase(String.valueOf(getUri().getAuthority()));
        if (!mine) {
            throw new InvalidPathException("Wrong FS: " + path + ", expected: " + getUri());
        }
    }

    @Override
    public int getUriDefaultPort() {
        return -1;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ContextAdapter && getUri().equals(((ContextAdapter) other).getUri());
    }

    @Override
    public int hashCode() {
        return getUri().hashCode();
    }

    @Override
    public FSDataOutputStream createInternal(Path path, EnumSet<CreateFlag> flags, FsPermission exact, int bufferSize,
            short replication, long blockSize, Progressable progress, Options.ChecksumOpt checksum,
            boolean createParent) throws IOException {
        CreateFlag.validate(flags);
        if (!flags.contains(CreateFlag.CREATE)) {
            CreateFlag.validate(path, fs.exists(path), flags);
        }
        return fs.write(path, flags, exact, createParent);
    }

    @Override
    public void mkdir(Path path, FsPermission exact, boolean createParent) throws IOException {
        fs.mkdir(path, exact, createParent);
    }

    @Override
    public void renameInternal(Path source, Path target) throws IOException {
        renameInternal(source, target, false);
    }

    @Override
    public void renameInternal(Path source, Path target, boolean overwrite) throws IOException {
        fs.rename(source, target, overwrite ? Options.Rename.OVERWRITE : Options.Rename.NONE);
    }

    @Override
    public FsStatus getFsStatus() throws IOException {
        return fs.getStatus();
    }

    /** Asked for at each create, which uses none of it, so the server is not troubled. */
    @Override
    @SuppressWarnings("deprecation")
    public FsServerDefaults getServerDefaults() throws IOException {
        return fs.getServerDefaults();
    }

    /** The server always verifies. */
    @Override
    public void setVerifyChecksum(boolean verify) { }

    @Override
    public URI getUri() {
        return fs.getUri();
    }

    @Override
    public Path getHomeDirectory() {
        return fs.getHomeDirectory();
    }

    @Override
    public String getCanonicalServiceName() {
        return fs.getCanonicalServiceName();
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        return fs.getFileStatus(path);
    }

    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        return fs.listStatus(path);
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path path) throws IOException {
        return fs.listStatusIterator(path);
    }

    @Override
    public RemoteIterator<LocatedFileStatus> listLocatedStatus(Path path) throws IOException {
        return fs.listLocatedStatus(path);
    }

    @Override
    public BlockLocation[] getFileBlockLocations(Path path, long start, long length) throws IOException {
        return fs.getFileBlockLocations(path, start, length);
    }

    @Override
    public FileChecksum getFileChecksum(Path path) throws IOException {
        return fs.getFileChecksum(path);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        return fs.open(path, bufferSize);
    }

    @Override
    public CompletableFuture<FSDataInputStream> openFileWithOptions(Path path, OpenFileParameters parameters)
            throws IOException {
        return fs.openFileWithOptions(path, parameters);
    }

    @Override
    public boolean delete(Path path, boolean recursive) throws IOException {
        return fs.delete(path, recursive);
    }

    @Override
    public boolean truncate(Path path, long length) throws IOException {
        return fs.truncate(path, length);
    }

    @Override
    public void access(Path path, FsAction action) throws IOException {
        fs.access(path, action);
    }

    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
        fs.setPermission(path, permission);
    }

    @Override
    public void setOwner(Path path, String owner, String group) throws IOException {
        fs.setOwner(path, owner, group);
    }

    @Override
    public void setTimes(Path path, long modified, long accessed) throws IOException {
        fs.setTimes(path, modified, accessed);
    }

    @Override
    public boolean setReplication(Path path, short replication) {
        return fs.setReplication(path, replication);
    }

    @Override
    public void setXAttr(Path path, String name, byte[] value, EnumSet<XAttrSetFlag> flags) throws IOException {
        fs.setXAttr(path, name, value, flags);
    }

    @Override
    public byte[] getXAttr(Path path, String name) throws IOException {
        return fs.getXAttr(path, name);
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path) throws IOException {
        return fs.getXAttrs(path);
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path, List<String> names) throws IOException {
        return fs.getXAttrs(path, names);
    }

    @Override
    public List<String> listXAttrs(Path path) throws IOException {
        return fs.listXAttrs(path);
    }

    @Override
    public void removeXAttr(Path path, String name) throws IOException {
        fs.removeXAttr(path, name);
    }

    @Override
    public Path createSnapshot(Path directory, String name) throws IOException {
        return fs.createSnapshot(directory, name);
    }

    @Override
    public void renameSnapshot(Path directory, String name, String newName) throws IOException {
        fs.renameSnapshot(directory, name, newName);
    }

    @Override
    public void deleteSnapshot(Path directory, String name) throws IOException {
        fs.deleteSnapshot(directory, name);
    }

    @Override
    public boolean hasPathCapability(Path path, String capability) throws IOException {
        return fs.hasPathCapability(path, capability);
    }
}
