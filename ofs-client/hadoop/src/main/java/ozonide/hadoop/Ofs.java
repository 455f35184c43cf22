package ozonide.hadoop;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.conf.Configuration;

/** For FileContext: the value of {@code fs.AbstractFileSystem.ofs.impl}. */
public final class Ofs extends ContextAdapter {
    public Ofs(URI uri, Configuration conf) throws IOException, URISyntaxException {
        super(new OfsFileSystem(), uri, conf);
    }
}
