package ozonide.hadoop.wire;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;

/** The settings for one host of a URI: {@code fs.o3.host.HOST.NAME}, or else {@code fs.o3.NAME}. */
public final class Settings {
    private static final int DEFAULT_PORT = 9878;
    private static final int MIB = 1 << 20;

    private final Configuration conf;
    private final String address;
    private final String hostPrefix;
    private final UnaryOperator<String> environment;

    /** The address is {@code HOST[:PORT]}, or empty. */
    public Settings(Configuration conf, String address, UnaryOperator<String> environment) {
        this.conf = conf;
        this.address = address;
        this.hostPrefix = "fs.o3.host." + address.replaceFirst(":\\d+$", "") + ".";
        this.environment = environment;
    }

    /** What applies to a URI without a host never applies to one with a host: they may be different clusters. */
    List<String> endpoints() {
        String[] listed = conf.getTrimmedStrings((address.isEmpty() ? "fs.o3." : hostPrefix) + "endpoints");
        if (listed.length > 0) {
            return Arrays.asList(listed);
        }
        if (address.isEmpty()) {
            String given = variable("O3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
            return Arrays.asList((given == null ? "http://127.0.0.1:" + DEFAULT_PORT : given).split("\\s*,\\s*"));
        }
        String port = address.matches(".*:\\d+") ? "" : ":" + DEFAULT_PORT;
        return Arrays.asList((usesTls() ? "https://" : "http://") + address + port);
    }

    /** Hadoop's own getBoolean would take a misspelt "true" for false. */
    private boolean usesTls() {
        String value = conf.getTrimmed(key("tls"), "false");
        if (!value.matches("(?i)true|false")) {
            throw new IllegalArgumentException(key("tls") + " must be true or false");
        }
        return Boolean.parseBoolean(value);
    }

    /** A PEM file of the certificates to trust, or null for the JVM's. */
    String caFile() {
        String file = conf.getTrimmed(key("tls.ca"), "");
        return file.isEmpty() ? variable("AWS_CA_BUNDLE") : file;
    }

    int timeoutMillis() {
        return millis("timeout", 30, 1);
    }

    /** At most ten minutes, as the server forgets a request's id after fifteen. */
    int retryMillis() {
        return millis("retry.time", 60, 0);
    }

    /** The size of one WRITE. */
    public int chunkBytes() {
        return within("write.chunk", conf.getLongBytes(key("write.chunk"), 4 * MIB), 4096, 64 * MIB, " bytes");
    }

    /** How many WRITEs may be under way. */
    public int parallelWrites() {
        return within("write.parallelism", conf.getInt(key("write.parallelism"), 8), 1, 31, "");
    }

    Signer signer() throws IOException {
        for (String prefix : Arrays.asList(hostPrefix, "fs.o3.")) {
            String id = password(prefix + "access.key");
            String secret = password(prefix + "access.secret");
            if (isPair(id, secret, prefix + "access.key and " + prefix + "access.secret")) {
                return new Signer(id, secret, password(prefix + "session.token"));
            }
        }
        if (isPair(variable("O3_ACCESS_KEY"), variable("O3_SECRET_KEY"), "O3_ACCESS_KEY and O3_SECRET_KEY")) {
            return new Signer(variable("O3_ACCESS_KEY"), variable("O3_SECRET_KEY"), null);
        }
        String id = variable("AWS_ACCESS_KEY_ID");
        String secret = variable("AWS_SECRET_ACCESS_KEY");
        if (isPair(id, secret, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")) {
            return new Signer(id, secret, variable("AWS_SESSION_TOKEN"));
        }
        throw new IOException(
                "There is no key: set fs.o3.access.key and fs.o3.access.secret, or O3_ACCESS_KEY and O3_SECRET_KEY");
    }

    private static boolean isPair(String id, String secret, String names) throws IOException {
        if ((id == null) != (secret == null)) {
            throw new IOException("Set both " + names + ", or neither");
        }
        return id != null;
    }

    private String password(String name) throws IOException {
        char[] value = conf.getPassword(name);
        String text = value == null ? "" : new String(value).trim();
        return text.isEmpty() ? null : text;
    }

    private String variable(String... names) {
        return Stream.of(names).map(environment).filter(value -> value != null && !value.trim().isEmpty())
                .map(String::trim).findFirst().orElse(null);
    }

    private String key(String name) {
        return conf.get(hostPrefix + name) == null ? "fs.o3." + name : hostPrefix + name;
    }

    private int millis(String name, int defaultSeconds, int leastSeconds) {
        long seconds = conf.getTimeDuration(key(name), defaultSeconds, TimeUnit.SECONDS);
        return within(name, seconds, leastSeconds, 600, " seconds") * 1000;
    }

    private int within(String name, long value, int least, int most, String unit) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(key(name) + " must be from " + least + " to " + most + unit);
        }
        return (int) value;
    }
}
