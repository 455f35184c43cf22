package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

final class JsonTest {
    private static final String SAMPLE = """
            { "text": "é\\"\\\\\\/\\n\\u0001\\ud83d\\ude00", "numbers": [0, -1, 9223372036854775807],
              "yes": true, "nothing": null, "inner": {"ratio": 1.5e3, "empty": [ ]} }""";

    @Test
    void itReadsEachKindOfValue() throws IOException {
        Json json = Json.parse(SAMPLE.getBytes(UTF_8));
        assertThat(json.text("text")).isEqualTo("é\"\\/\n\1😀");
        assertThat(json.list("numbers", Long.class)).containsExactly(0L, -1L, Long.MAX_VALUE);
        assertThat(json.is("yes") && !json.is("absent") && !json.has("nothing")).isTrue();
        assertThat(json.object("inner").list("empty", String.class)).isEmpty();
        assertThatThrownBy(() -> json.number("text")).hasMessage("The reply's text is missing or malformed");
    }

    @Test
    void whatIsCutShortOrMalformedIsRefused() {
        Stream<String> cut = IntStream.range(1, SAMPLE.length()).mapToObj(end -> SAMPLE.substring(0, end));
        Stream<String> odd = Stream.of("<html>", " ", "{}x", "{}{}", "{\"a\":}", "{\"a\":1,}", "{\"a\":\"\\x\"}",
                "\0\0{\0", "[".repeat(9999));
        Stream.concat(cut, odd).forEach(text ->
                assertThatThrownBy(() -> Json.parse(text.getBytes(UTF_8))).isInstanceOf(ProtocolException.class));
    }
}
