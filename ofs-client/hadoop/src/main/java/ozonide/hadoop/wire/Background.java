package ozonide.hadoop.wire;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Threads for the whole JVM, since FileContext makes many filesystems and closes none. */
public final class Background {
    /** Has no bound of its own: each user limits what it submits. */
    public static final ExecutorService WORKERS = Executors.newCachedThreadPool(Background::daemon);

    private static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, Background::daemon);

    static {
        TIMER.setRemoveOnCancelPolicy(true);
    }

    private Background() { }

    /** Repeats a task, which must not block, until it is cancelled. */
    public static Future<?> every(long millis, Runnable task) {
        return TIMER.scheduleWithFixedDelay(task, millis, millis, TimeUnit.MILLISECONDS);
    }

    /** Tasks wait their turn. Its threads end when they are idle, so it needs no closing. */
    public static ExecutorService atMost(int threads) {
        ThreadPoolExecutor pool = new ThreadPoolExecutor(
                threads, threads, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), Background::daemon);
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    private static Thread daemon(Runnable task) {
        Thread thread = new Thread(task, "ozonide");
        thread.setDaemon(true);
        return thread;
    }
}
