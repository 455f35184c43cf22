package ozonide.hadoop;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Random;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test a filesystem and a directory. Its tests also run on Hadoop 3.3.0, so they use nothing newer. */
abstract class Scratch {
    /** The URI of an empty bucket on a running server, in either scheme. */
    static final Path BUCKET = new Path(System.getProperty("bucket"));
    static final boolean IS_O3FS = BUCKET.toUri().getScheme().equals("o3fs");
    static final int CHUNK_BYTES = 64 << 10;

    final Random random = new Random(Long.getLong("seed", 1));
    final Configuration conf = new Configuration();
    final Path directory = new Path(BUCKET, UUID.randomUUID().toString());
    final Path file = new Path(directory, "file");
    FileSystem fs;

    @BeforeEach
    void connect() throws IOException {
        conf.setInt("fs.o3.write.chunk", CHUNK_BYTES);
        fs = another();
    }

    @AfterEach
    void disconnect() throws IOException {
        fs.close();
    }

    FileSystem another() throws IOException {
        return FileSystem.newInstance(BUCKET.toUri(), conf);
    }

    byte[] noise(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    byte[] write(Path path, int length) throws IOException {
        byte[] bytes = noise(length);
        try (OutputStream out = fs.create(path)) {
            out.write(bytes);
        }
        return bytes;
    }

    byte[] read(Path path) throws IOException {
        try (InputStream in = fs.open(path)) {
            return in.readAllBytes();
        }
    }
}
