package ozonide.hadoop.wire;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.CharConversionException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A JSON object of a reply. Asking for a field that is missing, or of another type, is an IOException. */
public final class Json {
    private static final JsonFactory JACKSON = new JsonFactoryBuilder()
            .streamReadConstraints(StreamReadConstraints.builder().maxNestingDepth(32).build()).build();

    private final Map<String, Object> fields;

    private Json(Map<String, Object> fields) {
        this.fields = fields;
    }

    /** No bytes are an object with no fields. */
    static Json parse(byte[] bytes) throws IOException {
        return bytes.length == 0 ? new Json(Collections.emptyMap()) : as(Json.class, read(bytes), "body");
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
        return listOf(String.class, read(text(name).getBytes(StandardCharsets.UTF_8)), name);
    }

    private static Object read(byte[] bytes) throws IOException {
        try (JsonParser parser = JACKSON.createParser(bytes)) {
            Object value = parser.nextToken() == null ? null : value(parser);
            if (parser.nextToken() != null) {
                throw new ProtocolException("The reply has more than one JSON value");
            }
            return value;
        } catch (JsonProcessingException | CharConversionException e) {
            throw new ProtocolException("The reply is not JSON: " + e.getMessage());
        }
    }

    /** The value that starts at the current token, as a Json, List, String, Long, other Number, Boolean or null. */
    private static Object value(JsonParser parser) throws IOException {
        switch (parser.currentToken()) {
            case START_OBJECT:
                Map<String, Object> fields = new HashMap<>(32);
                for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                    parser.nextToken();
                    fields.put(name, value(parser));
                }
                return new Json(fields);
            case START_ARRAY:
                List<Object> items = new ArrayList<>();
                while (parser.nextToken() != JsonToken.END_ARRAY) {
                    items.add(value(parser));
                }
                return items;
            case VALUE_STRING:
                return parser.getText();
            case VALUE_NULL:
                return null;
            case VALUE_TRUE:
            case VALUE_FALSE:
                return parser.getBooleanValue();
            default:
                Number number = parser.getNumberValue();
                return number instanceof Integer ? Long.valueOf(number.longValue()) : number;
        }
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
