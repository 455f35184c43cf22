package ozonide.hadoop.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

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
        try {
            return sign(request, host, now()).getBytes(UTF_8);
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JVM cannot compute HMAC-SHA256", e);
        }
    }

    private String sign(Request request, String host, Second now) throws GeneralSecurityException {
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
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(canonical.toString().getBytes(UTF_8));
        byte[] signature = hmac(now.key, "AWS4-HMAC-SHA256\n" + now.date + "\n" + now.scope + "\n" + Hex.of(digest));

        head.append("authorization: AWS4-HMAC-SHA256 Credential=").append(id).append('/').append(now.scope);
        head.append(",SignedHeaders=").append(names).append(",Signature=").append(Hex.of(signature));
        return head.append("\r\ncontent-length: ").append(request.body.remaining()).append("\r\n\r\n").toString();
    }

    private Second now() throws GeneralSecurityException {
        long number = System.currentTimeMillis() / 1000;
        Second second = latest;
        if (second == null || second.number != number) {
            second = new Second(number, secret);
            latest = second;
        }
        return second;
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes(UTF_8));
    }

    /** What the signatures of one second share. */
    private static final class Second {
        final long number;
        final String date;
        final String scope;
        final byte[] key;

        Second(long number, String secret) throws GeneralSecurityException {
            this.number = number;
            date = DATE.format(Instant.ofEpochSecond(number));
            scope = date.substring(0, 8) + SCOPE;
            byte[] derived = ("AWS4" + secret).getBytes(UTF_8);
            for (String part : scope.split("/")) {
                derived = hmac(derived, part);
            }
            key = derived;
        }
    }
}
