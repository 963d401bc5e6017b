import java.io.IOException;
import java.net.URI;
import java.util.concurrent.ThreadLocalRandom;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.util.JedisURIHelper;
import redis.clients.jedis.util.SafeEncoder;

/** Freezes and settles an order over the Redis protocol, with Jedis. Its argument is the order. */
public final class PayRedis {
  private static final int TRIES = 10;
  private static final int TIMEOUT_MILLIS = 10_000;
  private static final long PAUSE_MIN_MILLIS = 100;
  private static final long PAUSE_MAX_MILLIS = 5_000;

  private static final URI URL =
      URI.create(System.getenv().getOrDefault("TALLYHOLD_REDIS_URL", "redis://127.0.0.1:7471"));
  private static final HostAndPort ADDRESS = JedisURIHelper.getHostAndPort(URL);
  private static final JedisClientConfig SETTINGS =
      DefaultJedisClientConfig.builder()
          .password(System.getenv("TALLYHOLD_TOKEN"))
          .timeoutMillis(TIMEOUT_MILLIS)
          .build();

  private PayRedis() {}

  /** Ids come from your own order, so they are the same even after this program crashes. */
  public static void main(String[] args) throws IOException, InterruptedException {
    String order = args[0];
    book("FREEZE", order, "ada", "USD", "80");
    book("SETTLE", order + "/fill", order, "corner-cafe", "59.90", "FINAL");
  }

  private static void book(String verb, String... arguments)
      throws IOException, InterruptedException {
    String id = arguments[0];
    try {
      String reply = send(verb, arguments);
      System.out.println(id + ": " + (reply.equals("DUPLICATE") ? "applied before" : "applied"));
    } catch (JedisDataException refusal) {
      // A refusal is final: the same id would get it again.
      System.err.println(id + ": " + refusal.getMessage());
      System.exit(1);
    }
  }

  /**
   * Sends one command until the ledger answers. Every try has the same id, so one counts.
   *
   * @throws IOException if it may have been booked. Keep it, and send it again later.
   */
  private static String send(String verb, String... arguments)
      throws IOException, InterruptedException {
    for (int attempt = 0; attempt < TRIES; attempt++) {
      // A broken connection cannot be used again. A service would borrow each from a JedisPool.
      try (Jedis ledger = new Jedis(ADDRESS, SETTINGS)) {
        Object reply = ledger.sendCommand(() -> SafeEncoder.encode(verb), arguments);
        return SafeEncoder.encode((byte[]) reply);
      } catch (JedisConnectionException lost) {
        System.err.println("trying again after: " + lost.getMessage());
      } catch (JedisDataException error) {
        if (!error.getMessage().startsWith("UNAVAILABLE")) {
          throw error;
        }
        System.err.println("trying again after: " + error.getMessage());
      }
      long longest = Math.min(PAUSE_MAX_MILLIS, PAUSE_MIN_MILLIS << attempt);
      Thread.sleep(ThreadLocalRandom.current().nextLong(longest));
    }
    throw new IOException("the outcome of " + arguments[0] + " is unknown");
  }
}
