package plugins;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Stands in for Amazon MSK: takes a token that is a request to connect, signed with Signature
 * Version 4. The JAAS options name the one key, session and region that it knows.
 */
public final class IamValidator implements AuthenticateCallbackHandler {
  private Map<String, ?> known = Map.of();

  private record Token(String value, long lifetimeMs, String principalName, Long startTimeMs)
      implements OAuthBearerToken {
    @Override
    public Set<String> scope() {
      return Set.of();
    }
  }

  @Override
  public void configure(Map<String, ?> settings, String name, List<AppConfigurationEntry> jaas) {
    known = jaas.get(0).getOptions();
  }

  @Override
  public void handle(Callback[] callbacks) throws IOException {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback validation) {
        try {
          validate(validation);
        } catch (GeneralSecurityException failure) {
          throw new IOException(failure);
        }
      }
    }
  }

  private void validate(OAuthBearerValidatorCallback validation) throws GeneralSecurityException {
    URI url = URI.create(new String(Base64.getUrlDecoder().decode(validation.tokenValue()), UTF_8));
    Map<String, String> query = new TreeMap<>();
    for (String pair : url.getRawQuery().split("&")) {
      String[] parts = pair.split("=", 2);
      query.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
    }
    query.remove("User-Agent");
    String signature = query.remove("X-Amz-Signature");
    String time = query.get("X-Amz-Date");
    String scope = time.substring(0, 8) + "/" + known.get("region") + "/kafka-cluster/aws4_request";
    boolean valid =
        "kafka-cluster:Connect".equals(query.get("Action"))
            && (known.get("key") + "/" + scope).equals(query.get("X-Amz-Credential"))
            && known.get("session").equals(query.get("X-Amz-Security-Token"))
            && sign(query, time, scope).equals(signature);
    if (!valid) {
      validation.error("invalid_token", null, null);
      return;
    }
    DateTimeFormatter format = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
    long start = OffsetDateTime.parse(time, format).toInstant().toEpochMilli();
    long end = start + 1000 * Long.parseLong(query.get("X-Amz-Expires"));
    validation.token(new Token(validation.tokenValue(), end, "admin", start));
  }

  private String sign(Map<String, String> query, String time, String scope)
      throws GeneralSecurityException {
    StringJoiner sorted = new StringJoiner("&");
    query.forEach((name, value) -> sorted.add(name + "=" + URLEncoder.encode(value, UTF_8)));
    String host = "host:kafka." + known.get("region") + ".amazonaws.com\n";
    String request = String.join("\n", "GET", "/", sorted.toString(), host, "host", hash(""));
    byte[] key = ("AWS4" + known.get("secret")).getBytes(UTF_8);
    for (String part : scope.split("/")) {
      key = hmac(key, part);
    }
    String signed = String.join("\n", "AWS4-HMAC-SHA256", time, scope, hash(request));
    return HexFormat.of().formatHex(hmac(key, signed));
  }

  private static String hash(String text) throws GeneralSecurityException {
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8));
    return HexFormat.of().formatHex(digest);
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }

  @Override
  public void close() {}
}
