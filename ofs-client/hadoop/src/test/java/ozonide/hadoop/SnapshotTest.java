package ozonide.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.tools.DistCpOptions;
import org.junit.jupiter.api.Test;

/** Needs DistCp, so it does not run on the oldest Hadoop. */
final class SnapshotTest extends Scratch {
    private int serial;

    @Test
    void aSnapshotIsMadeReadRenamedAndDeleted() throws IOException {
        byte[] bytes = write(file, 10);
        Path snapshot = fs.createSnapshot(directory);
        assertThat(snapshot.getParent()).isEqualTo(new Path(directory, ".snapshot"));
        write(file, 20);
        fs.renameSnapshot(directory, snapshot.getName(), "kept");
        Path old = new Path(directory, ".snapshot/kept/file");
        assertArrayEquals(bytes, read(old));
        assertThatThrownBy(() -> fs.create(old)).isInstanceOf(AccessControlException.class);
        assertThat(fs.hasPathCapability(old, "fs.capability.paths.append")).isFalse();
        assertThat(((OzonideFileSystem) fs).getSnapshotDiffReport(directory, "kept", "").toString()).contains("./file");
        fs.deleteSnapshot(directory, "kept");
        assertThat(fs.exists(old)).isFalse();
    }

    @Test
    void distCpFollowsRandomChangesByTheirDiffs() throws Exception {
        Path copy = new Path(System.getProperty("second"), directory.getName());
        FileSystem target = copy.getFileSystem(conf);
        fs.mkdirs(directory);
        target.mkdirs(copy);
        fs.createSnapshot(directory, "s0");
        for (int round = 1; round <= 12; round++) {
            target.createSnapshot(copy, "s" + (round - 1));
            for (int step = 0; step < 10; step++) {
                change();
            }
            fs.createSnapshot(directory, "s" + round);
            DistCpOptions.Builder options = new DistCpOptions.Builder(List.of(directory), copy).withSyncFolder(true);
            new DistCp(conf, options.withUseDiff("s" + (round - 1), "s" + round).build()).execute();
            Object diff = ((OzonideFileSystem) fs).getSnapshotDiffReport(directory, "s" + (round - 1), "s" + round);
            assertThat(tree(target, copy, "")).as("%s", diff).isEqualTo(tree(fs, directory, ""));
        }
    }

    private void change() throws IOException {
        Map<String, String> tree = tree(fs, directory, "");
        List<String> folders = new ArrayList<>(List.of(""));
        tree.keySet().stream().filter(name -> name.endsWith("/")).forEach(folders::add);
        Path fresh = new Path(directory, folders.get(random.nextInt(folders.size())) + "n" + serial++);
        String name = tree.isEmpty() ? null : new ArrayList<>(tree.keySet()).get(random.nextInt(tree.size()));
        switch (name == null ? 0 : random.nextInt(10)) {
            case 0, 1 -> fs.mkdirs(fresh);
            case 2, 3, 4 -> write(fresh, 10);
            case 5 -> fs.delete(new Path(directory, name), true);
            case 6, 7 -> fs.rename(new Path(directory, name), fresh);
            default -> {
                Path path = name.endsWith("/") ? file : new Path(directory, name);
                try (OutputStream out = random.nextBoolean() && fs.exists(path) ? fs.append(path) : fs.create(path)) {
                    out.write(noise(10));
                }
            }
        }
    }

    /** The checksum of each file, by its relative path. A directory's path ends with a slash. */
    private static Map<String, String> tree(FileSystem in, Path top, String prefix) throws IOException {
        Map<String, String> tree = new TreeMap<>();
        for (FileStatus entry : in.listStatus(top)) {
            String name = prefix + entry.getPath().getName();
            if (entry.isFile()) {
                tree.put(name, in.getFileChecksum(entry.getPath()).toString());
            } else {
                tree.put(name + "/", "");
                tree.putAll(tree(in, entry.getPath(), name + "/"));
            }
        }
        return tree;
    }
}
