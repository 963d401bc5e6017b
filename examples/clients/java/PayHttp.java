import com.google.gson.Gson;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/** Freezes and settles an order over HTTP, with the JDK's client. Its argument is the order. */
public final class PayHttp {
  private static final int TRIES = 10;
  private static final Duration TIMEOUT = Duration.ofSeconds(10);
  private static final long PAUSE_MIN_MILLIS = 100;
  private static final long PAUSE_MAX_MILLIS = 5_000;

  private static final Gson JSON = new Gson();
  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  private record Result(String status, boolean duplicate, String code, String message) {}

  private PayHttp() {}

  /** Ids come from your own order, so they are the same even after this program crashes. */
  public static void main(String[] args) throws IOException, InterruptedException {
    String order = args[0];
    book(Map.of("op", "freeze", "id", order, "account", "ada", "asset", "USD", "amount", "80"));
    book(
        Map.of(
            "op", "settle",
            "id", order + "/fill",
            "hold", order,
            "to", "corner-cafe",
            "amount", "59.90",
            "final", true));
  }

  private static void book(Map<String, Object> operation) throws IOException, InterruptedException {
    Result result = send(operation);
    Object id = operation.get("id");
    if (!result.status().equals("applied")) {
      // A refusal is final: the same id would get it again.
      System.err.println(id + ": " + result.code() + ": " + result.message());
      System.exit(1);
    }
    System.out.println(id + ": " + (result.duplicate() ? "applied before" : "applied"));
  }

  /**
   * Sends one operation until the ledger answers. Every try has the same id, so one counts.
   *
   * @throws IOException if it may have been booked. Keep it, and send it again later.
   */
  private static Result send(Map<String, Object> operation)
      throws IOException, InterruptedException {
    String url = System.getenv().getOrDefault("TALLYHOLD_URL", "http://127.0.0.1:7470");
    // A list is answered with 200 even if its operation is refused.
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(url + "/v1/operations"))
            .header("Authorization", "Bearer " + System.getenv("TALLYHOLD_TOKEN"))
            .timeout(TIMEOUT)
            .POST(HttpRequest.BodyPublishers.ofString(JSON.toJson(List.of(operation))))
            .build();
    for (int attempt = 0; attempt < TRIES; attempt++) {
      long longest = Math.min(PAUSE_MAX_MILLIS, PAUSE_MIN_MILLIS << attempt);
      Duration pause = Duration.ofMillis(ThreadLocalRandom.current().nextLong(longest));
      try {
        HttpResponse<String> reply = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        if (reply.statusCode() == HttpURLConnection.HTTP_OK) {
          return JSON.fromJson(reply.body(), Result[].class)[0];
        }
        if (reply.statusCode() < HttpURLConnection.HTTP_INTERNAL_ERROR) {
          // Such as a wrong token, which waiting will not mend.
          throw new IllegalStateException(reply.statusCode() + ": " + reply.body());
        }
        pause = pause.plusSeconds(reply.headers().firstValueAsLong("Retry-After").orElse(0));
        System.err.println("trying again after: " + reply.body());
      } catch (IOException lost) {
        System.err.println("trying again after: " + lost);
      }
      Thread.sleep(pause.toMillis());
    }
    throw new IOException("the outcome of " + operation.get("id") + " is unknown");
  }
}
