package ozonide.hadoop.wire;

import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.ClusterStorageCapacityExceededException;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.ParentNotDirectoryException;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.security.AccessControlException;

/** An error reply, and the exception that stands for it. */
final class ErrorReply {
    private final int status;
    private String code = "";
    private String message;

    ErrorReply(Reply reply) throws IOException {
        status = reply.status;
        byte[] body = reply.readAll();
        try {
            Json remote = Json.parse(body).object("RemoteException");
            message = remote.text("message");
            code = remote.text("code");
        } catch (IOException e) {
            message = "HTTP status " + status + ", in a reply that is not from Ozonide's filesystem";
        }
    }

    /** The node has no quorum, or a load balancer could not reach it. */
    void throwIfTransient() throws IOException {
        if (status >= 502 && status <= 504) {
            throw new IOException(message);
        }
    }

    /** Throws those that are unchecked. Programs look for HDFS's words in a FileNotFoundException. */
    IOException toException(Request request) {
        String text = request + ": " + message;
        switch (code) {
            case "NotFound":
                return new FileNotFoundException("File does not exist: " + request.path + " (" + message + ")");
            case "IsDirectory":
                return status == 404
                        ? new FileNotFoundException("Path is not a file: " + request.path)
                        : new FileAlreadyExistsException(text);
            case "AlreadyExists":
                return new FileAlreadyExistsException(text);
            case "NotDirectory":
                return new ParentNotDirectoryException(text);
            case "NotEmpty":
                return new PathIsNotEmptyDirectoryException(request.path);
            case "EndOfFile":
                return new EOFException(text);
            case "Unauthenticated":
            case "AccessDenied":
                return new AccessControlException(text);
            case "QuotaExceeded":
            case "DiskFull":
                return new ClusterStorageCapacityExceededException(text);
            case "Invalid":
                throw new HadoopIllegalArgumentException(text);
            case "Unsupported":
                throw new UnsupportedOperationException(text);
            default:
                return new IOException(code.isEmpty() ? text : text + " (" + code + ")");
        }
    }
}
