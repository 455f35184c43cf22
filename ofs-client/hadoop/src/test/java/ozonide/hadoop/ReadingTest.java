package ozonide.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.hadoop.fs.FSDataInputStream;
import org.junit.jupiter.api.Test;

final class ReadingTest extends Scratch {
    @Test
    void anyMixOfSeeksAndReadsGivesTheFilesBytes() throws IOException {
        byte[] bytes = write(file, 3_000_000);
        try (FSDataInputStream in = fs.open(file)) {
            int position = 0;
            for (int step = 0; step < 600; step++) {
                int length = 1 + random.nextInt(1 << random.nextInt(19));
                int place = random.nextInt(bytes.length + 1);
                switch (random.nextInt(8)) {
                    case 0 -> {
                        position = place / (1 + random.nextInt(2) * 40);
                        in.seek(position);
                    }
                    case 1 -> position += (int) in.skip(length);
                    case 2 -> assertThat(in.read()).isEqualTo(position < bytes.length ? bytes[position++] & 255 : -1);
                    case 3 -> in.unbuffer();
                    case 4 -> check(bytes, place, length, target -> in.read(place, target));
                    default -> position += check(bytes, position, length, in::read);
                }
                assertThat(in.getPos()).isEqualTo(position);
            }
        }
    }

    private interface Read {
        int into(ByteBuffer target) throws IOException;
    }

    /** Reads into the middle of a buffer, and returns how many bytes came. */
    private int check(byte[] bytes, int start, int length, Read read) throws IOException {
        int size = length + 9;
        ByteBuffer whole = random.nextBoolean() ? ByteBuffer.allocate(size) : ByteBuffer.allocateDirect(size);
        ByteBuffer target = whole.position(2).slice().position(3).limit(3 + length);
        int expected = Math.min(length, bytes.length - start);
        assertThat(read.into(target)).isEqualTo(expected == 0 ? -1 : expected);
        assertThat(target.flip().position(3)).isEqualTo(ByteBuffer.wrap(bytes, start, expected));
        return expected;
    }

    @Test
    void aReaderNeverGetsBytesOfTheFileThatReplacedItsOwn() throws IOException {
        write(file, 500_000);
        try (FSDataInputStream in = fs.open(file)) {
            write(file, 500_000);
            assertThatThrownBy(in::readAllBytes).isInstanceOf(IOException.class).hasMessageContaining("Changed");
        }
    }

    @Test
    void anAppendDoesNotDisturbAReader() throws IOException {
        byte[] bytes = write(file, 500_000);
        try (FSDataInputStream in = fs.open(file)) {
            try (OutputStream out = fs.append(file)) {
                out.write(noise(1000));
            }
            assertThat(Arrays.equals(in.readAllBytes(), bytes)).isTrue();
        }
    }

    @Test
    void itHasTheCapabilitiesThatItUses() throws IOException {
        write(file, 0);
        try (FSDataInputStream in = fs.open(file)) {
            assertThat(Arrays.asList("in:readbytebuffer", "in:preadbytebuffer", "in:unbuffer", "in:readvectored"))
                    .allMatch(in::hasCapability);
            assertThat(Arrays.asList("in:readahead", "dropbehind", "hsync")).noneMatch(in::hasCapability);
        }
    }
}
