package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;

/** Writes the head of a request, signed with SigV4. A body is covered by its CRC32C, which is signed. */
final class Signer {
    private static final String PAYLOAD = "UNSIGNED-PAYLOAD";
    /** The server accepts any region. */
    private static final String SCOPE = "/us-east-1/s3/aws4_request";
    private static final DateTimeFormatter DATE =
            DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);

    private final String id;
    private final String secret;
    private final String sessionToken;
    private volatile Second latest;

    Signer(String id, String secret, String sessionToken) throws IOException {
        if (!id.matches("\\p{Graph}+") || sessionToken != null && !sessionToken.matches("\\p{Graph}+")) {
            throw new IOException("The access key or session token has a space or a character outside ASCII");
        }
        this.id = id;
        this.secret = secret;
        this.sessionToken = sessionToken;
    }

    byte[] head(Request request, String host) {
        Second now = now();
        String[][] headers = {
            {"host", host},
            {"x-amz-checksum-crc32c", request.checksum},
            {"x-amz-content-sha256", PAYLOAD},
            {"x-amz-date", now.date},
            {"x-amz-security-token", sessionToken},
        };
        String path = request.encodedPath();
        String query = request.query();
        StringBuilder head = new StringBuilder(768).append(request.method).append(' ').append(path);
        head.append('?').append(query).append(" HTTP/1.1\r\n");
        StringBuilder canonical = new StringBuilder(512).append(request.method).append('\n').append(path);
        canonical.append('\n').append(query).append('\n');
        StringBuilder names = new StringBuilder(96);
        for (String[] header : headers) {
            if (header[1] != null) {
                head.append(header[0]).append(": ").append(header[1]).append("\r\n");
                canonical.append(header[0]).append(':').append(header[1]).append('\n');
                names.append(names.length() == 0 ? "" : ";").append(header[0]);
            }
        }
        canonical.append('\n').append(names).append('\n').append(PAYLOAD);
        byte[] signature = Sha256.hmac(now.key, now.preamble + Sha256.hex(Sha256.of(canonical.toString())));

        head.append("authorization: AWS4-HMAC-SHA256 Credential=").append(id).append('/').append(now.scope);
        head.append(",SignedHeaders=").append(names).append(",Signature=").append(Sha256.hex(signature));
        head.append("\r\ncontent-length: ").append(request.body.remaining()).append("\r\n\r\n");
        return head.toString().getBytes(UTF_8);
    }

    private Second now() {
        long number = System.currentTimeMillis() / 1000;
        Second second = latest;
        if (second == null || second.number != number) {
            second = new Second(number, secret);
            latest = second;
        }
        return second;
    }

    /** What the signatures of one second share. */
    private static final class Second {
        final long number;
        final String date;
        final String scope;
        /** The start of the string to sign. */
        final String preamble;
        final byte[] key;

        Second(long number, String secret) {
            this.number = number;
            date = DATE.format(Instant.ofEpochSecond(number));
            scope = date.substring(0, 8) + SCOPE;
            preamble = "AWS4-HMAC-SHA256\n" + date + "\n" + scope + "\n";
            byte[] derived = ("AWS4" + secret).getBytes(UTF_8);
            for (String part : scope.split("/")) {
                derived = Sha256.hmac(derived, part);
            }
            key = derived;
        }
    }
}
