package ozonide.hadoop;

import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.fs.Path;

/** What the scheme and authority of a URI name: a cluster, and for o3fs a bucket in it. */
final class Root {
    final URI uri;
    /** {@code HOST[:PORT]}, or empty. */
    final String address;
    /** {@code /VOLUME/BUCKET}, or empty. */
    private final String prefix;

    Root(String scheme, URI name) {
        // Java finds no host in bucket.volume.127.0.0.1, so the authority is taken apart here.
        String authority = name.getAuthority() == null ? "" : name.getAuthority();
        if (authority.contains("@")) {
            throw new IllegalArgumentException("A key does not go in the URI: set fs.o3.access.key and its secret");
        }
        if (scheme.equals(OfsFileSystem.SCHEME)) {
            address = authority;
            prefix = "";
        } else if (authority.matches("[^.:]+\\.[^.:]+(\\..+)?")) {
            String[] parts = authority.split("\\.", 3);
            address = parts.length == 3 ? parts[2] : "";
            prefix = "/" + parts[1] + "/" + parts[0];
        } else {
            throw new IllegalArgumentException(name + " is not o3fs://BUCKET.VOLUME[.HOST[:PORT]]/PATH");
        }
        uri = URI.create(scheme + "://" + (authority.isEmpty() ? "/" : name.getRawAuthority()));
    }

    boolean isBucket() {
        return !prefix.isEmpty();
    }

    /** Whether a path of the server's is this root. */
    boolean isAt(String path) {
        return path.equals(isBucket() ? prefix : "/");
    }

    /** The server's path for one that is absolute. */
    String toServer(Path path) {
        String text = path.toUri().getPath();
        String whole = prefix + (text.endsWith("/") ? text.substring(0, text.length() - 1) : text);
        return whole.isEmpty() ? "/" : whole;
    }

    /** The qualified path for one of the server's. Path's constructors would parse the authority again each time. */
    Path fromServer(String path) {
        String inside = isAt(path) ? "/" : path.substring(prefix.length());
        try {
            return new Path(uri.resolve(new URI(null, null, inside, null)));
        } catch (URISyntaxException e) {
            throw new IllegalArgumentException(e);
        }
    }
}
