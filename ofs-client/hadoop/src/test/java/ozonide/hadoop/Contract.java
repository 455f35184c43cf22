package ozonide.hadoop;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.AbstractFSContract;
import org.apache.hadoop.fs.contract.ContractOptions;

/** What the filesystem promises, in the terms of Hadoop's contract tests. Any option not named here is false. */
final class Contract extends AbstractFSContract implements ContractOptions {
    private static final List<String> PROMISES = List.of(
            IS_CASE_SENSITIVE, METADATA_UPDATED_ON_HSYNC, REJECTS_SEEK_PAST_EOF, RENAME_RETURNS_FALSE_IF_DEST_EXISTS,
            RENAME_RETURNS_FALSE_IF_SOURCE_MISSING, SUPPORTS_APPEND, SUPPORTS_ATOMIC_DIRECTORY_DELETE,
            SUPPORTS_ATOMIC_RENAME, SUPPORTS_BLOCK_LOCALITY, SUPPORTS_CONCAT, SUPPORTS_GETFILESTATUS, SUPPORTS_HFLUSH,
            SUPPORTS_HSYNC, SUPPORTS_POSITIONED_READABLE, SUPPORTS_SEEK, SUPPORTS_SETTIMES, SUPPORTS_STRICT_EXCEPTIONS,
            SUPPORTS_UNBUFFER, TEST_ROOT_TESTS_ENABLED, VECTOR_IO_EARLY_EOF_CHECK);

    Contract(Configuration conf) {
        super(conf);
        PROMISES.forEach(promise -> conf.setBoolean(getConfKey(promise), true));
    }

    @Override
    public FileSystem getTestFileSystem() throws IOException {
        return Scratch.BUCKET.getFileSystem(getConf());
    }

    @Override
    public String getScheme() {
        return Scratch.BUCKET.toUri().getScheme();
    }

    @Override
    public Path getTestPath() {
        return Path.getPathWithoutSchemeAndAuthority(new Path(Scratch.BUCKET, "test"));
    }
}
