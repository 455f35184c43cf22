package ozonide.hadoop;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;

/** Writes, renames, reads and deletes until a byte comes on standard input. Each round is logged, and printed. */
final class SteadyWork extends Scratch {
    public static void main(String[] arguments) throws IOException {
        SteadyWork work = new SteadyWork();
        work.connect();
        try (FSDataOutputStream log = work.fs.create(new Path(BUCKET, "log"))) {
            for (int round = 0; System.in.available() == 0; round++) {
                work.round(new Path(BUCKET, "round-" + round));
                log.writeBytes(round + "\n");
                log.hsync();
                System.out.println(round);
            }
        }
    }

    private void round(Path target) throws IOException {
        byte[] bytes = write(file, 5 * CHUNK_BYTES);
        assertTrue(fs.rename(directory, target));
        assertArrayEquals(bytes, read(new Path(target, file.getName())));
        assertTrue(fs.delete(target, true));
    }
}
