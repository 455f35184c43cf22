/**
 * Hadoop's FileSystem and AbstractFileSystem for {@code o3fs://} and {@code ofs://}. Each call is one request of
 * docs/reference/webhdfs.md, and the rules are the server's.
 */
package ozonide.hadoop;
