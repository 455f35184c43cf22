package ozonide.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.Trash;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.UserGroupInformation;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

final class NamespaceTest extends Scratch {
    @Test
    void awkwardNamesAreKept() throws IOException {
        for (String name : List.of("a b", "a+b", "100%", "%41", "a:b", "a?b=c&d", "#", "\"\\", "\t\n", "é日本😀", "*")) {
            Path parent = new Path(directory + "/" + name);
            Path path = new Path(parent + "/" + name);
            byte[] bytes = write(file, 10);
            assertThat(fs.mkdirs(parent) && fs.rename(file, path)).isTrue();
            assertThat(fs.listStatus(parent)).extracting(status -> status.getPath().getName()).containsExactly(name);
            assertThat(files(directory)).containsExactly(path);
            assertArrayEquals(bytes, read(path));
            assertThat(fs.delete(parent, true)).isTrue();
        }
    }

    @Test
    void listingsGoOnPastAPage() throws IOException {
        // Directories take one request each. Those that sort first give listFiles a page with no file on it.
        List<Path> children = IntStream.range(0, 1010).mapToObj(i -> new Path(directory, "d" + i)).toList();
        children.parallelStream().forEach(child -> Assertions.assertDoesNotThrow(() -> fs.mkdirs(child)));
        write(file, 1);
        write(new Path(directory, "d999/x/y"), 1);
        assertThat(Arrays.stream(fs.listStatus(directory)).map(FileStatus::getPath).toList())
                .hasSize(1011).containsAll(children);
        assertThat(files(directory)).containsExactly(new Path(directory, "d999/x/y"), file);
        assertThat(files(file)).containsExactly(file);
    }

    private List<Path> files(Path top) throws IOException {
        List<Path> paths = new ArrayList<>();
        for (RemoteIterator<LocatedFileStatus> files = fs.listFiles(top, true); files.hasNext();) {
            paths.add(files.next().getPath());
        }
        return paths;
    }

    @Test
    void whatIsMadeHasTheUsersShortNameAndUmask() throws Exception {
        conf.set("fs.permissions.umask-mode", "027");
        PrivilegedExceptionAction<FileSystem> connect = this::another;
        try (FileSystem anns = UserGroupInformation.createRemoteUser("ann/host@EXAMPLE.TEST").doAs(connect)) {
            anns.mkdirs(directory);
            anns.create(file).close();
        }
        assertThat(List.of(fs.getFileStatus(directory), fs.getFileStatus(file)))
                .extracting(status -> status.getOwner() + " " + status.getPermission())
                .containsExactly("ann rwxr-x---", "ann rw-r-----");
    }

    @Test
    void xattrsHoldAnyBytes() throws IOException {
        write(file, 1);
        byte[] value = noise(300);
        fs.setXAttr(file, "user.a \"b\"", value);
        fs.setXAttr(file, "user.empty", new byte[0]);
        fs.setXAttr(file, "user.other", new byte[] {1});
        assertArrayEquals(value, fs.getXAttr(file, "user.a \"b\""));
        assertThat(fs.getXAttr(file, "user.empty")).isEmpty();
        assertThat(fs.getXAttrs(file, List.of("user.other", "user.empty")))
                .containsOnlyKeys("user.other", "user.empty");
        assertThatThrownBy(() -> fs.setXAttr(file, "user.other", value, EnumSet.of(XAttrSetFlag.CREATE)))
                .isInstanceOf(IOException.class);
        fs.removeXAttr(file, "user.other");
        assertThat(fs.listXAttrs(file)).containsExactlyInAnyOrder("user.a \"b\"", "user.empty");
        assertThatThrownBy(() -> fs.getXAttr(file, "user.other")).hasMessageContaining("NoAttribute");
    }

    @Test
    void truncateAndUsageAgree() throws IOException {
        byte[] bytes = write(file, 200_000);
        assertThat(fs.truncate(file, 70_000)).isTrue();
        assertArrayEquals(Arrays.copyOf(bytes, 70_000), read(file));
        assertThat(fs.getContentSummary(directory).getLength()).isEqualTo(70_000);
        assertThat(fs.getQuotaUsage(directory).getFileAndDirectoryCount()).isEqualTo(2);
        assertThat(fs.getStatus().getCapacity()).isPositive();
        fs.access(file, FsAction.READ_WRITE);
    }

    @Test
    void aLargeFilesBlocksAreOnANodeAndASmallOnesAnywhere() throws IOException {
        write(file, 2 << 20);
        write(new Path(directory, "small"), 1);
        RemoteIterator<LocatedFileStatus> files = fs.listLocatedStatus(directory);
        BlockLocation[] large = files.next().getBlockLocations();
        assertThat(large).extracting(BlockLocation::getLength).containsExactly(2L << 20);
        assertThat(large[0].getHosts()).containsExactly("127.0.0.1");
        assertThat(files.next().getBlockLocations()[0].getHosts()).containsExactly("localhost");
        assertThat(fs.getFileBlockLocations(file, 2 << 20, 1)).isEmpty();
    }

    @Test
    void theTrashIsInTheBucket() throws IOException {
        conf.setInt("fs.trash.interval", 60);
        byte[] bytes = write(file, 10);
        assertThat(new Trash(fs, conf).moveToTrash(file)).isTrue();
        Path root = fs.getTrashRoot(file);
        assertThat(root.getParent()).isEqualTo(new Path(BUCKET, ".Trash"));
        assertThat(fs.getTrashRoots(false)).extracting(FileStatus::getPath).containsExactly(root);
        assertArrayEquals(bytes, read(Path.mergePaths(new Path(root, "Current"), file)));
        Path top = new Path("/");
        assertThatThrownBy(() -> new Trash(fs, conf).moveToTrash(top)).hasMessageContaining("contains the trash");
    }

    @Test
    void aFileContextOverwritesAndKeepsBucketsApart() throws IOException {
        FileContext context = FileContext.getFileContext(BUCKET.toUri(), conf);
        write(file, 10);
        byte[] bytes = write(new Path(directory, "new"), 20);
        context.rename(new Path(directory, "new"), file, Options.Rename.OVERWRITE);
        assertArrayEquals(bytes, read(file));
        assertThat(context.util().exists(directory)).isTrue();
        assertThat(context.util().exists(new Path(System.getProperty("versioned"), directory.getName()))).isFalse();
    }

    @Test
    void aWrongKeyIsRefused() throws IOException {
        conf.set("fs.o3.access.key", System.getenv("O3_ACCESS_KEY"));
        conf.set("fs.o3.access.secret", "not the secret");
        try (FileSystem stranger = another()) {
            assertThatThrownBy(() -> stranger.listStatus(BUCKET)).isInstanceOf(AccessControlException.class);
        }
    }
}
