import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Times calls to any Hadoop filesystem, and prints each pass, load and rate. Arguments: URI SECONDS FILES MIB. */
public final class Loads {
    private static final int MIB = 1 << 20;
    private static final int SMALL_BYTES = 1024;
    private static final int RANDOM_BYTES = 4096;
    private static final int MANY_THREADS = 16;

    private final ExecutorService pool = Executors.newFixedThreadPool(MANY_THREADS);
    private final byte[] noise = new byte[MIB];
    private final Path root;
    private final FileSystem fs;
    private final long nanos;

    private interface Operation {
        void run(int thread) throws IOException;
    }

    private Loads(Path root, double seconds) throws IOException {
        this.root = root;
        fs = root.getFileSystem(new Configuration());
        nanos = (long) (seconds * 1e9);
        ThreadLocalRandom.current().nextBytes(noise);
    }

    public static void main(String[] arguments) throws Exception {
        // A whole first pass gives the JVMs, the client's and HDFS's, the time to compile what is hot.
        for (String pass : List.of("warm-up", "measured")) {
            Loads loads = new Loads(new Path(arguments[0], pass), Double.parseDouble(arguments[1]));
            try {
                loads.creates();
                loads.metadata(Integer.parseInt(arguments[2]));
                loads.streams(Integer.parseInt(arguments[3]));
            } finally {
                loads.pool.shutdownNow();
            }
        }
    }

    private void creates() throws Exception {
        AtomicLong serial = new AtomicLong();
        aloneAndTogether("create 1 KiB", thread -> write(path("made/" + serial.incrementAndGet()), SMALL_BYTES));
    }

    private void metadata(int files) throws Exception {
        together(MANY_THREADS, thread -> {
            for (int number = thread; number < files; number += MANY_THREADS) {
                write(path("listed/" + number), SMALL_BYTES);
            }
            write(path("renamed/" + thread + "-0"), SMALL_BYTES);
        });
        aloneAndTogether("stat", thread ->
                require(fs.getFileStatus(path("listed/" + random(files))).getLen() == SMALL_BYTES));
        report("open and read 1 KiB", 1, 1, thread -> require(read(path("listed/" + random(files))) == SMALL_BYTES));
        report(String.format("list %,d files", files), 1, 1, thread ->
                require(fs.listStatus(path("listed")).length == files));

        long[] turns = new long[MANY_THREADS];
        aloneAndTogether("rename a file", thread -> renameOn("renamed/" + thread + "-", turns[thread]++));
        for (int number = 0; number < files / 10; number++) {
            write(path("tree-0/" + number), SMALL_BYTES);
        }
        AtomicLong turn = new AtomicLong();
        report("rename a directory of " + files / 10 + " files", 1, 1, thread ->
                renameOn("tree-", turn.getAndIncrement()));
    }

    private void streams(int mib) throws Exception {
        Path large = path("large");
        long bytes = (long) mib * MIB;
        report("write " + mib + " MiB, MiB/s", 1, mib, thread -> write(large, bytes));
        report("read " + mib + " MiB, MiB/s", 1, mib, thread -> require(read(large) == bytes));
        byte[] piece = new byte[RANDOM_BYTES];
        try (FSDataInputStream in = fs.openFile(large).opt("fs.option.openfile.read.policy", "random").build().get()) {
            report("read 4 KiB at random", 1, 1, thread -> {
                long place = random(bytes - RANDOM_BYTES);
                in.readFully(place, piece);
                require(piece[0] == noise[(int) (place % MIB)]);
            });
        }
    }

    private void aloneAndTogether(String name, Operation operation) throws Exception {
        report(name + ", " + MANY_THREADS + " threads", MANY_THREADS, 1, operation);
        report(name, 1, 1, operation);
    }

    private void report(String name, int threads, int unitsEach, Operation operation) throws Exception {
        AtomicLong count = new AtomicLong();
        long start = System.nanoTime();
        together(threads, thread -> {
            do {
                operation.run(thread);
                count.incrementAndGet();
            } while (System.nanoTime() - start < nanos);
        });
        double rate = unitsEach * count.get() * 1e9 / (System.nanoTime() - start);
        System.out.println(root.getName() + "\t" + name + "\t" + rate);
    }

    private void together(int threads, Operation operation) throws Exception {
        List<Callable<Void>> tasks = new ArrayList<>();
        for (int number = 0; number < threads; number++) {
            int thread = number;
            tasks.add(() -> {
                operation.run(thread);
                return null;
            });
        }
        for (Future<Void> task : pool.invokeAll(tasks)) {
            task.get();
        }
    }

    private void write(Path file, long bytes) throws IOException {
        try (OutputStream out = fs.create(file, true)) {
            for (long left = bytes; left > 0; left -= MIB) {
                out.write(noise, 0, (int) Math.min(left, MIB));
            }
        }
    }

    private long read(Path file) throws IOException {
        try (InputStream in = fs.open(file)) {
            byte[] buffer = new byte[64 << 10];
            long total = 0;
            for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
                total += count;
            }
            return total;
        }
    }

    private void renameOn(String prefix, long turn) throws IOException {
        require(fs.rename(path(prefix + turn), path(prefix + (turn + 1))));
    }

    private Path path(String name) {
        return new Path(root, name);
    }

    private static long random(long bound) {
        return ThreadLocalRandom.current().nextLong(bound);
    }

    private static void require(boolean condition) throws IOException {
        if (!condition) {
            throw new IOException("The filesystem gave a wrong answer");
        }
    }
}
