/** The streams that read and write files. Not an API: use them through Hadoop's interfaces. */
package ozonide.hadoop.stream;
