package peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;

/** The fields of an event that the workloads use, read without building a tree. */
public record Reading(long ts, char type, String id, int value) {
  private static final JsonFactory JSON = new JsonFactory();

  public static Reading parse(byte[] json) {
    try (JsonParser parser = JSON.createParser(json)) {
      return read(parser);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static Reading parse(String json) {
    try (JsonParser parser = JSON.createParser(json)) {
      return read(parser);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static Reading read(JsonParser parser) throws IOException {
    long ts = 0;
    char type = 0;
    String id = null;
    int value = 0;
    parser.nextToken();
    for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
      parser.nextToken();
      switch (name) {
        case "ts" -> ts = parser.getLongValue();
        case "type" -> type = parser.getTextCharacters()[parser.getTextOffset()];
        case "id" -> id = parser.getText();
        case "value" -> value = parser.getIntValue();
        default -> parser.skipChildren();
      }
    }
    return new Reading(ts, type, id, value);
  }
}
