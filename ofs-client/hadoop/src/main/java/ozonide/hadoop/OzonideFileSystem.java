package ozonide.hadoop;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.impl.OpenFileParameters;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;
import ozonide.hadoop.stream.FileInput;
import ozonide.hadoop.stream.FileOutput;
import ozonide.hadoop.stream.RemoteFile;
import ozonide.hadoop.wire.Request;

/** The filesystem of both schemes. Here are its files and directories. */
public abstract class OzonideFileSystem extends AttributeFileSystem {
    OzonideFileSystem() { }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        return status(path);
    }

    private Status status(Path path) throws IOException {
        String located = locate(path);
        return Status.of(remote, located, remote.ask("GETFILESTATUS", located, "FileStatus"));
    }

    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        List<FileStatus> entries = new ArrayList<>();
        for (RemoteIterator<FileStatus> listing = listStatusIterator(path); listing.hasNext();) {
            entries.add(listing.next());
        }
        return entries.toArray(new FileStatus[0]);
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path path) throws IOException {
        return Listing.children(FileStatus.class, remote, locate(path), any -> true);
    }

    @Override
    protected RemoteIterator<LocatedFileStatus> listLocatedStatus(Path path, PathFilter filter) throws IOException {
        return Listing.children(LocatedFileStatus.class, remote, locate(path), filter);
    }

    @Override
    public RemoteIterator<LocatedFileStatus> listFiles(Path path, boolean recursive) throws IOException {
        return recursive
                ? Listing.filesBelow(LocatedFileStatus.class, remote, locate(path))
                : super.listFiles(path, recursive);
    }

    @Override
    public BlockLocation[] getFileBlockLocations(Path path, long start, long length) throws IOException {
        return remote.blocks(locate(path), start, length);
    }

    @Override
    public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) throws IOException {
        if (file == null || start < 0 || length < 0) {
            return super.getFileBlockLocations(file, start, length);
        }
        return remote.blocks(makeQualified(file.getPath()), file.getLen(), start, length);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        statistics.incrementReadOps(1);
        return read(RemoteFile.open(remote.client, locate(path)));
    }

    /** Given the status of a closed file, it sends nothing until the first read. */
    @Override
    protected CompletableFuture<FSDataInputStream> openFileWithOptions(Path path, OpenFileParameters parameters)
            throws IOException {
        if (parameters.getStatus() instanceof Status && parameters.getMandatoryKeys().isEmpty()) {
            Status known = (Status) parameters.getStatus();
            if (known.isFile() && !known.hasWriter && known.getPath().equals(makeQualified(path))) {
                RemoteFile file = new RemoteFile(remote.client, locate(path), known.getLen(), known.lineage);
                return CompletableFuture.completedFuture(read(file));
            }
        }
        return super.openFileWithOptions(path, parameters);
    }

    private FSDataInputStream read(RemoteFile file) {
        return new FSDataInputStream(new FileInput(file, statistics));
    }

    @Override
    public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite, int bufferSize,
            short replication, long blockSize, Progressable progress) throws IOException {
        return write(path, overwrite ? "overwrite" : "create", maskedForFile(permission), true);
    }

    @Override
    public FSDataOutputStream create(Path path, FsPermission permission, EnumSet<CreateFlag> flags, int bufferSize,
            short replication, long blockSize, Progressable progress, Options.ChecksumOpt checksum) throws IOException {
        return write(path, flags, maskedForFile(permission), true);
    }

    @Override
    public FSDataOutputStream createNonRecursive(Path path, FsPermission permission, EnumSet<CreateFlag> flags,
            int bufferSize, short replication, long blockSize, Progressable progress) throws IOException {
        return write(path, flags, maskedForFile(permission), false);
    }

    @Override
    public FSDataOutputStream append(Path path, int bufferSize, Progressable progress) throws IOException {
        return write(path, "append", null, false);
    }

    private FsPermission maskedForFile(FsPermission permission) {
        return (permission == null ? FsPermission.getFileDefault() : permission).applyUMask(umask);
    }

    FSDataOutputStream write(Path path, EnumSet<CreateFlag> flags, FsPermission exact, boolean createParent)
            throws IOException {
        CreateFlag.validate(flags);
        if (flags.contains(CreateFlag.APPEND)) {
            try {
                return write(path, "append", null, false);
            } catch (FileNotFoundException e) {
                CreateFlag.validate(path, false, flags);
            }
        }
        return write(path, flags.contains(CreateFlag.OVERWRITE) ? "overwrite" : "create", exact, createParent);
    }

    private FSDataOutputStream write(Path path, String mode, FsPermission exact, boolean createParent)
            throws IOException {
        String located = locate(path);
        Request open = remote.change("PUT", "OPENWRITER", located).with("mode", mode);
        if (exact != null) {
            withCreateOptions(open, exact, createParent);
        }
        FileOutput output = new FileOutput(uploads, located, open);
        return new FSDataOutputStream(output, statistics, output.firstOffset());
    }

    @Override
    public boolean mkdirs(Path path, FsPermission permission) throws IOException {
        return mkdir(path, (permission == null ? FsPermission.getDirDefault() : permission).applyUMask(umask), true);
    }

    boolean mkdir(Path path, FsPermission exact, boolean createParent) throws IOException {
        return remote.call(withCreateOptions(put("MKDIRS", path), exact, createParent)).is("boolean");
    }

    private Request withCreateOptions(Request request, FsPermission exact, boolean createParent) {
        return request.with("permission", octal(exact)).with("owner", user).with("createparent", createParent);
    }

    @Override
    public boolean rename(Path source, Path target) throws IOException {
        String from = locate(source);
        // Path.isRoot would build and parse the parent's URI.
        if (remote.root.isAt(from)) {
            return false;
        }
        return remote.call(remote.change("PUT", "RENAME", from).with("destination", locate(target))).is("boolean");
    }

    /** Atomic, even when it overwrites. */
    @Override
    @SuppressWarnings("deprecation")
    public void rename(Path source, Path target, Options.Rename... options) throws IOException {
        boolean overwrite = options != null && Arrays.asList(options).contains(Options.Rename.OVERWRITE);
        Request request = put("RENAME", source).with("destination", locate(target));
        remote.call(request.with("renameoptions", overwrite ? "OVERWRITE" : "NONE"));
    }

    /** The bucket that is the root of an o3fs URI is emptied, and stays. */
    @Override
    public boolean delete(Path path, boolean recursive) throws IOException {
        Request request = remote.change("DELETE", "DELETE", locate(path)).with("recursive", recursive);
        return remote.call(request.with("keeproot", remote.root.isBucket())).is("boolean");
    }

    @Override
    public boolean truncate(Path path, long length) throws IOException {
        return remote.call(post("TRUNCATE", path).with("newlength", length)).is("boolean");
    }

    @Override
    public void concat(Path target, Path[] sources) throws IOException {
        StringJoiner list = new StringJoiner(",");
        for (Path source : sources) {
            String located = locate(source);
            if (located.contains(",")) {
                throw new IllegalArgumentException("A source of concat cannot have a comma in its path: " + source);
            }
            list.add(located);
        }
        remote.call(post("CONCAT", target).with("sources", list));
    }

    /** The snapshot is of the directory's whole bucket. With a null name, the server picks one. */
    @Override
    public Path createSnapshot(Path directory, String name) throws IOException {
        return remote.root.fromServer(
                remote.call(put("CREATESNAPSHOT", directory).with("snapshotname", name)).text("Path"));
    }

    @Override
    public void renameSnapshot(Path directory, String name, String newName) throws IOException {
        remote.call(put("RENAMESNAPSHOT", directory).with("oldsnapshotname", name).with("snapshotname", newName));
    }

    @Override
    public void deleteSnapshot(Path directory, String name) throws IOException {
        remote.call(remote.change("DELETE", "DELETESNAPSHOT", locate(directory)).with("snapshotname", name));
    }

    /**
     * Returns HDFS's SnapshotDiffReport, for DistCp, which finds this method by name. An empty name is the live tree.
     * The type is not declared, or else reflection on this class would need HDFS's jar.
     */
    public Object getSnapshotDiffReport(Path directory, String from, String to) throws IOException {
        Request request = query("GETSNAPSHOTDIFF", directory).with("oldsnapshotname", from).with("snapshotname", to);
        String root = makeQualified(directory).toUri().getPath();
        return HdfsDiffReport.of(root, remote.call(request).object("SnapshotDiffReport"));
    }

    /** Takes a file from its writer, which can write no more. Returns true: the file is closed at once. */
    public boolean recoverLease(Path file) throws IOException {
        return remote.call(post("RECOVERLEASE", file)).is("boolean");
    }

    /** Whether a file has no writer. */
    public boolean isFileClosed(Path file) throws IOException {
        Status status = status(file);
        if (status.isDirectory()) {
            throw new FileNotFoundException("Path is not a file: " + file);
        }
        return !status.hasWriter;
    }

    @Override
    public boolean hasPathCapability(Path path, String capability) throws IOException {
        boolean inherited = super.hasPathCapability(path, capability);
        switch (capability.toLowerCase(Locale.ROOT)) {
            case CommonPathCapabilities.FS_APPEND:
            case CommonPathCapabilities.FS_CONCAT:
            case CommonPathCapabilities.FS_TRUNCATE:
                return !(locate(path) + "/").contains("/.snapshot/") && !isVersioned(path);
            case CommonPathCapabilities.FS_CHECKSUMS:
            case CommonPathCapabilities.FS_PERMISSIONS:
            case CommonPathCapabilities.FS_SNAPSHOTS:
            case CommonPathCapabilities.FS_XATTRS:
                return true;
            case CommonPathCapabilities.ETAGS_AVAILABLE:
            case CommonPathCapabilities.ETAGS_PRESERVED_IN_RENAME:
                return Status.HAS_ETAGS;
            case CommonPathCapabilities.LEASE_RECOVERABLE:
                return isLeaseRecoverable();
            default:
                return inherited;
        }
    }

    private boolean isVersioned(Path path) throws IOException {
        try {
            return defaults(path).is("versioned");
        } catch (FileNotFoundException noBucketYet) {
            return false;
        }
    }

    /** Whether this class has Hadoop's interface for recoverLease and isFileClosed. */
    boolean isLeaseRecoverable() {
        return false;
    }
}
