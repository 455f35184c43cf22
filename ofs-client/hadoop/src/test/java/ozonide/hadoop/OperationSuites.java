package ozonide.hadoop;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSMainOperationsBaseTest;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileContextMainOperationsBaseTest;
import org.apache.hadoop.fs.FileContextTestHelper;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileSystemContractBaseTest;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Test;

/** Hadoop's older suites, which also cover FileContext, globs, umasks and renames that overwrite. */
final class OperationSuites {
    private static final String DIRECTORY = new Path(Scratch.BUCKET, "operations").toUri().getPath();

    private OperationSuites() { }

    static final class Basics extends FileSystemContractBaseTest {
        @BeforeEach
        void connect() throws IOException {
            Configuration conf = new Configuration();
            conf.set("fs.permissions.umask-mode", TEST_UMASK);
            fs = FileSystem.newInstance(Scratch.BUCKET.toUri(), conf);
            fs.mkdirs(fs.getHomeDirectory());
        }

        @Override
        protected boolean rootDirTestEnabled() {
            return Scratch.IS_O3FS;
        }
    }

    static final class FileSystemOperations extends FSMainOperationsBaseTest {
        FileSystemOperations() {
            super(DIRECTORY);
        }

        @Override
        protected FileSystem createFileSystem() throws IOException {
            return FileSystem.newInstance(Scratch.BUCKET.toUri(), new Configuration());
        }

        @Test
        @Disabled("A mode denies nothing")
        @Override
        public void testListStatusThrowsExceptionForUnreadableDir() { }

        @Test
        @Disabled("A mode denies nothing")
        @Override
        public void testGlobStatusThrowsExceptionForUnreadableDir() { }

        @Test
        @Disabled("It uses only the local disk, at the bucket's path")
        @Override
        public void testCopyToLocalWithUseRawLocalFileSystemOption() { }
    }

    static final class FileContextOperations extends FileContextMainOperationsBaseTest {
        @BeforeEach
        @Override
        public void setUp() throws Exception {
            fc = FileContext.getFileContext(Scratch.BUCKET.toUri(), new Configuration());
            super.setUp();
        }

        @Override
        protected FileContextTestHelper createFileContextHelper() {
            return new FileContextTestHelper(DIRECTORY);
        }

        @Override
        protected boolean listCorruptedBlocksSupported() {
            return false;
        }
    }
}
