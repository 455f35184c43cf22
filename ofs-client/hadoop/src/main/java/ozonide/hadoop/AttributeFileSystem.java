package ozonide.hadoop;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.CompositeCrcFileChecksum;
import org.apache.hadoop.fs.ContentSummary;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.FsStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.QuotaUsage;
import org.apache.hadoop.fs.XAttrCodec;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.util.DataChecksum;
import ozonide.hadoop.wire.Json;
import ozonide.hadoop.wire.Request;

/** The part of the filesystem that is about metadata: owners, modes, times, xattrs, checksums, usage and trash. */
abstract class AttributeFileSystem extends BaseFileSystem {
    /** A composite CRC does not depend on it, but DistCp asks. This is HDFS's. */
    private static final int BYTES_PER_CRC = 512;

    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
        remote.call(put("SETPERMISSION", path).with("permission", octal(permission)));
    }

    @Override
    public void setOwner(Path path, String owner, String group) throws IOException {
        remote.call(put("SETOWNER", path).with("owner", owner).with("group", group));
    }

    @Override
    public void setTimes(Path path, long modified, long accessed) throws IOException {
        remote.call(put("SETTIMES", path).with("modificationtime", modified).with("accesstime", accessed));
    }

    /** The number of copies is not a file's to choose. */
    @Override
    public boolean setReplication(Path path, short replication) {
        return false;
    }

    @Override
    public void access(Path path, FsAction action) throws IOException {
        remote.call(query("CHECKACCESS", path).with("fsaction", action.SYMBOL));
    }

    @Override
    public void setXAttr(Path path, String name, byte[] value, EnumSet<XAttrSetFlag> flags) throws IOException {
        Request request = put("SETXATTR", path).with("xattr.name", name);
        if (value != null && value.length > 0) {
            request.with("xattr.value", XAttrCodec.encodeValue(value, XAttrCodec.HEX));
        }
        remote.call(request.with("flag", flags.stream().map(Enum::name).collect(Collectors.joining(","))));
    }

    @Override
    public byte[] getXAttr(Path path, String name) throws IOException {
        return getXAttrs(path, Collections.singletonList(name)).values().stream().findFirst().orElse(null);
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path) throws IOException {
        return getXAttrs(path, Collections.emptyList());
    }

    @Override
    public Map<String, byte[]> getXAttrs(Path path, List<String> names) throws IOException {
        Request request = query("GETXATTRS", path).with("encoding", "hex");
        names.forEach(name -> request.with("xattr.name", name));
        Map<String, byte[]> values = new LinkedHashMap<>();
        for (Json attribute : remote.call(request).list("XAttrs", Json.class)) {
            String value = attribute.has("value") ? attribute.text("value") : "";
            values.put(attribute.text("name"), XAttrCodec.decodeValue(value));
        }
        return values;
    }

    @Override
    public List<String> listXAttrs(Path path) throws IOException {
        return remote.call(query("LISTXATTRS", path)).quotedList("XAttrNames");
    }

    @Override
    public void removeXAttr(Path path, String name) throws IOException {
        remote.call(put("REMOVEXATTR", path).with("xattr.name", name));
    }

    /** Null for part of a file, and for a file whose CRC32C the server does not have. */
    @Override
    public FileChecksum getFileChecksum(Path path, long length) throws IOException {
        if (length != Long.MAX_VALUE && length < getFileStatus(path).getLen()) {
            return null;
        }
        Json reply = remote.call(query("GETFILECHECKSUM", path));
        if (!reply.has("FileChecksum")) {
            return null;
        }
        int crc = Integer.parseUnsignedInt(reply.object("FileChecksum").text("bytes"), 16);
        return new CompositeCrcFileChecksum(crc, DataChecksum.Type.CRC32C, BYTES_PER_CRC);
    }

    @Override
    public ContentSummary getContentSummary(Path path) throws IOException {
        Json summary = remote.ask("GETCONTENTSUMMARY", locate(path), "ContentSummary");
        return new ContentSummary.Builder().length(summary.number("length")).fileCount(summary.number("fileCount"))
                .directoryCount(summary.number("directoryCount")).quota(summary.number("quota"))
                .spaceConsumed(summary.number("spaceConsumed")).spaceQuota(summary.number("spaceQuota")).build();
    }

    @Override
    public QuotaUsage getQuotaUsage(Path path) throws IOException {
        Json usage = remote.ask("GETQUOTAUSAGE", locate(path), "QuotaUsage");
        return new QuotaUsage.Builder().fileAndDirectoryCount(usage.number("fileAndDirectoryCount"))
                .quota(usage.number("quota")).spaceConsumed(usage.number("spaceConsumed"))
                .spaceQuota(usage.number("spaceQuota")).build();
    }

    @Override
    public FsStatus getStatus(Path path) throws IOException {
        Json status = remote.ask("GETSTATUS", locate(path == null ? new Path("/") : path), "FsStatus");
        return new FsStatus(status.number("capacity"), status.number("used"), status.number("remaining"));
    }

    @Override
    public FsServerDefaults getServerDefaults(Path path) throws IOException {
        Json defaults = defaults(path);
        return new FsServerDefaults(defaults.number("blockSize"), BYTES_PER_CRC,
                (int) defaults.number("writePacketSize"), (short) defaults.number("replication"),
                (int) defaults.number("fileBufferSize"), false, defaults.number("trashInterval"),
                DataChecksum.Type.CRC32C, "");
    }

    Json defaults(Path path) throws IOException {
        return remote.ask("GETSERVERDEFAULTS", locate(path), "FsServerDefaults");
    }

    /** Each bucket has its own, since nothing is renamed across buckets. */
    @Override
    public Path getTrashRoot(Path path) {
        if (locate(path).indexOf('/', 1) < 0) {
            // A volume has no trash. Given this, Hadoop refuses to move it, "as it contains the trash".
            return new Path(makeQualified(path), TRASH_PREFIX + "/" + user);
        }
        try {
            return remote.root.fromServer(remote.call(query("GETTRASHROOT", path)).text("Path"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public Collection<FileStatus> getTrashRoots(boolean allUsers) {
        List<FileStatus> roots = new ArrayList<>();
        try {
            for (Path bucket : buckets()) {
                for (FileStatus root : visibleChildren(new Path(bucket, TRASH_PREFIX))) {
                    if (root.isDirectory() && (allUsers || root.getPath().equals(getTrashRoot(bucket)))) {
                        roots.add(root);
                    }
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return roots;
    }

    private List<Path> buckets() throws IOException {
        Path top = makeQualified(new Path("/"));
        if (remote.root.isBucket()) {
            return Collections.singletonList(top);
        }
        List<Path> buckets = new ArrayList<>();
        for (FileStatus volume : listStatus(top)) {
            for (FileStatus bucket : visibleChildren(volume.getPath())) {
                buckets.add(bucket.getPath());
            }
        }
        return buckets;
    }

    private FileStatus[] visibleChildren(Path directory) throws IOException {
        try {
            return listStatus(directory);
        } catch (FileNotFoundException | AccessControlException e) {
            return new FileStatus[0];
        }
    }
}
