package ozonide.hadoop.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;

final class SettingsTest {
    private final Configuration conf = new Configuration(false);
    private final Map<String, String> environment = new HashMap<>();

    private Settings of(String address) {
        return new Settings(conf, address, environment::get);
    }

    private String head(String address) throws IOException {
        return new String(of(address).signer().head(new Request("GET", "OPEN", "/"), "host"));
    }

    @Test
    void aHostInTheUriIsNeverReplacedByTheDefaultCluster() {
        assertThat(of("").endpoints()).containsExactly("http://127.0.0.1:9878");
        environment.put("O3_ENDPOINT", "http://a:1, http://b:2");
        assertThat(of("").endpoints()).containsExactly("http://a:1", "http://b:2");
        conf.set("fs.o3.endpoints", "http://c:3");
        assertThat(of("").endpoints()).containsExactly("http://c:3");
        assertThat(of("prod").endpoints()).containsExactly("http://prod:9878");
        conf.set("fs.o3.host.prod.tls", "true");
        assertThat(of("prod:443").endpoints()).containsExactly("https://prod:443");
        assertThat(of("[::1]").endpoints()).containsExactly("http://[::1]:9878");
        conf.set("fs.o3.host.prod.endpoints", "\n https://d,\r\n https://e\n");
        assertThat(of("prod").endpoints()).containsExactly("https://d", "https://e");
    }

    @Test
    void keysComeInPairsAndTheNearestWins() throws IOException {
        assertThatThrownBy(() -> head("")).hasMessageStartingWith("There is no key");
        environment.putAll(Map.of("AWS_ACCESS_KEY_ID", "aws", "AWS_SECRET_ACCESS_KEY", "s", "AWS_SESSION_TOKEN", "t"));
        assertThat(head("")).contains("Credential=aws/", "x-amz-security-token: t\r\n");
        environment.put("O3_ACCESS_KEY", "ours\r");
        assertThatThrownBy(() -> head("")).hasMessage("Set both O3_ACCESS_KEY and O3_SECRET_KEY, or neither");
        environment.put("O3_SECRET_KEY", "s");
        assertThat(head("")).contains("Credential=ours/").doesNotContain("x-amz-security-token");
        conf.set("fs.o3.access.key", "site");
        conf.set("fs.o3.access.secret", "s");
        conf.set("fs.o3.host.prod.access.key", "prod");
        conf.set("fs.o3.host.prod.access.secret", "s");
        assertThat(head("other")).contains("Credential=site/");
        assertThat(head("prod:1")).contains("Credential=prod/");
        conf.set("fs.o3.access.key", "a\r\nx-amz-acl: public-read");
        assertThatThrownBy(() -> head("")).hasMessageContaining("access key");
    }

    @Test
    void aBadValueIsRefusedByName() {
        conf.set("fs.o3.tls", "yes");
        conf.set("fs.o3.retry.time", "1h");
        conf.set("fs.o3.host.a.write.chunk", "1g");
        assertThatThrownBy(of("a")::endpoints).hasMessage("fs.o3.tls must be true or false");
        assertThatThrownBy(of("a")::retryMillis).hasMessage("fs.o3.retry.time must be from 0 to 600 seconds");
        assertThatThrownBy(of("a")::chunkBytes).hasMessageStartingWith("fs.o3.host.a.write.chunk must be");
        for (String url : new String[] {"a:1", "ftp://a", "http://a/b", "http://a:99999", "http://id:secret@a"}) {
            assertThatThrownBy(() -> Endpoint.of(url, null, 1))
                    .hasMessageMatching("(?!.*secret).* is not http://HOST.*");
        }
    }
}
