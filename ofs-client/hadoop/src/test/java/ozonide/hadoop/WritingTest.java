package ozonide.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.ref.SoftReference;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.Queue;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;
import ozonide.hadoop.stream.Uploads;

final class WritingTest extends Scratch {
    @Test
    void anyMixOfWritesFlushesAndAppendsGivesTheBytesAndTheirChecksum() throws IOException {
        ByteArrayOutputStream model = new ByteArrayOutputStream();
        FSDataOutputStream out = fs.create(file);
        for (int step = 0; step < 120; step++) {
            switch (random.nextInt(8)) {
                case 0 -> {
                    out.hflush();
                    assertThat(fs.getFileStatus(file).getLen()).isEqualTo(model.size());
                }
                case 1 -> {
                    out.close();
                    out = fs.append(file);
                }
                case 2 -> {
                    out.write(step);
                    model.write(step);
                }
                default -> {
                    byte[] bytes = noise(random.nextBoolean() ? CHUNK_BYTES : random.nextInt(1 << random.nextInt(20)));
                    out.write(bytes);
                    model.write(bytes);
                }
            }
            assertThat(out.getPos()).isEqualTo(model.size());
        }
        out.close();
        assertArrayEquals(model.toByteArray(), read(file));
        CRC32C crc = new CRC32C();
        crc.update(model.toByteArray());
        assertThat(fs.getFileChecksum(file).getAlgorithmName()).isEqualTo("COMPOSITE-CRC32C");
        assertThat(ByteBuffer.wrap(fs.getFileChecksum(file).getBytes()).getInt()).isEqualTo((int) crc.getValue());
        assertThat(fs.getFileChecksum(file, model.size() - 1)).isNull();
    }

    @Test
    void theMostParallelWritesThatMayBeSetAreAccepted() throws IOException {
        conf.setInt("fs.o3.write.parallelism", 31);
        byte[] bytes = noise(100 * CHUNK_BYTES + 1);
        try (FileSystem wide = another(); FSDataOutputStream out = wide.create(file)) {
            out.write(bytes);
            out.hsync();
        }
        assertArrayEquals(bytes, read(file));
    }

    @Test
    void aFileHasOneWriterUntilItsLeaseIsRecovered() throws IOException {
        OzonideFileSystem ours = (OzonideFileSystem) fs;
        FSDataOutputStream first = fs.create(file);
        first.writeBytes("kept");
        first.hsync();
        assertThat(ours.isFileClosed(file)).isFalse();
        assertThatThrownBy(() -> fs.append(file)).hasMessageContaining("Busy");

        assertThat(ours.recoverLease(file)).isTrue();
        assertThat(ours.isFileClosed(file)).isTrue();
        first.writeBytes("lost");
        assertThatThrownBy(first::hsync).hasMessageContaining("LeaseLost");
        assertThatThrownBy(() -> first.write(1)).hasMessageContaining("LeaseLost");
        assertThatThrownBy(first::close).hasMessageContaining("LeaseLost");
        assertArrayEquals("kept".getBytes(), read(file));
    }

    @Test
    void aChunkThatFailsInTheBackgroundFailsTheClose() throws IOException {
        FSDataOutputStream out = fs.create(file);
        fs.delete(file, false);
        out.write(noise(CHUNK_BYTES + 1));
        assertThatThrownBy(out::close).hasMessageContaining("LeaseLost");
        assertThat(fs.exists(file)).isFalse();
    }

    @Test
    void aWriterThatRanOutOfMemoryDoesNotMixTheBytesOfLaterOnes() throws Exception {
        runOutOfMemoryAtTheNextChunk();
        try (FSDataOutputStream out = fs.create(file)) {
            assertThatThrownBy(() -> out.write(noise(CHUNK_BYTES + 1))).isInstanceOf(OutOfMemoryError.class);
        }
        byte[] bytes = noise(CHUNK_BYTES + 100);
        try (FSDataOutputStream first = fs.create(file);
                FSDataOutputStream second = fs.create(new Path(directory, "second"))) {
            first.write(bytes);
            second.write(noise(bytes.length));
        }
        assertArrayEquals(bytes, read(file));
    }

    @SuppressWarnings("unchecked")
    private void runOutOfMemoryAtTheNextChunk() throws ReflectiveOperationException {
        Field spares = Uploads.class.getDeclaredField("spareChunks");
        spares.setAccessible(true);
        ((Queue<SoftReference<byte[]>>) spares.get(((BaseFileSystem) fs).uploads)).add(new SoftReference<>(null) {
            @Override
            public byte[] get() {
                throw new OutOfMemoryError();
            }
        });
    }

    @Test
    void closingTheFilesystemClosesItsWriters() throws IOException {
        try (FileSystem other = another()) {
            other.create(file).writeBytes("buffered");
        }
        assertThat(((OzonideFileSystem) fs).isFileClosed(file)).isTrue();
        assertArrayEquals("buffered".getBytes(), read(file));
    }

    @Test
    void inAVersionedBucketAFileAppearsWholeOrNotAtAll() throws IOException {
        Path path = new Path(System.getProperty("versioned"), directory.getName());
        FileSystem versioned = path.getFileSystem(conf);
        assertThat(fs.hasPathCapability(file, "fs.capability.paths.append")).isTrue();
        assertThat(versioned.hasPathCapability(path, "fs.capability.paths.append")).isFalse();
        try (FSDataOutputStream out = versioned.create(path)) {
            assertThat(out.hasCapability("hsync")).isFalse();
            out.write(noise(3 * CHUNK_BYTES));
            assertThat(versioned.exists(path)).isFalse();
        }
        assertThatThrownBy(() -> versioned.append(path)).isInstanceOf(UnsupportedOperationException.class);

        try (FileSystem other = FileSystem.newInstance(path.toUri(), conf)) {
            other.create(path).writeBytes("unfinished");
        }
        assertThat(versioned.getFileStatus(path).getLen()).isEqualTo(3 * CHUNK_BYTES);
    }
}
