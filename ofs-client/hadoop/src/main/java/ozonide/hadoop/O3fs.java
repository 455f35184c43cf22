package ozonide.hadoop;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.conf.Configuration;

/** For FileContext: the value of {@code fs.AbstractFileSystem.o3fs.impl}. */
public final class O3fs extends ContextAdapter {
    public O3fs(URI uri, Configuration conf) throws IOException, URISyntaxException {
        super(new O3fsFileSystem(), uri, conf);
    }
}
