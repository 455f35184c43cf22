/**
 * Signed requests to a cluster, with retries and failover. Not an API.
 *
 * <p>It has its own HTTP and JSON, because Hadoop's libraries for them have other names once shaded, and Java 8's
 * HTTP client keeps few connections and cannot time out a write.
 */
package ozonide.hadoop.wire;
