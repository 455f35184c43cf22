/**
 * Signed requests to a cluster, with retries and failover. Not an API.
 *
 * <p>It has its own HTTP client. Java 8's keeps few connections, and cannot time out a write. Apache HttpClient, even
 * as httpcore's requester alone, takes 10% to 40% more CPU for a small request.
 */
package ozonide.hadoop.wire;
