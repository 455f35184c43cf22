package ozonide.hadoop.wire;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** A JSON object of a reply. Asking for a field that is missing, or of another type, is an IOException. */
public final class Json {
    private final Map<String, Object> fields;

    Json(Map<String, Object> fields) {
        this.fields = fields;
    }

    /** No bytes are an object with no fields. */
    static Json parse(byte[] bytes) throws IOException {
        return bytes.length == 0 ? new Json(Collections.emptyMap()) : as(Json.class, JsonParser.parse(bytes), "body");
    }

    /** Whether the field is there, and not null. */
    public boolean has(String name) {
        return fields.get(name) != null;
    }

    /** Whether the field is there, and true. */
    public boolean is(String name) {
        return Boolean.TRUE.equals(fields.get(name));
    }

    public Json object(String name) throws IOException {
        return as(Json.class, fields.get(name), name);
    }

    public String text(String name) throws IOException {
        return as(String.class, fields.get(name), name);
    }

    public long number(String name) throws IOException {
        return as(Long.class, fields.get(name), name);
    }

    public <T> List<T> list(String name, Class<T> type) throws IOException {
        return listOf(type, fields.get(name), name);
    }

    /** For a string that is itself the JSON of a list of strings. */
    public List<String> quotedList(String name) throws IOException {
        return listOf(String.class, JsonParser.parse(text(name).getBytes(StandardCharsets.UTF_8)), name);
    }

    private static <T> List<T> listOf(Class<T> type, Object value, String name) throws IOException {
        List<T> items = new ArrayList<>();
        for (Object item : as(List.class, value, name)) {
            items.add(as(type, item, name));
        }
        return items;
    }

    private static <T> T as(Class<T> type, Object value, String name) throws IOException {
        if (!type.isInstance(value)) {
            throw new ProtocolException("The reply's " + name + " is missing or malformed");
        }
        return type.cast(value);
    }
}
