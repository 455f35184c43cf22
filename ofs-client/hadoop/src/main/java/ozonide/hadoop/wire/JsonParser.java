package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Turns UTF-8 into {@link Json}, List, String, Long, Double, Boolean and null. */
final class JsonParser {
    private static final int MAX_DEPTH = 32;
    /** Any number of this many digits fits a long. */
    private static final int SAFE_DIGITS = 18;

    private final byte[] bytes;
    private int at;

    private JsonParser(byte[] bytes) {
        this.bytes = bytes;
    }

    static Object parse(byte[] bytes) throws IOException {
        JsonParser parser = new JsonParser(bytes);
        try {
            Object value = parser.value(0);
            parser.skipSpace();
            parser.require(parser.at == bytes.length);
            return value;
        } catch (IndexOutOfBoundsException | NumberFormatException e) {
            throw parser.malformed();
        }
    }

    private Object value(int depth) throws IOException {
        require(depth < MAX_DEPTH);
        if (take('{')) {
            Map<String, Object> fields = new HashMap<>(32);
            while (!take('}')) {
                require((fields.isEmpty() || take(',')) && take('"'));
                String name = string();
                require(take(':'));
                fields.put(name, value(depth + 1));
            }
            return new Json(fields);
        }
        if (take('[')) {
            List<Object> items = new ArrayList<>();
            while (!take(']')) {
                require(items.isEmpty() || take(','));
                items.add(value(depth + 1));
            }
            return items;
        }
        return take('"') ? string() : word();
    }

    private String string() {
        String plain = plainText();
        if (bytes[at++] == '"') {
            return plain;
        }
        StringBuilder text = new StringBuilder(plain);
        do {
            byte escape = bytes[at++];
            if (escape == 'u') {
                text.append((char) Integer.parseInt(new String(bytes, at, 4, UTF_8), 16));
                at += 4;
            } else {
                text.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(escape)));
            }
            text.append(plainText());
        } while (bytes[at++] != '"');
        return text.toString();
    }

    private String plainText() {
        int start = at;
        while (bytes[at] != '"' && bytes[at] != '\\') {
            at++;
        }
        return new String(bytes, start, at - start, UTF_8);
    }

    private Object word() {
        int start = at;
        long value = 0;
        boolean digitsOnly = true;
        for (; at < bytes.length && bytes[at] > ' ' && bytes[at] != ',' && bytes[at] != ']' && bytes[at] != '}'; at++) {
            digitsOnly &= bytes[at] >= '0' && bytes[at] <= '9';
            value = value * 10 + bytes[at] - '0';
        }
        if (digitsOnly && at > start && at - start <= SAFE_DIGITS) {
            return value;
        }
        String word = new String(bytes, start, at - start, UTF_8);
        if (word.equals("true") || word.equals("false")) {
            return Boolean.valueOf(word);
        }
        if (word.equals("null")) {
            return null;
        }
        try {
            return Long.valueOf(word);
        } catch (NumberFormatException e) {
            return Double.valueOf(word);
        }
    }

    private boolean take(char mark) {
        skipSpace();
        boolean found = bytes[at] == mark;
        at += found ? 1 : 0;
        return found;
    }

    private void skipSpace() {
        while (at < bytes.length && bytes[at] <= ' ' && bytes[at] > 0) {
            at++;
        }
    }

    private void require(boolean condition) throws IOException {
        if (!condition) {
            throw malformed();
        }
    }

    private IOException malformed() {
        return new ProtocolException("The reply is not JSON, at byte " + at);
    }
}
